"""TensorFlow's ops that normalise batches and channels."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._formats.tensorflow.from_tf.table import op_type
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.measuring import size
from tensorstream_jax._ops.array.reshaping import reshape
from tensorstream_jax._ops.control.differentiation import gradients
from tensorstream_jax._ops.control.plumbing import identity, stop_gradient
from tensorstream_jax._ops.math.binary import maximum
from tensorstream_jax._ops.math.reductions import reduce_mean, reduce_sum
from tensorstream_jax._ops.math.statistics import batch_normalization, lrn, moments
from tensorstream_jax._ops.math.unary import rsqrt

_LAYOUTS = ("NHWC", "NCHW", "NDHWC", "NCDHW")

op_type("LRN")(lrn)


@op_type("LRNGrad")
def _lrn_gradient(g: Tensor, images: Tensor, _: Tensor, **attrs: Any) -> Tensor:
    x = identity(images)
    return gradients(lrn(x, **attrs) * stop_gradient(g), [x])[0]


@op_type("BatchNormWithGlobalNormalization")
def _global_batch_norm(
    x: Tensor, *vectors: Tensor, variance_epsilon: float, scale_after_normalization: bool
) -> Tensor:
    mean, variance, offset, scale = vectors
    factor = scale if scale_after_normalization else None
    return batch_normalization(x, mean, variance, offset, factor, variance_epsilon)


def _channels(data_format: str) -> tuple[list[int], Callable[[Tensor], Tensor]]:
    """All the other axes, and what lines a vector up with the channels."""
    if data_format not in _LAYOUTS:
        raise errors.NotImplementedError(f"batch normalisation does not support {data_format=}")
    others = [axis for axis, letter in enumerate(data_format) if letter != "C"]
    sizes = [-1, *[1] * len(data_format.partition("C")[2])]
    return others, lambda vector: reshape(vector, sizes) if sizes[1:] else vector


@op_type("FusedBatchNorm", "FusedBatchNormV2")
def _batch_norm(
    images: Tensor,
    scale: Tensor,
    offset: Tensor,
    *statistics: Tensor,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> list[Tensor]:
    """The result, the statistics to keep, and those that were used."""
    (axes, lined_up), x = _channels(data_format), cast(images, value_dtype(scale))
    kept = used = list(statistics)
    if is_training:
        used = list(moments(x, axes))
        count = cast(size(x) // size(used[0]), value_dtype(x))
        kept = [used[0], used[1] * count / maximum(count - 1, 1)]
        if (share := exponential_avg_factor) != 1:
            kept = [(1 - share) * old + share * new for old, new in zip(statistics, kept)]
    mean, variance, offset, scale = map(lined_up, (*used, offset, scale))
    result = batch_normalization(x, mean, variance, offset, scale, epsilon)
    return [cast(result, value_dtype(images)), *kept, *used]


@op_type("FusedBatchNormV3")
def _batch_norm_v3(images: Tensor, scale: Tensor, *others: Tensor, **attrs: Any) -> list[Tensor]:
    """The last output is a workspace that only cuDNN fills."""
    return [*_batch_norm(images, scale, *others, **attrs), scale[:0]]


@op_type("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def _batch_norm_gradient(
    incoming: Tensor,
    images: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    *_: Tensor,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> list[Tensor]:
    """The gradients in the images, the scale and the offset, and two empty outputs."""
    axes, lined_up = _channels(data_format)
    g, x = (cast(tensor, value_dtype(scale)) for tensor in (incoming, images))
    factor = rsqrt(variance + epsilon)
    standard = (x - lined_up(mean)) * lined_up(factor)
    passed = g
    if is_training:  # The statistics move with the images.
        shift, stretch = (lined_up(reduce_mean(term, axes)) for term in (g, g * standard))
        passed = g - shift - standard * stretch
    in_images = cast(passed * lined_up(scale * factor), value_dtype(images))
    return [in_images, reduce_sum(g * standard, axes), reduce_sum(g, axes), scale[:0], scale[:0]]
