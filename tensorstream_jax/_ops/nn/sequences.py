"""One-dimensional convolutions, as two-dimensional ones."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import composite, operands
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import expand_dims, pad, reshape, squeeze, transpose
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import maximum
from tensorstream_jax._ops.nn.convolution import conv2d, window_count

_CHANNELS_FIRST = {None: False, "NWC": False, "NHWC": False, "NCW": True, "NCHW": True}


def along_width(sizes: Any, what: str, channels_first: bool = False) -> int:
    """The one number that counts, which may be given with a 1 for the batch and the channels."""
    given = list(wholes(sizes, what))
    width = given.pop(-1 if channels_first else len(given) // 2) if given else 0
    if width < 1 or given not in ([], [1, 1]):
        spelled = "[1, 1, n]" if channels_first else "[1, n, 1]"
        raise errors.ValueError(f"{what} must be a positive number n, or {spelled}, not {sizes!r}")
    return width


def _check_shapes(x: Tensor, filters: Tensor, rate: int, padding: str) -> None:
    """Here the causes can be put in terms of the user's shapes, not those of the images."""
    _, width, channels = shapes.require_rank(dims_of(x), 3, "the input")
    taps, taken, _ = shapes.require_rank(dims_of(filters), 3, "the filters")
    if channels and taken and channels % taken:
        raise errors.ValueError(
            f"the input has {channels} channels, "
            f"but filters of shape {show(dims_of(filters))} take {taken}"
        )
    window_count(width, taps and (taps - 1) * rate + 1, 1, padding)


def _dilated(x: Tensor, filters: Tensor, stride: int, rate: int, padding: str) -> Tensor:
    """In an image `rate` steps wide, a dilated filter's taps lie below each other.

    So the work does not grow with the rate, as it would with zeros between the taps.
    """
    batch, width, channels = (shape(x)[axis] for axis in range(3))
    gap = (shape(filters)[0] - 1) * rate
    margins = maximum(gap - (width - 1) % stride, 0) if padding == "SAME" else 0
    rows = (width + margins + rate - 1) // rate
    before = margins // 2
    x = pad(x, [[0, 0], [before, rows * rate - width - before], [0, 0]])
    image = reshape(x, [batch, rows, rate, channels])
    y = conv2d(image, expand_dims(filters, 1), (1, 1, 1, 1), "VALID")
    y = reshape(y, [batch, rows * rate - gap, shape(filters)[2]])
    return y[:, : width + margins - gap : stride]


def conv1d(
    value: Any = None,
    filters: Any = None,
    stride: Any = None,
    padding: str | None = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: Any = None,
    dilations: Any = None,
) -> Tensor:
    """Slide filters along a batch of sequences.

    Args:
        value: Of shape `[batch, width, channels]`.
        filters: Of shape `[width, channels, features]`.
        stride: The step between windows, by default 1.
        padding: `"SAME"` or `"VALID"`, as for `conv2d`.
        use_cudnn_on_gpu: Has no effect.
        data_format: `"NWC"`, or `"NCW"` for `[batch, channels, width]`.
        name: The node's name.
        input: Another name for `value`.
        dilations: The step between a filter's taps, by default 1.
    """
    if (value is None) == (input is None) or filters is None or padding is None:
        raise errors.TypeError("conv1d needs filters, padding, and one of value and input")
    if not isinstance(data_format, str | None) or data_format not in _CHANNELS_FIRST:
        raise errors.ValueError(f"data_format must be 'NWC' or 'NCW', not {data_format!r}")
    channels_first = _CHANNELS_FIRST[data_format]
    step = along_width(1 if stride is None else stride, "stride", channels_first)
    rate = along_width(1 if dilations is None else dilations, "dilations", channels_first)
    with composite(name or "conv1d", value, input, filters):
        x, filters = operands(input if value is None else value, filters, default=Types.float32)
        shapes.require_rank(dims_of(x), 3, "the input")
        x = transpose(x, [0, 2, 1]) if channels_first else x
        _check_shapes(x, filters, rate, padding)
        if rate > 1:
            y = _dilated(x, filters, step, rate, padding)
        else:
            image, filter = expand_dims(x, 1), expand_dims(filters, 0)
            y = squeeze(conv2d(image, filter, (1, 1, step, 1), padding), 1)
        y = transpose(y, [0, 2, 1]) if channels_first else y
    return identity(y, name or "conv1d")
