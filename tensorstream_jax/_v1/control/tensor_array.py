"""TensorFlow's `TensorArray`, as a view of the engine's."""

from __future__ import annotations

from typing import Any

import jax

from tensorstream_jax._ops.control import tensor_array as engine
from tensorstream_jax._ops.control.plumbing import identity, no_op
from tensorstream_jax._v1.core.calls import op, op_scope, unsupported
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.dtypes import as_dtype
from tensorstream_jax._v1.core.shapes import TensorShape, as_dims

__all__ = ["TensorArray"]


class TensorArray:
    """A list of tensors. Unlike in TensorFlow, an element may be read or written more than once."""

    _array: engine.TensorArray

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Any = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        unsupported("TensorArray", handle=handle, flow=flow)
        with op_scope(name, "TensorArray", size):
            self._array = engine.TensorArray(
                unwrap(dtype), unwrap(size), bool(dynamic_size), as_dims(element_shape), infer_shape
            )

    @property
    def dtype(self) -> Any:
        return as_dtype(self._array.dtype)

    @property
    def element_shape(self) -> TensorShape:
        return TensorShape(self._array.element_shape.shape)

    @property
    def dynamic_size(self) -> bool:
        return any(size is not None for _, size in engine.buffers_in(self._array))

    @property
    def flow(self) -> Any:
        """A tensor that depends on all the writes so far."""
        return wrap(jax.tree.leaves(self._array)[0])

    # `op` hands these the engine's array as `self`.
    @op("TensorArrayWrite", result="TensorArrayWriteV3")
    def write(self: Any, index: Any, value: Any, name: Any = None) -> Any:
        return self.write(index, value)

    @op("TensorArrayScatter", result="TensorArrayScatterV3")
    def scatter(self: Any, indices: Any, value: Any, name: Any = None) -> Any:
        return self.scatter(indices, value)

    @op("TensorArrayUnstack", result="TensorArrayScatter/TensorArrayScatterV3")
    def unstack(self: Any, value: Any, name: Any = None) -> Any:
        return self.unstack(value)

    @op("TensorArrayReadV3")
    def read(self: Any, index: Any, name: Any = None) -> Any:
        return self.read(index)

    @op("TensorArrayGatherV3")
    def gather(self: Any, indices: Any, name: Any = None) -> Any:
        return self.gather(indices)

    @op("TensorArrayStack", result="TensorArrayGatherV3")
    def stack(self: Any, name: Any = None) -> Any:
        return self.stack()

    @op("TensorArrayConcatV3")
    def concat(self: Any, name: Any = None) -> Any:
        return self.concat()

    @op("TensorArraySizeV3")
    def size(self: Any, name: Any = None) -> Any:
        return identity(self.size())

    @op("Identity")
    def identity(self: Any) -> Any:
        return jax.tree.map(identity, self)

    @op("TensorArrayCloseV3")
    def close(self: Any, name: Any = None) -> Any:
        return no_op()


@wrap.register
def _(array: engine.TensorArray) -> TensorArray:
    view = object.__new__(TensorArray)
    view._array = array
    return view


unwrap.register(TensorArray, lambda view: view._array)
