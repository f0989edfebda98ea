"""The losses of whole batches."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import compatible, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import convert_to_tensor, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._metrics.batch import indicator
from tensorstream_jax._metrics.streaming import share
from tensorstream_jax._ops.array import filling
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.measuring import rank, shape
from tensorstream_jax._ops.array.reshaping import reshape, squeeze
from tensorstream_jax._ops.math.binary import minimum, squared_difference
from tensorstream_jax._ops.math.reductions import reduce_sum
from tensorstream_jax._ops.math.unary import log, square
from tensorstream_jax._ops.nn.activations import relu
from tensorstream_jax._v1.core.calls import either, op, op_scope
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.graphs import GraphKeys
from tensorstream_jax._v1.nn import cross_entropy
from tensorstream_jax._v1.scores.weighting import Reduction, add_loss, collected, weight_of_each

__all__ = [
    "absolute_difference", "cosine_distance", "hinge_loss", "huber_loss", "log_loss",
    "mean_pairwise_squared_error", "mean_squared_error", "sigmoid_cross_entropy",
    "softmax_cross_entropy", "sparse_softmax_cross_entropy",
]  # fmt: skip


def _given(labels: Any, predictions: Any) -> tuple[Any, Any]:
    if labels is None or predictions is None:
        raise errors.ValueError("a loss needs both labels and predictions, but one is None")
    return unwrap(labels), unwrap(predictions)


def _paired(
    labels: Any, predictions: Any, dtype: Types | None = Types.float32
) -> tuple[Tensor, Tensor]:
    """Of one shape, and in `dtype` or else that of the predictions."""
    labels, predictions = _given(labels, predictions)
    predictions = convert_to_tensor(predictions) if dtype is None else as_type(predictions, dtype)
    labels = as_type(labels, value_dtype(predictions))
    if not compatible(dims_of(labels), dims_of(predictions)):
        raise errors.ValueError(
            "labels and predictions must have the same shape, "
            f"but have {show(dims_of(labels))} and {show(dims_of(predictions))}"
        )
    return labels, predictions


def absolute_difference(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    with op_scope(scope, "absolute_difference", labels, predictions, weights):
        y, x = _paired(labels, predictions)
        return collected(abs(x - y), weights, loss_collection, reduction)


def mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    with op_scope(scope, "mean_squared_error", labels, predictions, weights):
        losses = squared_difference(*_paired(labels, predictions))
        return collected(losses, weights, loss_collection, reduction)


def huber_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    delta: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    with op_scope(scope, "huber_loss", labels, predictions, weights):
        y, x = _paired(labels, predictions)
        distance = abs(x - y)
        near = minimum(distance, unwrap(delta))
        return collected(near * (distance - near / 2), weights, loss_collection, reduction)


def log_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    with op_scope(scope, "log_loss", labels, predictions, weights):
        y, p = _paired(labels, predictions)
        losses = -y * log(p + epsilon) - (1 - y) * log(1 - p + epsilon)
        return collected(losses, weights, loss_collection, reduction)


def hinge_loss(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    with op_scope(scope, "hinge_loss", labels, logits, weights):
        y, x = _paired(labels, logits)
        return collected(relu(1 - (2 * y - 1) * x), weights, loss_collection, reduction)


def cosine_distance(
    labels: Any,
    predictions: Any,
    axis: int | None = None,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    dim: int | None = None,
) -> Any:
    if (axis := either("axis", axis, "dim", dim)) is None:
        raise errors.ValueError("cosine_distance needs the axis along which the vectors lie")
    with op_scope(scope, "cosine_distance_loss", labels, predictions, weights):
        y, x = _paired(labels, predictions)
        losses = 1 - reduce_sum(x * y, axis, keepdims=True)
        return collected(losses, weights, loss_collection, reduction)


@op("value")
def _pairwise(differences: Tensor, weights: Any) -> Tensor:
    def in_each_example(x: Tensor) -> Tensor:
        return reduce_sum(x, filling.range(1, rank(x)), keepdims=True)

    count = in_each_example(indicator(weight_of_each(differences, weights)))
    squares, total = in_each_example(square(differences)), in_each_example(differences)
    variances = share(squares - share(square(total), count), count - 1)
    return reduce_sum(2 * variances * as_type(weights, Types.float32))


def mean_pairwise_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
) -> Any:
    with op_scope(scope, "mean_pairwise_squared_error", labels, predictions, weights):
        y, x = _paired(labels, predictions)
        add_loss(loss := _pairwise(x - y, weights), loss_collection)
        return loss


def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    with op_scope(scope, "sigmoid_cross_entropy_loss", multi_class_labels, logits, weights):
        y, x = _paired(multi_class_labels, logits, None)
        if label_smoothing > 0:
            y = y * (1 - label_smoothing) + label_smoothing / 2
        losses = cross_entropy.sigmoid_cross_entropy_with_logits(y, x, name="xentropy")
        return collected(losses, weights, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    with op_scope(scope, "softmax_cross_entropy_loss", onehot_labels, logits, weights):
        y, x = _paired(onehot_labels, logits, None)
        if label_smoothing > 0:
            y = y * (1 - label_smoothing) + label_smoothing / cast(shape(y)[-1], value_dtype(y))
        losses = cross_entropy.softmax_cross_entropy_with_logits(y, x, name="xentropy")
        return collected(losses, weights, loss_collection, reduction)


def _without_class_axis(values: Any, logits: Tensor) -> Tensor:
    """Labels and weights may have a last axis of size 1 where the logits have their classes."""
    x = convert_to_tensor(values)
    return squeeze(x, -1) if x.rank and x.rank == logits.rank else x


def sparse_softmax_cross_entropy(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    with op_scope(scope, "sparse_softmax_cross_entropy_loss", labels, logits, weights):
        y, x = map(convert_to_tensor, _given(labels, logits))
        if y.rank is None or x.rank is None:
            y = reshape(y, shape(x)[:-1])
        elif y.rank == x.rank and y.shape[-1] not in (1, None):
            raise errors.ValueError(
                f"sparse labels are class numbers, but have shape {show(dims_of(y))}; "
                "for one-hot labels use softmax_cross_entropy"
            )
        y, weights = _without_class_axis(y, x), _without_class_axis(unwrap(weights), x)
        losses = cross_entropy.sparse_softmax_cross_entropy_with_logits(y, x, name="xentropy")
        return collected(losses, weights, loss_collection, reduction)
