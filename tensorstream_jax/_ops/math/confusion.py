"""Counting how a classifier's predictions pair with the labels."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.registry import Spec
from tensorstream_jax._graph.build import composite, convert_to_tensor, integers, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.joining import stack
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import broadcast_to, squeeze
from tensorstream_jax._ops.array.scattering import scatter_nd
from tensorstream_jax._ops.common.rules import numeric
from tensorstream_jax._ops.math.binary import maximum
from tensorstream_jax._ops.math.reductions import reduce_max


def _like(x: Tensor, other: Tensor) -> Tensor:
    """`x` without a last axis of size 1 that `other` lacks."""
    dims = dims_of(x)
    is_column = dims and dims[-1] in (1, None) and other.rank == len(dims) - 1
    return squeeze(x, -1) if is_column else x


def _paired(labels: Tensor, predictions: Tensor) -> list[Tensor]:
    """The two in one shape and one integer dtype."""
    pair = _like(labels, predictions), _like(predictions, labels)
    if not shapes.compatible(*map(dims_of, pair)):
        raise errors.ValueError(
            f"labels of shape {show(dims_of(labels))} do not pair with "
            f"predictions of shape {show(dims_of(predictions))}; both are class numbers"
        )
    is_wide = any(x.dtype == Types.int64 for x in pair)
    return [cast(x, Types.int64 if is_wide else Types.int32) for x in pair]


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    dtype: DTypeLike = "int32",
    name: str | None = None,
    weights: Any = None,
) -> Tensor:
    """How often each label, by row, meets each prediction, by column.

    A pair counts as its element of `weights`, by default 1. `num_classes` defaults to one more
    than the largest class. A class out of range fails the run.
    """
    result, name = numeric(Spec(as_dtype(dtype))), name or "confusion_matrix"
    with composite(name, labels, predictions, num_classes, weights):
        rows, columns = _paired(convert_to_tensor(labels), convert_to_tensor(predictions))
        cells = stack([rows, columns], -1)
        if num_classes is None:
            num_classes = maximum(reduce_max(cells), -1) + 1
        size = cast(integers(num_classes), value_dtype(cells))
        shapes.require_rank(dims_of(size), 0, "num_classes")
        counts = broadcast_to(as_type(1 if weights is None else weights, result), shape(rows))
        sizes = stack([size, size])
    return scatter_nd(cells, counts, sizes, name=name)
