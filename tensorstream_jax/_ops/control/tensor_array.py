"""A list of tensors that a loop or a branch can carry."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.buffers import BLANK
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.tensor_shape import TensorShape
from tensorstream_jax._graph.build import apply, composite, graph_of, integers, operands
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array import filling, joining, measuring, reshaping, slicing
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.partitioning import dynamic_partition
from tensorstream_jax._ops.control import buffers  # noqa: F401  (Defines the ops.)
from tensorstream_jax._ops.control.debugging import assert_equal
from tensorstream_jax._ops.control.plumbing import identity


@dataclass(eq=False)
class _Traits:
    """What an array shares with all that are made from it, and what their writes have shown."""

    dtype: Types
    element_shape: Dims
    fixed_size: Tensor | None
    is_ragged: bool


class _Parts(NamedTuple):
    """What a loop carries of an array."""

    rows: Tensor
    size: Tensor | None  # If it grows.
    extents: Tensor | None  # If the elements may differ in shape: that of each. `rows` are padded.


class TensorArray:
    """A list of tensors of one dtype, which `while_loop` and `cond` take like a tensor.

    It never changes: a write gives a new array. Elements that were not written are zeros.
    Gradients pass through it.

    Args:
        dtype: That of the elements.
        size: How many there are; a number or a tensor.
        dynamic_size: Whether a write beyond the end makes the array longer.
        element_shape: What is known of the elements' shape. The first write tells the rest.
        infer_shape: Whether all elements have one shape. If not, they still have one rank.
    """

    _traits: _Traits
    _parts: _Parts

    def __init__(
        self,
        dtype: DTypeLike,
        size: Any = 0,
        dynamic_size: bool = False,
        element_shape: Any = None,
        infer_shape: bool = True,
    ) -> None:
        dims = shapes.as_dims(element_shape)
        is_known = dims is not None and None not in dims
        with composite("TensorArray", size):
            size = _indices(size, 0, "the size of a TensorArray")
            rows = filling.zeros([size, *(dims or () if is_known else BLANK)], dtype)
            extents = None if infer_shape or is_known else filling.zeros([size, *BLANK], "int32")
        self._traits = _Traits(
            as_dtype(dtype), dims, None if dynamic_size else size, extents is not None
        )
        self._parts = _Parts(rows, size if dynamic_size else None, extents)

    @property
    def dtype(self) -> Types:
        """That of the elements."""
        return self._traits.dtype

    @property
    def element_shape(self) -> TensorShape:
        """What is known of the elements' shape so far."""
        return TensorShape(self._traits.element_shape)

    def size(self) -> Tensor:
        """The number of elements."""
        return next(
            size for size in (self._parts.size, self._traits.fixed_size) if size is not None
        )

    def write(self, index: Any, value: Any) -> TensorArray:
        """An array with `value` at `index`."""
        with composite("write", self._parts, index, value):
            index = _indices(index, 0, "the index")
            return self._put(index, value, lambda: index + 1)

    def scatter(self, indices: Any, value: Any) -> TensorArray:
        """An array with the rows of `value` at `indices`."""
        with composite("scatter", self._parts, indices, value):
            indices = _indices(indices, 1, "the indices")
            return self._put(
                indices, value, lambda: apply("reduce_max", indices, keepdims=False) + 1
            )

    def unstack(self, value: Any) -> TensorArray:
        """An array that starts with the rows of `value`."""
        with composite("unstack", self._parts, value):
            value = self._typed(value)
            count = measuring.shape(value)[0]
            return self._put(filling.range(count), value, lambda: count)

    def read(self, index: Any) -> Tensor:
        """The element at `index`."""
        with composite("read", self._parts, index):
            element, extent = self._take("take_rows", _indices(index, 0, "the index"))
            if extent is None:
                return element
            element = slicing.slice(element, filling.zeros_like(extent), extent)
            return apply("ensure_shape", element, shape=self._traits.element_shape)

    def gather(self, indices: Any) -> Tensor:
        """The elements at `indices`, stacked."""
        with composite("gather", self._parts, indices):
            return _uniform(*self._take("take_rows", _indices(indices, 1, "the indices")))

    def stack(self) -> Tensor:
        """All elements, stacked."""
        with composite("stack", self._parts):
            return _uniform(*self._take("leading_rows"))

    def concat(self) -> Tensor:
        """All elements, joined along their first axis."""
        with composite("concat", self._parts):
            rows, extents = self._take("leading_rows")
            sizes = measuring.shape(rows)
            if extents is not None:
                is_real = cast(filling.range(sizes[1]) < extents[:, :1], Types.int32)
                return dynamic_partition(_uniform(rows, extents, first_axis=1), is_real, 2)[1]
            return reshaping.reshape(rows, joining.concat([[sizes[0] * sizes[1]], sizes[2:]], 0))

    def _typed(self, value: Any) -> Tensor:
        if isinstance(value, Tensor) and value.dtype != self.dtype:
            raise errors.ValueError(f"a TensorArray of {self.dtype} cannot hold {value!r}")
        return operands(self._parts.rows, value)[1]

    def _put(self, indices: Tensor, value: Any, end: Callable[[], Tensor]) -> TensorArray:
        (rows, size, extents), traits, value = self._parts, self._traits, self._typed(value)
        leading, dims = indices.rank or 0, dims_of(value)
        merged = shapes.merge(traits.element_shape, dims and dims[leading:])
        size = None if size is None else apply("max", size, end())
        grown = [] if size is None else [size]
        rows = apply("put_rows", rows, indices, value, *grown, pads=extents is not None)
        if extents is None:
            traits.element_shape = merged
        else:
            extent = measuring.shape(value)[leading:]
            each = reshaping.tile(extent[None], [measuring.size(indices), 1]) if leading else extent
            extents = apply("put_rows", extents, indices, each, *grown, pads=False)
        return _assembled(traits, [part for part in (rows, size, extents) if part is not None])

    def _take(self, op: str, *indices: Tensor) -> tuple[Tensor, Tensor | None]:
        """Some of the rows, and of the extents if there are any."""
        (rows, _, extents), inputs = self._parts, (*indices, self.size())
        rows = apply(op, rows, *inputs, element_shape=self._traits.element_shape)
        return rows, None if extents is None else apply(op, extents, *inputs, element_shape=(None,))

    def __repr__(self) -> str:
        return f"<TensorArray of {self.dtype} {shapes.show(self._traits.element_shape)}>"


