"""Summaries of a tensor, and normalising by them."""

from typing import Any, NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.from_tf.building import build
from tensorstream_jax._graph.build import convert_to_tensor
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import zeros_like
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math import norms, ranking, statistics
from tensorstream_jax._ops.math.binary import equal
from tensorstream_jax._ops.math.reductions import reduce_mean
from tensorstream_jax._v1.core.calls import either, op
from tensorstream_jax._v1.core.dtypes import int32

__all__ = [
    "batch_normalization", "fused_batch_norm", "in_top_k", "l2_loss", "l2_normalize",
    "local_response_normalization", "lrn", "moments", "top_k", "zero_fraction",
]  # fmt: skip


class TopKV2(NamedTuple):
    values: Tensor
    indices: Tensor


@op("TopKV2")
def top_k(
    input: Any, k: Any = 1, sorted: bool = True, index_type: Any = int32, name: Any = None
) -> Any:
    values, indices = ranking.top_k(input, k, sorted)
    return TopKV2(values, cast(indices, index_type))


@op("in_top_k", result="InTopKV2")
def in_top_k(predictions: Any, targets: Any, k: Any, name: Any = None) -> Any:
    return ranking.in_top_k(predictions, targets, k)


@op("zero_fraction", result="fraction")
def zero_fraction(value: Any, name: Any = None) -> Any:
    x = convert_to_tensor(value)
    return reduce_mean(cast(equal(x, zeros_like(x)), Types.float32))


@op("L2Loss")
def l2_loss(t: Any, name: Any = None) -> Any:
    return norms.l2_loss(t)


@op("l2_normalize")
def l2_normalize(
    x: Any, axis: Any = None, epsilon: Any = 1e-12, name: Any = None, dim: Any = None
) -> Any:
    return norms.l2_normalize(x, either("axis", axis, "dim", dim), epsilon)


@op("LRN")
def lrn(
    input: Any,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: Any = None,
) -> Any:
    return statistics.lrn(input, depth_radius, bias, alpha, beta)


local_response_normalization = lrn


@op("moments", result="Squeeze")
def moments(
    x: Any,
    axes: Any,
    shift: Any = None,
    name: Any = None,
    keep_dims: Any = None,
    keepdims: Any = None,
) -> Any:
    return statistics.moments(
        x, axes, keepdims=either("keepdims", keepdims, "keep_dims", keep_dims)
    )


@op("batchnorm", result="add_1")
def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: Any = None,
) -> Any:
    return statistics.batch_normalization(x, mean, variance, offset, scale, variance_epsilon)


@op("FusedBatchNormV3")
def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: Any = "NHWC",
    is_training: bool = True,
    name: Any = None,
    exponential_avg_factor: float = 1.0,
) -> Any:
    if (mean is None or variance is None) and (not is_training or exponential_avg_factor != 1):
        raise errors.ValueError(
            "without is_training, or with an exponential_avg_factor, give a mean and a variance"
        )
    known: list[Any] = [[] if vector is None else vector for vector in (mean, variance)]
    attrs = {
        "epsilon": epsilon,
        "data_format": data_format,
        "is_training": is_training,
        "exponential_avg_factor": exponential_avg_factor,
    }
    y, *kept = build("FusedBatchNormV3", [x, scale, offset, *known], attrs)[:3]
    return y, *map(identity, kept)
