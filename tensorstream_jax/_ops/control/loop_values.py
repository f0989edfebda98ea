"""Between the nested values that a loop's functions take and give, and flat lists of tensors."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._graph.build import convert_to_tensor
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.control.tensor_array import TensorArray, buffers_in, is_version_of


def require_callables(**functions: Any) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise errors.TypeError(f"{name} must be a function, not {function!r}")


def nested(template: Any, leaves: Iterable[Tensor]) -> Any:
    return jax.tree.unflatten(jax.tree.structure(template), leaves)


def first_values(values: Any) -> list[Tensor]:
    # Through `identity`, a variable is read afresh under control dependencies.
    leaves = jax.tree.leaves(values)
    return [identity(v) if isinstance(v, Variable) else convert_to_tensor(v) for v in leaves]


def next_values(template: Any, result: Any, carried: Sequence[Tensor]) -> list[Tensor]:
    tensors = []
    values = flattened_like(template, result, "the body's result")
    for before, value in zip(carried, values):
        after = identity(value) if isinstance(value, Variable) else value
        after = convert_to_tensor(after, before.dtype)
        if after.dtype != before.dtype:
            raise errors.ValueError(
                f"a loop variable starts as {before.dtype}, but the body gives {after!r}; "
                "cast one of them"
            )
        tensors.append(after)
    return tensors


def invariants_of(loop_vars: Any, initial: Sequence[Tensor], given: Any) -> list[Dims]:
    """The shape that each carried tensor keeps. Buffers are free to change theirs."""
    own = list(map(dims_of, initial))
    for place, _ in buffers_in(loop_vars):
        own[place] = None
    if given is None:
        return own
    wanted: list[Dims] = []
    for like, shape in paired(loop_vars, given, "shape_invariants"):
        its_own = own[len(wanted) :][: len(jax.tree.leaves(like))]
        wanted += its_own if isinstance(like, TensorArray) else [shapes.as_dims(shape)]
    for dims, invariant in zip(own, wanted):
        shapes.merge(dims, invariant)
    return wanted


def flattened_like(template: Any, value: Any, what: str) -> list[Any]:
    """The parts of `value` at the leaves of `template`, whose `TensorArray`s it must continue."""
    parts = []
    for like, part in paired(template, value, what):
        is_array = isinstance(like, TensorArray)
        if is_array and not is_version_of(like, part):
            raise errors.ValueError(f"{what} must be {like!r} or a write to it, but is {part!r}")
        parts += jax.tree.leaves(part) if is_array else [part]
    return parts


def paired(template: Any, value: Any, what: str) -> list[tuple[Any, Any]]:
    """Each leaf of `template` with the part of `value` there. Lists and tuples count as alike."""
    if template is None:
        return []
    if not isinstance(template, dict | list | tuple):
        return [(template, value)]
    if isinstance(template, dict):
        # JAX, which nests the leaves again, sorts the keys of all but an OrderedDict.
        keys = list(template) if isinstance(template, OrderedDict) else sorted(template)
        fits = isinstance(value, dict) and template.keys() == value.keys()
    else:
        keys = list(range(len(template)))
        fits = isinstance(value, list | tuple) and len(value) == len(template)
    if not fits:
        raise errors.ValueError(f"{what} must be nested like {template!r}, but is {value!r}")
    return [pair for key in keys for pair in paired(template[key], value[key], what)]
