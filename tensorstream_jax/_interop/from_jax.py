"""A JAX function as an op."""

import functools
from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import WIDE, Types, as_dtype
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._core.support import as_package_error, x64_restored
from tensorstream_jax._graph.build import apply, outputs_of, tensor_beside, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of

# Sizes tried for those that are unknown. What all of them give a result's shape is its static one.
_TRIAL_SIZES = (1, 24, 48)
_SIGNATURES_PER_FUNCTION = 256


class _Slot(Enum):
    """Where an array goes among the arguments. Unlike a plain object, this survives pickling."""

    TENSOR = auto()


class JaxFunction:
    """A user's function for one signature, on a flat list of arrays.

    Attributes:
        structure: How the results are nested.
        results: The dtype and shape of each.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        nesting: Any,
        leaves: Sequence[tuple[type, Any]],
        inputs: Sequence[Spec],
        wide: bool,
    ) -> None:
        self._function, self._nesting, self._leaves = function, nesting, leaves
        self._dtypes = [spec.dtype.as_numpy_dtype for spec in inputs if spec.dtype]
        self._wide = wide or any(spec.dtype in WIDE for spec in inputs)
        self.structure, self.results = self._describe([spec.dims for spec in inputs])

    def __call__(self, *arrays: Value) -> Any:
        # A 64-bit tensor elsewhere in the graph must not change what the function computes.
        with x64_restored(), jax.enable_x64(self._wide):
            supply = map(jnp.asarray, arrays, self._dtypes)
            leaves = [next(supply) if leaf is _Slot.TENSOR else leaf for _, leaf in self._leaves]
            args, kwargs = jax.tree.unflatten(self._nesting, leaves)
            return jax.tree.map(jnp.asarray, self._function(*args, **kwargs))

    def _describe(self, inputs: Sequence[Dims]) -> tuple[Any, list[Spec]]:
        known = [dims for dims in inputs if dims is not None]
        if len(known) < len(inputs):
            raise errors.ValueError("a JAX function needs tensors whose rank is known")
        sizes = _TRIAL_SIZES if any(None in dims for dims in known) else _TRIAL_SIZES[:1]
        trials, failure = [], None
        for size in sizes:
            filled = [[size if n is None else n for n in dims] for dims in known]
            try:
                with x64_restored(), jax.enable_x64(self._wide):
                    examples = map(jax.ShapeDtypeStruct, filled, self._dtypes)
                    trials.append(jax.eval_shape(self.__call__, *examples))
            except Exception as error:
                failure = error
        if failure is not None and not trials:
            listed = ", ".join(map(shapes.show, inputs))
            cause = f"the JAX function fails on shapes {listed}: {as_package_error(failure)}"
            raise errors.ValueError(cause)
        results = []
        for same in zip(*map(jax.tree.leaves, trials)):
            dims = functools.reduce(shapes.either, (result.shape for result in same))
            alone = len(trials) == 1 < len(sizes)
            results.append(
                Spec(as_dtype(same[0].dtype), shapes.unknown(same[0].ndim) if alone else dims)
            )
        return jax.tree.structure(trials[0]), results


def _lower(ctx: Lowering, *arrays: Value, function: JaxFunction) -> tuple[Value, ...]:
    try:
        return tuple(jax.tree.leaves(function(*arrays)))
    except Exception as error:  # A user's function may raise anything.
        raise as_package_error(error) from error


define(
    "from_jax",
    _lower,
    dtype=lambda *_, function: [spec.dtype for spec in function.results],
    shape=lambda *_, function: [spec.dims for spec in function.results],
    multiple=True,
)


def from_jax(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a pure JAX function of arrays into a function of tensors, differentiable like any op.

    Arguments and results may be nested. Tensors, arrays and lists of numbers reach `fn` as JAX
    arrays; anything else, such as an axis, reaches it as it is. No file can hold such an op:
    in the graph that `Saver` writes, it raises if it runs.
    """
    if not callable(fn):
        raise errors.TypeError(f"from_jax takes a function, not {fn!r}")
    specialised = functools.lru_cache(_SIGNATURES_PER_FUNCTION)(functools.partial(JaxFunction, fn))
    name = getattr(fn, "__name__", "")

    @functools.wraps(fn, updated=())
    def op(*args: Any, **kwargs: Any) -> Any:
        leaves, nesting = jax.tree.flatten((args, kwargs), is_leaf=_is_data)
        data = list(filter(_is_data, leaves))
        tensors = [tensor_beside(leaf, *data) for leaf in data]
        inputs = tuple(Spec(value_dtype(tensor), dims_of(tensor)) for tensor in tensors)
        if any(spec.dtype == Types.string for spec in inputs):
            raise errors.ValueError("a JAX function cannot take strings")
        # With their types, since 1, 1.0 and True are equal.
        plain = tuple((object, _Slot.TENSOR) if _is_data(x) else (type(x), x) for x in leaves)
        hashable = all(isinstance(leaf, Hashable) for _, leaf in plain)
        make: Callable[..., JaxFunction] = specialised if hashable else specialised.__wrapped__
        function = make(nesting, plain, inputs, jax.enable_x64.value)
        node = apply(
            "from_jax", *tensors, function=function, name=name if name.isidentifier() else None
        )
        return jax.tree.unflatten(function.structure, outputs_of(node, len(function.results)))

    return op


def _is_data(value: Any) -> bool:
    if isinstance(value, list) and value:
        return all(isinstance(leaf, int | float) for leaf in jax.tree.leaves(value))
    return isinstance(value, Tensor | np.ndarray | jax.Array)
