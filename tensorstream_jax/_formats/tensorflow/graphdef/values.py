"""Attribute values, such as dtypes, shapes and tensors, to and from their messages."""

import math
from typing import Any, NamedTuple

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.literals import HostArray, fit_to_shape
from tensorstream_jax._formats.tensorflow.dtypes import DTYPE_NUMBERS
from tensorstream_jax._formats.tensorflow.graphdef.messages import MAX_BYTES, Message
from tensorstream_jax._formats.tensorflow.graphdef.schemas import DTYPE_NAMES, REFERENCE

# The field that lists a tensor's elements, for each dtype that a GraphDef can have here.
_FIELDS = {
    Types.float32: "float_val",
    Types.float64: "double_val",
    Types.string: "string_val",
    Types.int64: "int64_val",
    Types.boolean: "bool_val",
    **dict.fromkeys([Types.float16, Types.bfloat16], "half_val"),
    **dict.fromkeys([Types.int8, Types.int16, Types.int32, Types.uint8, Types.uint16], "int_val"),
}
_BY_NUMBER = {DTYPE_NUMBERS[dtype]: dtype for dtype in _FIELDS}
RESOURCE = 20


class Shape(NamedTuple):
    """Marks an attr as a shape, rather than a list of numbers."""

    dims: Dims


def read_attr(attr: Message) -> Any:
    """The plain value; `None` for the dtype of a resource handle."""
    kind = attr.WhichOneof("value")
    if kind != "list":
        return kind and _read(kind, getattr(attr, kind))
    return [_read(field.name, item) for field, items in attr.list.ListFields() for item in items]


def _read(kind: str, value: Any) -> Any:
    match kind:
        case "s":
            return as_text(value)
        case "type":
            return None if value == RESOURCE else read_dtype(value)
        case "shape":
            return read_shape(value)
        case "tensor":
            return read_tensor(value)
        case "func" | "placeholder":
            raise errors.NotImplementedError("functions are not supported")
    return value


def as_text(content: bytes) -> str | bytes:
    try:
        return content.decode()
    except UnicodeError:
        return content


def read_dtype(number: int) -> Types:
    if not number:
        raise errors.ValueError("a dtype is missing")
    if number % REFERENCE not in _BY_NUMBER:
        name = DTYPE_NAMES.get(number, number)
        raise errors.NotImplementedError(f"the dtype {name} is not supported")
    return _BY_NUMBER[number % REFERENCE]


def read_shape(shape: Message) -> Dims:
    if shape.unknown_rank:
        return None
    return tuple(None if dim.size == -1 else dim.size for dim in shape.dim)


def tensor_bytes(tensor: Message) -> int:
    """How much memory `read_tensor` would take."""
    dtype = _BY_NUMBER.get(tensor.dtype % REFERENCE, Types.uint8)
    sizes = (max(dim.size, 0) for dim in tensor.tensor_shape.dim)
    return math.prod(sizes) * dtype.as_numpy_dtype.itemsize


def read_tensor(tensor: Message) -> HostArray:
    dtype = read_dtype(tensor.dtype)
    numpy, dims = dtype.as_numpy_dtype, tuple(dim.size for dim in tensor.tensor_shape.dim)
    if tensor.tensor_shape.unknown_rank or min(dims, default=0) < 0:
        raise errors.ValueError("a constant needs a full shape")
    if tensor_bytes(tensor) > MAX_BYTES:
        raise errors.ValueError(f"a constant of shape {show(dims)} exceeds the limit of 2 GiB")
    if content := tensor.tensor_content:
        if dtype == Types.string or len(content) != tensor_bytes(tensor):
            raise errors.ValueError(f"{len(content)} bytes are not {dtype} of shape {show(dims)}")
        return np.frombuffer(content, numpy).reshape(dims)
    field = _FIELDS[dtype]
    if misplaced := [f.name for f, _ in tensor.ListFields() if f.name.endswith("_val")]:
        if misplaced != [field]:
            raise errors.ValueError(f"a {dtype} constant lists its values in {misplaced[-1]}")
        items = list(getattr(tensor, field))
    else:
        return np.full(dims, "" if dtype == Types.string else 0, numpy)
    if field == "half_val":
        return fit_to_shape(np.array(items).astype(np.uint16).view(numpy), dims)
    return fit_to_shape(np.array([*map(as_text, items)] if numpy.hasobject else items, numpy), dims)


def write_attr(attr: Message, value: Any) -> None:
    match value:
        case Types():
            attr.type = _dtype_number(value)
        case Shape():
            _write_shape(attr.shape, value.dims)
        case np.ndarray():
            write_tensor(attr.tensor, value)
        case bool():
            attr.b = value
        case int():
            attr.i = value
        case float():
            attr.f = value
        case str():
            attr.s = value.encode()
        case [Types(), *_]:
            attr.list.type.extend(map(_dtype_number, value))
        case [Shape(), *_]:
            for shape in value:
                _write_shape(attr.list.shape.add(), shape.dims)
        case _:
            attr.list.SetInParent()
            attr.list.i.extend(value)


def can_write(dtype: Types | None) -> bool:
    return dtype in _FIELDS


def _dtype_number(dtype: Types) -> int:
    if dtype not in _FIELDS:
        raise errors.NotImplementedError(f"the dtype {dtype} is not supported in a GraphDef")
    return DTYPE_NUMBERS[dtype]


def _write_shape(shape: Message, dims: Dims) -> None:
    shape.SetInParent()
    shape.unknown_rank = dims is None
    for size in dims or ():
        shape.dim.add(size=-1 if size is None else size)


def write_tensor(tensor: Message, array: HostArray) -> None:
    dtype = as_dtype(array.dtype)
    tensor.dtype, field = _dtype_number(dtype), _FIELDS[dtype]
    _write_shape(tensor.tensor_shape, array.shape)
    if dtype == Types.string:
        tensor.string_val.extend(s.encode() if isinstance(s, str) else s for s in array.flat)
    elif array.ndim or field == "half_val":
        tensor.tensor_content = array.tobytes()
    else:
        getattr(tensor, field).append(array.item())
