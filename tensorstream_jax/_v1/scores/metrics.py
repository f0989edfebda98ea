"""Metrics that accumulate over batches, in local variables with TensorFlow's names."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import graph_of, operands
from tensorstream_jax._graph.graph import runs_in_order
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._metrics.batch import Batch, checked, indicator
from tensorstream_jax._metrics.curves import area_metric
from tensorstream_jax._metrics.ratios import ACCURACY, MEAN
from tensorstream_jax._metrics.streaming import Metric, accumulate, share
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import eye, zeros
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import equal
from tensorstream_jax._ops.math.confusion import confusion_matrix
from tensorstream_jax._ops.math.reductions import reduce_sum
from tensorstream_jax._ops.math.unary import sqrt, square
from tensorstream_jax._v1.core.calls import op, op_scope
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.errors import StateError
from tensorstream_jax._v1.core.graphs import GraphKeys
from tensorstream_jax._v1.state.variables import Variable

__all__ = [
    "accuracy", "auc", "false_negatives", "false_positives", "mean", "mean_absolute_error",
    "mean_iou", "mean_squared_error", "precision", "recall", "root_mean_squared_error",
    "true_negatives", "true_positives",
]  # fmt: skip

_KEYS = (GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES)


def _stream(
    metric: Metric,
    data: dict[str, Any],
    weights: Any,
    collections: tuple[Any, Any],
    name: str | None,
    dtype: Types = Types.float32,
    update_formula: Callable[..., Tensor] | None = None,
) -> tuple[Any, Any]:
    """The value and the update op, each added to its `collections`. The totals have `dtype`."""
    if runs_in_order():
        raise StateError(f"tf.metrics.{metric.name} needs a graph; it does not work eagerly")
    data, weights = unwrap((data, weights))
    with op_scope(name, metric.name, *data.values(), weights):
        inputs, start = (
            checked(data, weights, metric.takes_text),
            partial(zeros, metric.shape, dtype),
        )
        totals = [unwrap(Variable(start, False, _KEYS, name=total)) for total in metric.totals]
        before, after = accumulate(metric, totals, inputs)
        value = op("value")(metric.formula)(*before)
        update = op("update_op")(update_formula or metric.formula)(*after)
    for result, keys in zip((value, update), collections):
        wrap(graph_of(*totals)).add_to_collections(keys or (), result)
    return value, update


def _comparing(metric: Metric) -> Any:
    def compare(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Any:
        data = {"labels": labels, "predictions": predictions}
        return _stream(metric, data, weights, (metrics_collections, updates_collections), name)

    compare.__name__ = compare.__qualname__ = metric.name
    return compare


def _mean_error(name: str, size: Callable[..., Tensor], formula: Any = share) -> Any:
    def additions(batch: Batch) -> Any:
        x, y = operands(batch.values, batch.labels, promoting=True)
        return MEAN.additions(batch._replace(values=size(cast(x - y, Types.float32))))

    return _comparing(Metric(name, MEAN.totals, additions, formula))


# The label and the prediction of each.
_OUTCOMES = {
    "true_positives": (1, 1),
    "false_positives": (0, 1),
    "false_negatives": (1, 0),
    "true_negatives": (0, 0),
}


def _count(outcome: str, batch: Batch) -> Tensor:
    label, prediction = _OUTCOMES[outcome]
    fits = equal(indicator(batch.labels), label) & equal(indicator(batch.values), prediction)
    return reduce_sum(indicator(fits) * batch.weights)


def _counter(outcome: str) -> Any:
    return _comparing(Metric(outcome, ["count"], lambda batch: [_count(outcome, batch)], identity))


def _hit_rate(name: str, misses: str) -> Any:
    outcomes = "true_positives", misses
    metric = Metric(
        name,
        [f"{outcome}/count" for outcome in outcomes],
        lambda batch: [_count(outcome, batch) for outcome in outcomes],
        lambda hit, missed: share(hit, hit + missed),
    )
    return _comparing(metric)


accuracy = _comparing(ACCURACY)
mean_absolute_error = _mean_error("mean_absolute_error", abs)
mean_squared_error = _mean_error("mean_squared_error", square)
root_mean_squared_error = _mean_error(
    "root_mean_squared_error", square, lambda total, count: sqrt(share(total, count))
)
true_positives, false_positives, false_negatives, true_negatives = map(_counter, _OUTCOMES)
precision, recall = (
    _hit_rate("precision", "false_positives"),
    _hit_rate("recall", "false_negatives"),
)


def mean(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Any:
    collections = metrics_collections, updates_collections
    return _stream(MEAN, {"values": values}, weights, collections, name)


def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Any = None,
) -> Any:
    metric = area_metric(curve, summation_method, num_thresholds, thresholds)
    data = {"labels": labels, "predictions": predictions}
    return _stream(metric, data, weights, (metrics_collections, updates_collections), name)


def mean_iou(
    labels: Any,
    predictions: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Any:
    def additions(batch: Batch) -> list[Tensor]:
        pairs = cast(batch.labels, Types.int64), cast(batch.values, Types.int64)
        weights = cast(batch.weights, Types.float64)
        return [confusion_matrix(*pairs, num_classes, dtype=Types.float64, weights=weights)]

    def overlap(confusion: Tensor) -> Tensor:
        counts = cast(confusion, Types.float32)
        both = reduce_sum(counts * eye(num_classes), 0)
        either = reduce_sum(counts, 0) + reduce_sum(counts, 1) - both
        return share(reduce_sum(share(both, either)), reduce_sum(indicator(either)))

    metric = Metric("mean_iou", ["total_confusion_matrix"], additions, overlap, [num_classes] * 2)
    data = {"labels": labels, "predictions": predictions}
    collections = metrics_collections, updates_collections
    return _stream(metric, data, weights, collections, name, Types.float64, identity)
