"""The numbers by which TensorFlow's files name dtypes."""

from tensorstream_jax._core.dtypes import Types

DTYPE_NUMBERS = {
    Types.float32: 1,
    Types.float64: 2,
    Types.int32: 3,
    Types.uint8: 4,
    Types.int16: 5,
    Types.int8: 6,
    Types.string: 7,
    Types.int64: 9,
    Types.boolean: 10,
    Types.bfloat16: 14,
    Types.uint16: 17,
    Types.float16: 19,
    Types.uint32: 22,
    Types.uint64: 23,
}
NUMBERED_DTYPES = {number: dtype for dtype, number in DTYPE_NUMBERS.items()}
