"""Every op on edge values: compiled, op by op, and in NumPy."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._core.registry import OPS
from tests.differential.cases import ALONG_ROWS, CASES, CHOOSING
from tests.differential.inputs import (
    DTYPES,
    SIZES,
    assert_none,
    disagreement,
    inputs,
    working_dtype,
)
from tests.differential.running import build, compiled, op_by_op
from tests.differential.test_updates import RULES

LEFT_OUT = {
    "takes no floats, or reads only their shape": """
        const eye range zeros ones invert_permutation shape size rank shape_n reduced_shape
        broadcast_gradient_args unit_axes coordinates decode_png decode_jpg encode_png
        decode_image""",
    "only moves or stores its elements": """
        placeholder_with_default variable_v2 assign scatter_update ensure_shape bundle
        dynamic_partition flow_dynamic_stitch setdiff1d unique truncate broadcast_transform
        case_grad case_n strided_slice_grad subscript_grad random_shuffle scatter_nd
        put_rows take_rows leading_rows""",
    "drops bits, and is compared with TensorFlow bit for bit": "truncating_cast",
    "has an effect instead of a value": """
        flow_group no_op print check_numerics assert_equal summary save_ts restore_ts
        unsupported unsaved unsaved_outputs print_data print_text""",
    "draws, so that only a distribution can be compared": """
        random_uniform random_standard_normal truncated_normal glorot_uniform multinomial
        uniform_candidate_sampler log_uniform_candidate_sampler""",
    "is the derivative of an op here, taken by the same code": """
        conv2d_backprop_input conv2d_backprop_filter max_pool_grad avg_pool_grad
        depthwise_conv2d_input_grad depthwise_conv2d_filter_grad""",
    "sets its variable anew, and is compared with TensorFlow's optimizer": """
        apply_ftrl apply_adagrad_da apply_proximal_adagrad apply_proximal_gradient_descent""",
    "is an update here or just above, on some of the rows": """
        sparse_apply_momentum sparse_apply_adadelta sparse_apply_rms_prop
        sparse_apply_centered_rms_prop sparse_apply_ftrl sparse_apply_adagrad_da
        sparse_apply_proximal_adagrad sparse_apply_proximal_gradient_descent""",
    "is computed by LAPACK, or by the user's function": """
        spectral_norm cholesky matrix_determinant matrix_inverse matrix_solve
        matrix_triangular_solve self_adjoint_eig svd from_jax py_func""",
    "loses all digits near its zeros and poles, which each library places otherwise": """
        lgamma digamma""",
}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def fitting(cases, size):
    return {name: case for name, case in cases.items() if size != "empty" or name not in CHOOSING}


def test_no_op_is_left_out_without_a_reason():
    arrays = inputs("float32", "small")
    build(ts, CASES, arrays)
    for update, _ in RULES.values():
        update(ts.variable(arrays.x), ts.constant(arrays.x))
    used = {node.operation for node in ts.get_default_graph().nodes.values()}
    excused = set(" ".join(LEFT_OUT.values()).split())
    assert {op.name for op in OPS.values()} - used - excused == set()
    assert excused <= OPS.keys()


@pytest.mark.parametrize(
    ("dtype", "size"),
    [
        (dtype, size) if dtype == "float32" and size != "empty" else slow(dtype, size)
        for dtype in DTYPES
        for size in SIZES
    ],
)
@pytest.mark.cpu_only("only the CPU's rounding is promised")
def test_compiled_values_are_numpys(dtype, size):
    arrays, cases = inputs(dtype, size), fitting(CASES, size)
    values = compiled(*build(ts, cases, arrays, differentiate=False))
    found = {}
    for name, case in cases.items():
        with np.errstate(all="ignore"):
            wide = (getattr(arrays, key).astype(working_dtype(dtype)) for key in case.takes)
            expected = case.reference(*wide)
        found[name] = disagreement(values[name, "value"], expected, case.ulps, case.floor)
    assert_none(found)


@pytest.mark.parametrize(
    ("dtype", "size", "names", "differentiate"),
    [
        ("float32", "small", list(CASES)[5::16], True),
        slow("float32", "small", list(CASES), True),
        slow("float16", "small", list(CASES)[::16], True),
        slow("bfloat16", "small", list(CASES)[2::16], True),
        slow("float64", "small", list(CASES)[4::16], True),
        slow("float32", "large", [*ALONG_ROWS, *CHOOSING][::3], False),
        slow("float32", "empty", list(ALONG_ROWS)[::4], True),
    ],
)
@pytest.mark.cpu_only("only the CPU's rounding is promised")
def test_compiled_results_are_those_op_by_op(dtype, size, names, differentiate):
    program = build(ts, {name: CASES[name] for name in names}, inputs(dtype, size), differentiate)
    fused, stepwise = compiled(*program), op_by_op(*program)
    assert_none(
        {
            (name, key): disagreement(value, stepwise[name, key], *CASES[name].tolerance(key))
            for (name, key), value in fused.items()
        }
    )
