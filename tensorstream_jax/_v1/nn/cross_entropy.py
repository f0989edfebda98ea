"""The losses of each example or element, from logits."""

import math
from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._graph.build import convert_to_tensor, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.casting import as_type
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import reshape, transpose
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.math.unary import exp, log
from tensorstream_jax._ops.nn import losses
from tensorstream_jax._ops.nn.activations import softplus
from tensorstream_jax._v1.core.calls import alike, either, op

__all__ = [
    "log_poisson_loss", "sigmoid_cross_entropy_with_logits", "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2", "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
]  # fmt: skip


def _require_both(labels: Any, logits: Any) -> None:
    if labels is None or logits is None:
        raise errors.ValueError("both labels and logits must be given")


def _classes_last(x: Tensor, axis: int) -> Tensor:
    if axis == -1:
        return x
    if x.rank is None:
        raise errors.ValueError(f"to take classes along axis {axis}, {x!r} needs a known rank")
    order = list(range(x.rank))
    order.append(order.pop(shapes.normalize_axis(axis, x.rank)))
    return transpose(x, order)


def _along(axis: Any, loss: Callable[..., Tensor], labels: Any, logits: Any) -> Tensor:
    """Examples are paired in order, so labels `[batch, time, classes]` fit flattened logits."""
    _require_both(labels, logits)
    x = _classes_last(convert_to_tensor(logits), axis := whole(axis, "axis"))
    y = _classes_last(as_type(labels, value_dtype(x)), axis)
    if x.rank is not None and dims_of(x) == dims_of(y):
        return loss(y, x)
    labels, logits = (reshape(item, [-1, shape(item)[-1]]) for item in (y, x))
    return reshape(loss(labels, logits), shape(x)[:-1])


@op("softmax_cross_entropy_with_logits_sg", result="Reshape_2")
def softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, dim: Any = -1, name: Any = None, axis: Any = None
) -> Any:
    axis = either("axis", axis, "dim", None if dim == -1 else dim, -1)
    return _along(axis, losses.softmax_cross_entropy_with_logits, labels, logits)


@op("softmax_cross_entropy_with_logits", result="Reshape_2")
def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: Any = None, name: Any = None, dim: Any = None
) -> Any:
    axis = either("axis", axis, "dim", dim, -1)
    return _along(axis, losses.softmax_cross_entropy_with_logits_v2, labels, logits)


@op("SparseSoftmaxCrossEntropyWithLogits", result="SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: Any = None
) -> Any:
    if isinstance(labels, Tensor) and not value_dtype(labels).is_integer:
        raise errors.TypeError(
            f"sparse labels are integer class numbers, but {labels.name!r} is {labels.dtype}; "
            "use tf.cast or, for one-hot labels, softmax_cross_entropy_with_logits"
        )
    return losses.sparse_softmax_cross_entropy_with_logits(labels, logits)


@op("logistic_loss")
def sigmoid_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: Any = None
) -> Any:
    return losses.sigmoid_cross_entropy_with_logits(labels, logits)


def _of_one_shape(labels: Any, logits: Any) -> list[Tensor]:
    _require_both(labels, logits)
    pair = alike(labels, logits)
    shapes.merge(*map(dims_of, pair))
    return pair


@op("logistic_loss")
def weighted_cross_entropy_with_logits(
    labels: Any = None,
    logits: Any = None,
    pos_weight: Any = None,
    name: Any = None,
    targets: Any = None,
) -> Any:
    z, x = _of_one_shape(either("labels", labels, "targets", targets), logits)
    return z * pos_weight * softplus(-x) + (1 - z) * softplus(x)


@op("log_poisson_loss")
def log_poisson_loss(
    targets: Any, log_input: Any, compute_full_loss: bool = False, name: Any = None
) -> Any:
    counts, x = _of_one_shape(targets, log_input)
    loss = exp(x) - x * counts
    if not compute_full_loss:
        return loss
    stirling = counts * log(counts) - counts + 0.5 * log(2 * math.pi * counts)
    return loss + where((counts >= 0) & (counts <= 1), 0, stirling)
