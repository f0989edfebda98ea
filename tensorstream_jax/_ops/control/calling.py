"""A Python function as an op."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.literals import to_array, to_result
from tensorstream_jax._core.registry import Kind, Lowering, Value, define
from tensorstream_jax._graph.build import apply, outputs_of, tensor_beside
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.control.plumbing import group


@dataclass(frozen=True, eq=False)
class Function:
    """A user's function, which need not be hashable itself."""

    call: Callable[..., Any]


def _call(
    ctx: Lowering, *values: Value, function: Function, data_types: Sequence[Types]
) -> tuple[Value, ...]:
    try:
        returned = function.call(*map(to_result, values))
    except errors.TensorStreamError:
        raise
    except Exception as error:  # A user's function may raise anything.
        raise errors.ValueError(f"the function raised {error!r}") from error
    if len(data_types) < 2:
        return tuple(to_array(returned, dtype) for dtype in data_types)
    if not isinstance(returned, list | tuple) or len(returned) != len(data_types):
        raise errors.ValueError(f"the function must return a list of {len(data_types)} values")
    return tuple(map(to_array, returned, data_types))


define(
    "py_func",
    _call,
    kind=Kind.HOST,
    dtype=lambda *_, function, data_types: data_types,
    shape=lambda *_, function, data_types: [None] * len(data_types),
    multiple=True,
    has_effect=True,
)


def py_func(
    func: Callable[..., Any],
    inputs: Sequence[Any],
    dtype: Any,
    name: str | None = None,
) -> Any:
    """What `func` returns for the values of `inputs`, which it gets as NumPy arrays.

    A run that needs the op calls `func` exactly once; in a loop, once for each pass. No gradient
    passes through, and the shapes of the results are unknown until then. No file can hold the op:
    in the graph that `Saver` writes, it raises if it runs.

    Args:
        func: Returns one value or, for several dtypes, a list of them.
        inputs: A list of tensors.
        dtype: That of the result, or a list with that of each. `[]` gives an op without a value.
        name: The node's name.
    """
    if not callable(func):
        raise errors.TypeError(f"func must be a function, not {func!r}")
    if isinstance(inputs, Tensor):
        raise errors.TypeError("py_func takes a list of inputs: py_func(func, [x], dtype)")
    given = listed(inputs, "inputs")
    dtypes = list(map(as_dtype, dtype if isinstance(dtype, list | tuple) else [dtype]))
    tensors = [tensor_beside(value, given) for value in given]
    node = apply("py_func", *tensors, function=Function(func), data_types=dtypes, name=name)
    results = outputs_of(node, len(dtypes)) or group([node])
    return results if isinstance(dtype, list | tuple) else results[0]
