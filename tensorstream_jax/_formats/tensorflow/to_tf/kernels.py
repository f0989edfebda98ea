"""The dtypes for which TensorFlow's CPU kernels are missing, or less exact than our ops."""

from tensorstream_jax._core.dtypes import Types

_UNSIGNED = (Types.uint8, Types.uint16)
_SHORT = (Types.int8, Types.int16, *_UNSIGNED)
_HALVES = (Types.float16, Types.bfloat16)

# Each type has one output, of its inputs' dtype. Integers wrap around alike in either width.
_TOO_NARROW = {
    **dict.fromkeys(["Abs", "Neg", "Sign", "Pow"], _UNSIGNED),
    **dict.fromkeys(["MatMul", "BatchMatMulV2", "Einsum"], _SHORT),
    **dict.fromkeys(["SquaredDifference", "InvertPermutation"], _SHORT),
    **dict.fromkeys(["LinSpace", "TruncateMod"], _HALVES),
    "Tile": (Types.uint16,),
    "DepthwiseConv2dNative": (Types.float16,),
    # These have kernels, whose totals stop growing in 16 bits.
    **dict.fromkeys(["Sum", "Prod", "Mean", "Cumsum", "Softmax", "LogSoftmax"], _HALVES),
}


def working_dtype(op_type: str, dtype: Types) -> Types:
    """The dtype in which TensorFlow must compute an op on `dtype` to give our result."""
    if dtype not in _TOO_NARROW.get(op_type, ()):
        return dtype
    return Types.float32 if dtype.is_floating else Types.int32
