"""Dense tensors, made of some of their elements or rows."""

from dataclasses import dataclass
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import integers
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.filling import fill
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.measuring import shape, size
from tensorstream_jax._ops.array.reshaping import broadcast_to, reshape
from tensorstream_jax._ops.array.scattering import scatter_nd, unsorted_segment_sum
from tensorstream_jax._ops.control.debugging import assert_equal
from tensorstream_jax._v1.core.calls import alike, op
from tensorstream_jax._v1.core.conversion import unwrap

__all__ = ["IndexedSlices", "sparse_to_dense"]


@dataclass(eq=False)
class IndexedSlices:
    """Some rows of a tensor, for which ops take it. No gradient is one: they are all dense."""

    values: Any
    indices: Any
    dense_shape: Any = None


@unwrap.register
def _(rows: IndexedSlices) -> Tensor:
    if rows.dense_shape is None:
        raise errors.ValueError("IndexedSlices need a dense_shape to be taken for a tensor")
    values, indices, sizes = unwrap((rows.values, rows.indices, rows.dense_shape))
    return unsorted_segment_sum(values, indices, sizes[0])


@op("SparseToDense")
def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: Any = None,
) -> Any:
    """The indices may be in any order, but must differ."""
    values, default = alike(sparse_values, default_value)
    sizes = integers(output_shape)
    places = reshape(integers(sparse_indices), [-1, size(sizes)])
    count = shape(places)[:1]
    hits = scatter_nd(places, fill(count, 1), sizes)
    dense = scatter_nd(places, broadcast_to(values, count), sizes)
    distinct = assert_equal(hits > 1, False, [places], message="an index is repeated")
    with dense.graph.control_dependencies([distinct]):
        return where(hits > 0, dense, fill(sizes, default))
