"""The ops that the gem knows, as its files spell them."""

import sys
from typing import NamedTuple


class GemOp(NamedTuple):
    """What a node of one op looks like.

    Attributes:
        arity: How many inputs it may have.
        attrs: The attrs that mean something. The gem writes others too.
        operands: Inputs that must be brought to one dtype, since the gem lets them differ.
    """

    arity: range
    attrs: tuple[str, ...] = ()
    operands: slice = slice(0)


def _ops(
    names: str, fewest: int, most: int | None = None, attrs: str = "", operands: slice = slice(0)
) -> dict[str, GemOp]:
    arity = range(fewest, (fewest if most is None else most) + 1)
    return dict.fromkeys(names.split(), GemOp(arity, tuple(attrs.split()), operands))


_MANY = sys.maxsize - 1
_ALL, _FIRST_TWO, _AFTER_FIRST = slice(None), slice(2), slice(1, None)

BROADCASTING = {
    **_ops("add sub mul div real_div floor_div mod floor_mod pow", 2, operands=_ALL),
    **_ops("squared_difference max maximum min minimum logical_and", 2, operands=_ALL),
    **_ops("equal not_equal less less_equal greater greater_equal", 2, operands=_ALL),
}
GEM_OPS: dict[str, GemOp] = {
    # Sources and state.
    **_ops("const", 0, attrs="value data_type shape"),
    **_ops("placeholder", 0, attrs="data_type shape"),
    **_ops("variable_v2", 0, attrs="var_name data_type shape trainable container"),
    **_ops("assign assign_add assign_sub", 1, 2, "var_name"),
    **_ops("zeros ones", 0, 1, "dtype data_type shape"),
    **_ops("zeros_like ones_like", 1, attrs="data_type"),
    **_ops("fill", 2),
    **_ops("eye", 2, attrs="data_type"),
    **_ops("range", 3, attrs="dtype output_type", operands=_ALL),
    **_ops("random_uniform", 0, 1, "minval maxval seed dtype data_type shape"),
    **_ops("random_standard_normal truncated_normal", 1, attrs="mean stddev seed dtype data_type"),
    **_ops("glorot_uniform", 0, 1, "seed dtype data_type shape"),
    **_ops("save_ts restore_ts", 1, _MANY),
    # Arithmetic.
    **_ops("abs neg negate sign square reciprocal sqrt rsqrt exp log log1p floor ceil round", 1),
    **_ops("sin cos tan sec asin acos atan tanh sigmoid", 1),
    **BROADCASTING,
    **_ops("add_n", 1, _MANY, operands=_ALL),
    **_ops("cast", 1, attrs="data_type"),
    **_ops("mat_mul", 2, attrs="transpose_a transpose_b", operands=_ALL),
    **_ops("sum prod mean", 1, 2, "keepdims"),
    **_ops("argmax arg_max argmin arg_min", 1, 2, "output_type dimension"),
    **_ops("cumprod", 1, attrs="axis exclusive reverse"),
    **_ops("top_k", 2, attrs="sorted"),
    # Arrays.
    **_ops("shape size rank", 1, attrs="out_type"),
    **_ops("shape_n", 1, _MANY, "out_type"),
    **_ops("reshape tile index", 2),
    **_ops("expand_dims transpose", 1, 2),
    **_ops("squeeze", 1, attrs="axis"),
    **_ops("concat concat_v2", 2, _MANY, operands=_AFTER_FIRST),
    **_ops("stack", 1, _MANY, "axis", _ALL),
    **_ops("unstack", 1, attrs="axis num"),
    **_ops("split", 3),
    **_ops("slice", 2, 3, "size"),
    **_ops("strided_slice", 3, 4),
    **_ops("gather", 2, attrs="axis"),
    **_ops("pad", 2, attrs="mode"),
    **_ops("where select", 3, operands=_AFTER_FIRST),
    **_ops("invert_permutation", 1),
    **_ops("setdiff1d", 2, attrs="index_dtype", operands=_ALL),
    **_ops("dynamic_partition", 2, attrs="num_partitions"),
    **_ops("flow_dynamic_stitch dynamic_stitch", 2, _MANY, "n"),
    # Control.
    **_ops("identity", 1, 2),
    **_ops("stop_gradient", 1),
    **_ops("no_op flow_group", 0, _MANY),
    **_ops("case", 3, _MANY, "exclusive", _AFTER_FIRST),
    **_ops("print", 1, _MANY, "message"),
    **_ops("check_numerics", 1, attrs="message"),
    **_ops("assert_equal", 2, _MANY, "message data summarize", _FIRST_TWO),
    # Networks and images.
    **_ops("softmax log_softmax", 1, attrs="axis"),
    **_ops("relu6", 1),
    **_ops("softmax_cross_entropy_with_logits", 2, operands=_ALL),
    **_ops("softmax_cross_entropy_with_logits_v2", 2, operands=_ALL),
    **_ops("sparse_softmax_cross_entropy_with_logits", 2),
    **_ops("bias_add", 2, attrs="data_format", operands=_ALL),
    **_ops("conv2d", 2, attrs="strides padding", operands=_ALL),
    **_ops("decode_png decode_jpg", 1, attrs="channels data_type new_shape"),
    **_ops("encode_png", 1, attrs="compression new_shape resample_method"),
    # Gradients.
    **_ops("tanh_grad", 1),
    **_ops("sigmoid_grad rsqrt_grad softmax_grad broadcast_transform", 2, operands=_ALL),
    **_ops("bias_add_grad", 1, attrs="data_format"),
    **_ops("case_grad", 4),
    **_ops("gather_grad", 3),
    **_ops("strided_slice_grad", 5),
    **_ops("conv2d_backprop_input", 3, attrs="strides padding", operands=_AFTER_FIRST),
    **_ops("conv2d_backprop_filter", 3, attrs="strides padding", operands=slice(0, 3, 2)),
    **_ops("broadcast_gradient_args truncate", 2),
    # Updates.
    **_ops("apply_gradient_descent", 3),
    **_ops("apply_momentum", 5, attrs="use_nesterov"),
    **_ops("apply_adagrad", 4),
    **_ops("apply_adadelta", 7),
    **_ops("apply_adam", 10),
    **_ops("apply_rms_prop", 8),
    **_ops("apply_centered_rms_prop", 9),
}

# The gem can write `sec`, but its session refuses it.
RUNS_IN_GEM = frozenset(GEM_OPS) - {"sec"}
# In the gem's files these name their variable in an attr, not by an input.
ASSIGNMENTS = ("assign", "assign_add", "assign_sub")
# These may have a `shape` attr in place of their input, or, as initializers, neither.
TAKE_A_SHAPE = ("zeros", "ones", "random_uniform", "glorot_uniform")
