"""`gradients`: one node for all the derivatives of a sum, which JAX works out."""

from collections.abc import Iterable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types, is_number
from tensorstream_jax._core.registry import Kind, Spec, define, no_lowering
from tensorstream_jax._graph.build import apply, outputs_of, value_dtype
from tensorstream_jax._graph.tensor import Tensor


def _dtypes(*inputs: Spec, targets: int, sources: int) -> list[Types | None]:
    dtypes = [spec.dtype for spec in inputs[targets : targets + sources]]
    for dtype in dtypes:
        if not is_number(dtype):
            raise errors.ValueError(f"cannot differentiate with respect to a {dtype} tensor")
    return dtypes


define(
    "gradients",
    no_lowering,
    kind=Kind.GRADIENT,
    dtype=_dtypes,
    shape=lambda *inputs, targets, sources: [s.dims for s in inputs[targets : targets + sources]],
    multiple=True,
)


def gradients(
    tensor_ys: Tensor | Iterable[Tensor],
    wrt_xs: Tensor | Iterable[Tensor],
    name: str | None = "gradients",
    stop_gradients: Tensor | Iterable[Tensor] | None = None,
) -> list[Tensor]:
    """The derivative of the sum of all elements of `tensor_ys` in each of `wrt_xs`.

    Any numeric tensor may be among `wrt_xs`, integers too. One that does not influence the sum
    gets zeros. The results can be differentiated again. Tensors in `stop_gradients` count as
    constants.
    """
    ys, xs = _listed(tensor_ys), _listed(wrt_xs)
    stops = [] if stop_gradients is None else _listed(stop_gradients)
    for y in ys:
        value_dtype(y)
    if not xs:
        return []
    node = apply("gradients", *ys, *xs, *stops, targets=len(ys), sources=len(xs), name=name)
    return outputs_of(node, len(xs))


def _listed(tensors: Any) -> list[Any]:
    several = isinstance(tensors, Iterable) and not isinstance(tensors, Tensor)
    items = list(tensors) if several else [tensors]
    for item in items:
        if not isinstance(item, Tensor):
            raise errors.TypeError(f"gradients takes tensors, not {item!r}")
    return items
