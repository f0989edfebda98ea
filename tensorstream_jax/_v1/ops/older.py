"""Math that TensorFlow has only at the top level, not in `tf.math`."""

from typing import Any

from tensorstream_jax._ops.math import binary
from tensorstream_jax._v1.core.dtypes import int64
from tensorstream_jax._v1.ops.elementwise import divide_no_nan, of_two
from tensorstream_jax._v1.ops.op_types import like_op_type
from tensorstream_jax._v1.ops.reductions import argmax, argmin

__all__ = [
    "arg_max", "arg_min", "div", "div_no_nan", "floor_div", "realdiv", "truncatediv", "truncatemod",
]  # fmt: skip

div = of_two("div", binary.div)
div_no_nan = divide_no_nan
floor_div = of_two("FloorDiv", binary.floor_div)
realdiv = of_two("RealDiv", like_op_type("RealDiv"))
truncatemod = of_two("TruncateMod", like_op_type("TruncateMod"))


def _truncatediv(x: Any, y: Any) -> Any:
    ratio = like_op_type("Div")(x, y)
    return ratio if ratio.dtype.is_integer else ratio - like_op_type("TruncateMod")(ratio, 1)


truncatediv = of_two("TruncateDiv", _truncatediv)


def arg_max(input: Any, dimension: Any, output_type: Any = int64, name: Any = None) -> Any:
    return argmax(input, dimension, name, output_type=output_type)


def arg_min(input: Any, dimension: Any, output_type: Any = int64, name: Any = None) -> Any:
    return argmin(input, dimension, name, output_type=output_type)
