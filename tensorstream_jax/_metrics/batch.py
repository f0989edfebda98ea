"""Bringing a batch's labels, values and weights to one shape."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, Size, compatible, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import convert_to_tensor, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import ones, ones_like
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.array.measuring import rank, shape
from tensorstream_jax._ops.array.reshaping import reshape
from tensorstream_jax._ops.array.slicing import slice
from tensorstream_jax._ops.control.debugging import assert_equal

_LABELS_DIFFER = "labels and predictions must have the same shape"
_WEIGHTS_DIFFER = "each axis of the weights must have size 1 or that of the data"


class Batch(NamedTuple):
    """Vectors of one length."""

    labels: Tensor  # For a metric without labels, the values again.
    values: Tensor  # The predictions, if there are labels.
    weights: Tensor  # In float32.


def checked(data: Mapping[str, Any], weights: Any, takes_text: bool) -> list[Tensor]:
    """The labels, if any, the values and the weights as tensors whose known shapes fit."""
    tensors = []
    for what, value in {**data, "weights": 1.0 if weights is None else weights}.items():
        if value is None:
            raise errors.TypeError(f"{what} must be a tensor, not None")
        tensors.append(convert_to_tensor(value))
        if value_dtype(tensors[-1]) == Types.string and (what == "weights" or not takes_text):
            raise errors.TypeError(f"{what} must be numbers or booleans, not strings")
    *labels, values, weighting = map(dims_of, tensors)
    for dims in labels:
        if not all(compatible((a,), (b,)) for a, b in _axes(dims, values)):
            raise errors.ValueError(f"{_LABELS_DIFFER}, but have {show(dims)} and {show(values)}")
    if not all(a == 1 or compatible((a,), (b,)) for a, b in _axes(weighting, values)):
        raise errors.ValueError(
            f"{_WEIGHTS_DIFFER}, but the shapes are {show(weighting)} and {show(values)}"
        )
    return tensors


def _axes(a: Dims, b: Dims) -> Iterable[tuple[Size, Size]]:
    """The sizes side by side from the first axis on. A missing axis counts as one of size 1."""
    return () if a is None or b is None else zip_longest(a, b, fillvalue=1)


def aligned(*tensors: Tensor) -> Batch:
    """What `checked` gave, as a batch. A run checks the sizes that were not known then."""
    *labels, values, weights = tensors
    labels = [_with_rank_of(values, tensor) for tensor in labels]
    weights = cast(_with_rank_of(values, weights), Types.float32) * ones_like(values, Types.float32)
    checks = [
        assert_equal(shape(tensor), shape(values), message=message)
        for tensor, message in [*zip(labels, [_LABELS_DIFFER]), (weights, _WEIGHTS_DIFFER)]
    ]
    with values.graph.control_dependencies(checks):
        *data, weights = (reshape(tensor, [-1]) for tensor in (*labels, values, weights))
    return Batch(data[0], data[-1], weights)


def _with_rank_of(model: Tensor, tensor: Tensor) -> Tensor:
    """`tensor` with final axes of size 1 added or removed."""
    axes = reshape(rank(model), [1])
    return reshape(tensor, slice(concat([shape(tensor), ones(axes, Types.int32)], 0), [0], axes))


def indicator(x: Tensor) -> Tensor:
    """1.0 where `x` is true or not zero, else 0.0."""
    return cast(cast(x, Types.boolean), Types.float32)
