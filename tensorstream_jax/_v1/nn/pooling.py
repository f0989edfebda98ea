"""Pooling of sequences and images."""

from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._graph.build import convert_to_tensor, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.filling import ones_like
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._ops.nn import pooling as engine
from tensorstream_jax._ops.nn.sequences import along_width
from tensorstream_jax._v1.core.calls import either, op, unsupported
from tensorstream_jax._v1.nn.activations import image_layout
from tensorstream_jax._v1.nn.windows import as_one_row, check_axes, padded

__all__ = [
    "avg_pool", "avg_pool1d", "avg_pool2d", "avg_pool_v2", "max_pool", "max_pool1d", "max_pool2d",
    "max_pool_v2", "pool",
]  # fmt: skip

_POOLINGS = {"MAX": engine.max_pool, "AVG": engine.avg_pool}


def _pool(
    kind: str, axes: int | None, input: Any, ksize: Any, strides: Any, padding: Any, format: Any
) -> Tensor:
    """Along so many `axes`; by default all but the batch and the channels."""
    x, layout = convert_to_tensor(input), image_layout(format)
    axes = axes or (x.rank and x.rank - 2)
    check_axes("pooling", axes)
    if kind == "MAX" and isinstance(padding, list | tuple):
        x, padding = _padded_with_lowest(x, padding, layout), "VALID"
    if axes == 2:
        return _POOLINGS[kind](x, ksize, strides, padding, layout)
    window = [1, along_width(ksize, "ksize", layout == "NCHW")]
    steps = [1, along_width(strides, "strides", layout == "NCHW")]
    return as_one_row(lambda row: _POOLINGS[kind](row, window, steps, padding, layout), x, layout)


def _padded_with_lowest(x: Tensor, padding: Any, layout: str) -> Tensor:
    dtype = value_dtype(x)
    lowest = np.iinfo(dtype.as_numpy_dtype).min if dtype.is_integer else -np.inf
    inside, values = (padded(item, padding, layout)[0] for item in (ones_like(x), x))
    return where(inside > 0, values, lowest)


def _of_images(kind: str, default_name: str) -> Any:
    @op(default_name)
    def pooling(
        value: Any,
        ksize: Any,
        strides: Any,
        padding: Any,
        data_format: Any = "NHWC",
        name: Any = None,
        input: Any = None,
    ) -> Any:
        x = either("input", input, "value", value)
        return _pool(kind, 2, x, ksize, strides, padding, data_format)

    return pooling


def _of_rank(kind: str, axes: int | None, layout: str | None, *names: str) -> Any:
    @op(*names)
    def pooling(
        input: Any,
        ksize: Any,
        strides: Any,
        padding: Any,
        data_format: Any = layout,
        name: Any = None,
    ) -> Any:
        return _pool(kind, axes, input, ksize, strides, padding, data_format)

    return pooling


max_pool = _of_images("MAX", "MaxPool")
avg_pool = avg_pool2d = _of_images("AVG", "AvgPool")
max_pool1d = _of_rank("MAX", 1, "NWC", "MaxPool1d", "Squeeze")
avg_pool1d = _of_rank("AVG", 1, "NWC", "AvgPool1D", "Squeeze")
max_pool2d = _of_rank("MAX", 2, "NHWC", "MaxPool2d")
max_pool_v2 = _of_rank("MAX", None, None, "MaxPool2d")
avg_pool_v2 = _of_rank("AVG", None, None, "AvgPool")


def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    padding: Any,
    dilation_rate: Any = None,
    strides: Any = None,
    name: Any = None,
    data_format: Any = None,
    dilations: Any = None,
) -> Any:
    if pooling_type not in _POOLINGS:
        raise errors.ValueError(f"pooling_type is 'MAX' or 'AVG', not {pooling_type!r}")
    rates = either("dilations", dilations, "dilation_rate", dilation_rate, 1)
    unsupported("pool", dilations=set(wholes(rates, "dilations")) != {1})
    pooling = _of_rank(pooling_type, len(window_shape), None, f"{pooling_type.lower()}_pool")
    steps = 1 if strides is None else strides
    return pooling(input, window_shape, steps, padding, data_format, name)
