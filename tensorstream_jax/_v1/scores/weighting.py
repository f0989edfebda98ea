"""Weighing the losses of a batch, reducing them to one, and collecting the results."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import compatible, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import convert_to_tensor, graph_of, value_dtype
from tensorstream_jax._graph.graph import runs_in_order
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._metrics.batch import indicator
from tensorstream_jax._metrics.streaming import share
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.measuring import shape, size
from tensorstream_jax._ops.array.reshaping import broadcast_to
from tensorstream_jax._ops.math.binary import add_n
from tensorstream_jax._ops.math.reductions import reduce_sum
from tensorstream_jax._v1.core.calls import op, op_scope
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.graphs import GraphKeys, get_collection
from tensorstream_jax._v1.ops.sources import constant

__all__ = [
    "Reduction", "add_loss", "compute_weighted_loss", "get_losses", "get_regularization_loss",
    "get_regularization_losses", "get_total_loss",
]  # fmt: skip


class Reduction:
    """What becomes of the weighted losses."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"


# What the sum is divided by, given a weight for each loss.
_DIVISORS: dict[str, Callable[[Tensor], Tensor]] = {
    Reduction.MEAN: reduce_sum,
    Reduction.SUM_OVER_BATCH_SIZE: lambda weights: cast(size(weights), Types.float32),
    Reduction.SUM_BY_NONZERO_WEIGHTS: lambda weights: reduce_sum(indicator(weights)),
}
_RESULT_NAMES = {Reduction.NONE: "Mul", Reduction.SUM: "Sum", **dict.fromkeys(_DIVISORS, "value")}


def weight_of_each(losses: Tensor, weights: Any) -> Tensor:
    """In float32. Weights of a lower rank are refused, as it is unclear which axes they mean."""
    weights = as_type(weights, Types.float32)
    given, wanted = dims_of(weights), dims_of(losses)
    if given and not compatible(tuple(None if count == 1 else count for count in given), wanted):
        raise errors.ValueError(
            "the weights must be a scalar, or have each axis of the losses with size 1 or theirs, "
            f"but the shapes are {show(given)} and {show(wanted)}"
        )
    return broadcast_to(weights, shape(losses))


def _reduced(losses: Any, weights: Any, reduction: str) -> Tensor:
    losses = convert_to_tensor(losses)
    weights = weight_of_each(losses, weights)
    loss = cast(losses, Types.float32) * weights
    if reduction != Reduction.NONE:
        loss = reduce_sum(loss)
    if reduction in _DIVISORS:
        loss = share(loss, _DIVISORS[reduction](weights))
    return cast(loss, value_dtype(losses))


def collected(losses: Any, weights: Any, loss_collection: str | None, reduction: str) -> Any:
    """`compute_weighted_loss`, in the name scope that is open."""
    if reduction not in _RESULT_NAMES:
        raise errors.ValueError(f"reduction is one of {list(_RESULT_NAMES)}, not {reduction!r}")
    loss = op(_RESULT_NAMES[reduction])(_reduced)(losses, weights, reduction)
    add_loss(loss, loss_collection)
    return loss


def compute_weighted_loss(
    losses: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    with op_scope(scope, "weighted_loss", losses, weights):
        return collected(losses, weights, loss_collection, reduction)


def add_loss(loss: Any, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    if loss_collection and not runs_in_order():
        wrap(graph_of(unwrap(loss))).add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = GraphKeys.LOSSES) -> list[Any]:
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Any]:
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


@op("AddN")
def _total(losses: list[Tensor], name: str) -> Any:
    return add_n(losses)


def get_regularization_loss(
    scope: str | None = None, name: str = "total_regularization_loss"
) -> Any:
    losses = get_regularization_losses(scope)
    return _total(losses, name) if losses else constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Any:
    losses = get_losses(scope) + get_regularization_losses(scope) * bool(add_regularization_losses)
    if not losses:
        raise errors.ValueError("no loss has been made by tf.losses, or given to add_loss")
    return _total(losses, name)
