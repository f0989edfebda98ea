"""The metrics that are one total as a share of another."""

from typing import Any

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._metrics.batch import Batch, indicator
from tensorstream_jax._metrics.streaming import Collections, Metric, share, stream
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.math.binary import equal
from tensorstream_jax._ops.math.reductions import reduce_sum


def _weighted(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    return reduce_sum(cast(values, Types.float32) * weights), reduce_sum(weights)


def _values(batch: Batch) -> tuple[Tensor, Tensor]:
    return _weighted(batch.values, batch.weights)


def _hits(batch: Batch) -> tuple[Tensor, Tensor]:
    predictions = cast(batch.values, value_dtype(batch.labels))
    return _weighted(equal(batch.labels, predictions), batch.weights)


def _true_among_predicted(batch: Batch) -> tuple[Tensor, Tensor]:
    return _weighted(indicator(batch.labels), indicator(batch.values) * batch.weights)


def _predicted_among_true(batch: Batch) -> tuple[Tensor, Tensor]:
    return _weighted(indicator(batch.values), indicator(batch.labels) * batch.weights)


_TOTALS = ("total", "count")
MEAN = Metric("mean", _TOTALS, _values, share)
ACCURACY = Metric("accuracy", _TOTALS, _hits, share, takes_text=True)
_PRECISION = Metric("precision", _TOTALS, _true_among_predicted, share)
_RECALL = Metric("recall", _TOTALS, _predicted_among_true, share)


def mean(
    values: Any,
    weights: Any = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The weighted mean of all elements of `values` so far; 0 before the first."""
    data = {"values": values}
    return stream(MEAN, data, weights, metrics_collections, updates_collections, name)


def accuracy(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The share of `predictions` that, cast to the dtype of `labels`, equal them."""
    data = {"labels": labels, "predictions": predictions}
    return stream(ACCURACY, data, weights, metrics_collections, updates_collections, name)


def precision(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The share of the true `predictions` whose label is true. Non-zero counts as true."""
    data = {"labels": labels, "predictions": predictions}
    return stream(_PRECISION, data, weights, metrics_collections, updates_collections, name)


def recall(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The share of the true `labels` whose prediction is true. Non-zero counts as true."""
    data = {"labels": labels, "predictions": predictions}
    return stream(_RECALL, data, weights, metrics_collections, updates_collections, name)
