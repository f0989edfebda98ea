"""Derivatives, which are `None` where nothing flows."""

import functools
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import apply, convert_to_tensor
from tensorstream_jax._graph.nodes import Operation, post_order
from tensorstream_jax._graph.tensor import Tensor, node_def
from tensorstream_jax._ops.array.filling import zeros_like
from tensorstream_jax._ops.control import differentiation, recomputing
from tensorstream_jax._ops.control.plumbing import stop_gradient as held
from tensorstream_jax._v1.core.calls import alike, op
from tensorstream_jax._v1.core.conversion import wrap

__all__ = ["UnconnectedGradients", "gradients", "recompute_grad", "stop_gradient"]


class UnconnectedGradients:
    """What `gradients` gives for a tensor that does not influence the sum."""

    NONE, ZERO = "none", "zero"


@op("gradients", result="grad")
def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: str = UnconnectedGradients.NONE,
) -> Any:
    if unconnected_gradients not in ("none", "zero"):
        cause = f"unconnected_gradients is 'none' or 'zero', not {unconnected_gradients!r}"
        raise errors.ValueError(cause)
    targets, sources, stops = map(
        _tensors, (ys, xs, [] if stop_gradients is None else stop_gradients)
    )
    if grad_ys is not None:
        weights = grad_ys if isinstance(grad_ys, list | tuple) else [grad_ys]
        if len(weights) != len(targets):
            raise errors.ValueError(f"got {len(weights)} grad_ys for {len(targets)} ys")
        targets = list(map(_weighted, targets, weights))
    reached = _reached(targets, {stop.op for stop in stops})
    wanted = list(dict.fromkeys(x for x in sources if x.op in reached))
    found = dict(zip(wanted, differentiation.gradients(targets, wanted, stop_gradients=stops)))
    if unconnected_gradients == "zero":
        return [found[x] if x in found else zeros_like(x) for x in sources]
    return [found.get(x) for x in sources]


def _tensors(values: Any) -> list[Tensor]:
    return list(map(convert_to_tensor, values if isinstance(values, list | tuple) else [values]))


def _weighted(target: Tensor, weight: Any) -> Tensor:
    return target if weight is None else apply("mul", target, held(alike(target, weight)[1]))


def _reached(targets: list[Tensor], stops: set[Operation]) -> set[Operation]:
    """The nodes to which a gradient flows. Unlike the engine's, it passes no integer."""

    def carries(node: Operation) -> bool:
        return node_def(node).op.multiple or bool(node.dtype and node.dtype.is_floating)

    def smooth_inputs(node: Operation) -> list[Operation]:
        passes = node_def(node).op.passes_gradient
        inputs = [] if node in stops else node.inputs
        return [item for position, item in enumerate(inputs) if passes(position) and carries(item)]

    return set(post_order(filter(carries, (target.op for target in targets)), smooth_inputs))


def recompute_grad(f: Any) -> Any:
    marking = recomputing.recompute_grad(f)
    return functools.wraps(f)(lambda *args, **kwargs: wrap(marking(*args, **kwargs)))


@op("StopGradient")
def stop_gradient(input: Any, name: Any = None) -> Any:
    return held(input)