def _taken_apart(array: TensorArray) -> tuple[list[Tensor], _Traits]:
    return [part for part in array._parts if part is not None], array._traits


def _assembled(traits: _Traits, parts: Sequence[Tensor]) -> TensorArray:
    array = object.__new__(TensorArray)
    size = parts[1] if traits.fixed_size is None else None
    array._traits = traits
    array._parts = _Parts(parts[0], size, parts[-1] if traits.is_ragged else None)
    return array


jax.tree_util.register_pytree_node(TensorArray, _taken_apart, _assembled)


def _indices(value: Any, rank: int, what: str) -> Tensor:
    tensor = integers(value)
    dims = shapes.require_rank(dims_of(tensor), rank, what)
    tensor = tensor if tensor.dtype == Types.int32 else cast(tensor, Types.int32)
    return apply("ensure_shape", tensor, shape=dims) if tensor.rank is None else tensor


def _uniform(rows: Tensor, extents: Tensor | None, first_axis: int = 0) -> Tensor:
    """Stacked elements, none of which may have been padded from that axis of theirs on."""
    if extents is None:
        return rows
    sizes = measuring.shape(rows)
    each = reshaping.reshape(extents, [sizes[0], measuring.size(sizes) - 1])
    message = "the elements of the TensorArray differ in shape"
    same = assert_equal(each[:, first_axis:], sizes[1 + first_axis :], message=message)
    with graph_of(rows).control_dependencies([same]):
        return identity(rows)


def is_version_of(array: TensorArray, other: Any) -> bool:
    return isinstance(other, TensorArray) and other._traits is array._traits


def buffers_in(values: Any) -> Iterator[tuple[int, int | None]]:
    """The place of each buffer among the leaves of `values`, and of its size if it grows."""
    start = 0
    for item in jax.tree.leaves(values, lambda item: isinstance(item, TensorArray)):
        end = start + len(jax.tree.leaves(item))
        if isinstance(item, TensorArray):
            size = None if item._parts.size is None else start + 1
            yield from ((place, size) for place in range(start, end) if place != size)
        start = end
