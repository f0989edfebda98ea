"""The area under a classifier's ROC or precision-recall curve, from counts at fixed thresholds."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._metrics.batch import Batch, indicator
from tensorstream_jax._metrics.streaming import Collections, Metric, share, stream
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.common.options import listed, real, whole
from tensorstream_jax._ops.control.debugging import assert_equal
from tensorstream_jax._ops.math.binary import greater, logical_and, maximum, minimum
from tensorstream_jax._ops.math.reductions import reduce_max, reduce_min, reduce_sum
from tensorstream_jax._ops.math.unary import log

_TOTALS = ("true_positives", "false_negatives", "true_negatives", "false_positives")
_CURVES = ("ROC", "PR")
_MARGIN = 1e-7  # Puts the outer thresholds beyond predictions of exactly 0 and 1.
_EPSILON = 1e-6  # TensorFlow's. It decides where a curve goes while a count is zero.


def _midway(a: Tensor, b: Tensor) -> Tensor:
    return (a + b) / 2


# The height of a curve between two neighbouring points.
_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": _midway,
    "careful_interpolation": _midway,
    "minoring": minimum,
    "majoring": maximum,
}


def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Iterable[float] | None = None,
) -> tuple[Tensor, Tensor]:
    """The area under the `"ROC"` or the `"PR"` (precision-recall) curve.

    Args:
        labels: Non-zero counts as true.
        predictions: From 0 to 1; any other makes the run raise `InvalidArgumentError`.
        num_thresholds: How many points the curve has, evenly spaced from 0 to 1.
        summation_method: `"trapezoidal"`; `"minoring"` or `"majoring"` for the lower or the higher
            end of each interval; or `"careful_interpolation"`, which is the right one for `"PR"`.
        thresholds: The points between 0 and 1, in the place of evenly spaced ones.
    """
    metric = area_metric(curve, summation_method, num_thresholds, thresholds)
    data = {"labels": labels, "predictions": predictions}
    return stream(metric, data, weights, metrics_collections, updates_collections, name)


def area_metric(
    curve: str, summation_method: str, num_thresholds: int, thresholds: Iterable[float] | None
) -> Metric:
    _require_choice(curve, _CURVES, "curve")
    _require_choice(summation_method, tuple(_HEIGHTS), "summation_method")
    cuts = _cuts(num_thresholds, thresholds)
    count = functools.partial(_counts, cuts)
    area = functools.partial(_area, curve, summation_method)
    return Metric("auc", _TOTALS, count, area, cuts.shape)


def _require_choice(value: Any, choices: tuple[str, ...], what: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise errors.ValueError(f"{what} must be one of {list(choices)}, not {value!r}")


def _cuts(count: int, thresholds: Iterable[float] | None) -> HostArray:
    if thresholds is not None:
        inner = sorted(real(item, "each threshold") for item in listed(thresholds, "thresholds"))
        if not all(0 <= item <= 1 for item in inner):
            raise errors.ValueError(f"thresholds must be from 0 to 1, not {inner}")
    elif whole(count, "num_thresholds") < 2:
        raise errors.ValueError(f"num_thresholds must be at least 2, not {count}")
    else:
        inner = [step / (count - 1) for step in range(1, count - 1)]
    return np.array([-_MARGIN, *inner, 1 + _MARGIN], np.float32)


def _counts(cuts: HostArray, batch: Batch) -> list[Tensor]:
    scores = cast(batch.values, Types.float32)
    in_range = assert_equal(
        logical_and(scores >= 0, scores <= 1),
        True,
        data=[reduce_min(scores), reduce_max(scores)],
        message="predictions must be from 0 to 1, as a sigmoid's are; their least and greatest",
    )
    with scores.graph.control_dependencies([in_range]):
        above = indicator(greater(scores, cuts[:, None]))
    is_true = indicator(batch.labels)
    true, false, below = is_true * batch.weights, (1 - is_true) * batch.weights, 1 - above
    return [reduce_sum(x, 1) for x in (above * true, below * true, below * false, above * false)]


def _area(curve: str, method: str, tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
    if (curve, method) == ("PR", "careful_interpolation"):
        return _interpolated_area(tp, tp + fp, tp + fn)
    recall = (tp + _EPSILON) / (tp + fn + _EPSILON)
    if curve == "ROC":
        x, y = fp / (fp + tn + _EPSILON), recall
    else:
        x, y = recall, (tp + _EPSILON) / (tp + fp + _EPSILON)
    return reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[method](y[:-1], y[1:]))


def _interpolated_area(hits: Tensor, predicted: Tensor, actual: Tensor) -> Tensor:
    """Between thresholds it is the counts that change linearly, and not their ratio.

    With `hits = slope * predicted + offset` there, precision has a logarithm for its integral.
    """
    gained, wider, narrower = hits[:-1] - hits[1:], predicted[:-1], predicted[1:]
    slope = share(gained, wider - narrower)
    offset = hits[1:] - slope * narrower
    growth = where(minimum(wider, narrower) > 0, share(wider, narrower), 1.0)
    return reduce_sum(share(slope * (gained + offset * log(growth)), actual[1:]))
