"""Choosing between computations. Only the chosen one runs."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._graph.build import (
    apply,
    builder_for,
    composite,
    operands,
    outputs_of,
    tensors_in,
)
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import GraphBuilder
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.common.rules import AFTER_FIRST, boolean


def _choose(
    ctx: Lowering, predicates: Value, exclusive: bool = False, total: bool = False
) -> Value:
    """The number of the branch to run; 0 is the default. `total` says that there is none."""
    if predicates.size != predicates.shape[0]:
        raise errors.ValueError(
            f"a predicate is one boolean, not of shape {list(predicates.shape[1:])}"
        )
    predicates = predicates.ravel()
    if exclusive:
        several = errors.ValueError("more than one predicate of an exclusive case is true")
        ctx.check(predicates.sum() <= 1, lambda: several)
    if total:
        none = errors.InvalidArgumentError("no predicate is true, and the case has no default")
        ctx.check(predicates.any(), lambda: none)
    return (predicates.argmax() + 1) * predicates.any()


def _dtype(predicates: Spec, *branches: Spec, **_: Any) -> Types | None:
    boolean(predicates)
    return next((branch.dtype for branch in branches if branch.dtype is not None), None)


def _shape(predicates: Spec, *branches: Spec, **_: Any) -> Dims:
    return functools.reduce(shapes.either, (branch.dims for branch in branches))


def _by_output(branches: Sequence[Spec]) -> Iterable[Sequence[Spec]]:
    outputs = [branch.outputs for branch in branches if branch.outputs]
    return zip(*([o.at(index) for index in range(len(o.dims or ()))] for o in outputs))


_BRANCH: dict[str, Any] = {"kind": Kind.BRANCH, "differentiable": AFTER_FIRST}
define("case", _choose, dtype=_dtype, shape=_shape, **_BRANCH)
# The same for branches that are bundles of several values.
define(
    "case_n",
    _choose,
    dtype=lambda p, *branches, **_: [_dtype(p, *same) for same in _by_output(branches)],
    shape=lambda p, *branches, **_: [_shape(p, *same) for same in _by_output(branches)],
    multiple=True,
    **_BRANCH,
)


def cond(pred: Any, true_fn: Any, false_fn: Any, name: str | None = None) -> Any:
    """`true_fn` if the scalar `pred` holds, else `false_fn`. See `case`."""
    if true_fn is None or false_fn is None:
        raise errors.ValueError("cond needs both branches; for one that does nothing, give no_op")
    return case([(pred, true_fn)], false_fn, name=name)


def case(
    pred_fn_pairs: Mapping[Any, Any] | Iterable[tuple[Any, Any]],
    default: Any = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = None,
) -> Any:
    """The branch of the first true predicate, else `default`.

    A branch is a callable, a tensor or a plain value. Callables may also return lists, tuples
    or dicts of tensors, all of one structure. Only the chosen branch runs, with its side effects
    and errors, wherever it was built. With `exclusive`, two true predicates are an error.
    """
    pairs = _pairs(pred_fn_pairs)
    conditions = [predicate for predicate, _ in pairs]
    with composite(None, pairs, default):
        predicates = apply("stack", *operands(*conditions), axis=0)
    attrs: dict[str, Any] = {"exclusive": bool(exclusive), "name": name or "case"}
    if default is None:
        attrs["total"] = True
    with entered(builder_for(predicates)) as builder:
        if not isinstance(builder, GraphBuilder):
            number = apply("case", predicates, *range(len(pairs) + 1), **attrs).to_i()
            return _taken_now([default, *(branch for _, branch in pairs)], number)
        results = [builder.branch(_result, branch) for _, branch in pairs]
        results.insert(0, results[-1] if default is None else builder.branch(_result, default))
    structure, columns = common_structure(results)
    with composite(None, predicates):
        columns = [_alike(column) for column in columns]
        if jax.tree_util.treedef_is_leaf(structure):
            branches = columns[0]
        else:
            branches = [apply("bundle", *row) for row in zip(*columns)]
    if jax.tree_util.treedef_is_leaf(structure):
        return apply("case", predicates, *branches, **attrs)
    chosen = apply("case_n", predicates, *branches, **attrs)
    return jax.tree.unflatten(structure, outputs_of(chosen, len(columns)))


def _pairs(given: Any) -> list[Any]:
    pairs = listed(given.items() if isinstance(given, Mapping) else given, "pred_fn_pairs")
    if not pairs or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise errors.ValueError("case needs one or more pairs of predicate and branch")
    return pairs


def _result(branch: Any) -> Any:
    return branch() if callable(branch) else branch


def _taken_now(branches: Sequence[Any], number: int) -> Any:
    """One branch's result. Of the others, only those that need no calling affect its dtype."""
    given = [branch for branch in branches if branch is not None and not callable(branch)]
    structure, columns = common_structure([_result(branches[number]), *given])
    return jax.tree.unflatten(structure, [_alike(column)[0] for column in columns])


def common_structure(results: Sequence[Any]) -> tuple[Any, list[list[Any]]]:
    """How all of `results` are nested, and for each leaf its value in each of them."""

    def is_leaf(value: Any) -> bool:
        parts = jax.tree.leaves(value) if isinstance(value, list) else None
        return value is None or (parts is not None and next(tensors_in(parts), None) is None)

    structure: Any
    for result in results:
        structure = jax.tree.structure(result, is_leaf)
        if not jax.tree_util.treedef_is_leaf(structure):
            break
    try:
        return structure, [list(c) for c in zip(*map(structure.flatten_up_to, results))]
    except (ValueError, TypeError):
        raise errors.ValueError("the branches must return the same structure of values") from None


def _alike(values: Sequence[Any]) -> list[Tensor]:
    """One result of each branch, in one dtype unless some branch has no value."""
    values = [apply("no_op") if value is None else value for value in values]
    # Through `identity`, a variable is read afresh under control dependencies.
    values = [apply("identity", v) if isinstance(v, Variable) else v for v in values]
    valued = [v for v in values if not isinstance(v, Tensor) or v.dtype is not None]
    converted = iter(operands(*valued, promoting=True) if valued else ())
    return [v if isinstance(v, Tensor) and v.dtype is None else next(converted) for v in values]
