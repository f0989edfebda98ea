"""TensorFlow's op types, where they differ from the ops of similar name."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._core.registry import OPS
from tensorstream_jax._formats.tensorflow.from_tf.building import build, is_supported
from tensorstream_jax._formats.tensorflow.op_types import BY_OP, TYPES
from tests.checks import assert_same, check_op, run

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
MATRIX = [[1.0, 2.0], [3.0, 4.0]]

CASES = [
    ("Div", [[7, -7, 7, -6], [2, 2, -2, 2]], {}, [[3, -3, -3, -3]]),
    ("Mod", [[7, -7, 7], [2, 2, -2]], {}, [[1, -1, 1]]),
    ("FloorMod", [np.int32([]), 0], {}, [[]]),
    ("DivNoNan", [[1.0, 1.0], [0.0, 4.0]], {}, [[0.0, 0.25]]),
    ("Log1p", [0.0], {}, [0.0]),
    ("AddV2", [1, 2], {"T": "double"}, [np.float64(3)]),
    ("AddN", [[1.0, 2, 3]], {"N": 3}, [6.0]),
    ("Sum", [MATRIX, 1], {"keep_dims": True}, [[[3.0], [7.0]]]),
    ("ArgMax", [[1, 5, 2], 0], {}, [np.int64(1)]),
    ("Cumprod", [[2, 3, 4], 0], {"exclusive": True}, [[1, 2, 6]]),
    ("TopKV2", [[1, 5, 2], 2], {}, [[5, 2], [1, 2]]),
    ("Cast", [1.5], {"DstT": "bool"}, [np.True_]),
    ("MatMul", [MATRIX, MATRIX], {"transpose_a": True}, [[[10.0, 14.0], [14.0, 20.0]]]),
    ("ConcatV2", [[[1], [2, 3]], 0], {}, [[1, 2, 3]]),
    ("ConcatOffset", [-1, [[2, 3], [2, 4], [2, 1]]], {}, [[0, 0], [0, 3], [0, 7]]),
    ("Split", [0, [1, 2, 3, 4]], {"num_split": 2}, [[1, 2], [3, 4]]),
    ("Unpack", [[1, 2]], {"num": 2}, [1, 2]),
    ("DynamicStitch", [[[1], [0]], [[5.0], [6.0]]], {}, [[6.0, 5.0]]),
    ("ScatterNd", [[[1, 0], [1, 0]], [2, 3], [2, 2]], {}, [[[0, 0], [5, 0]]]),
    ("Unique", [[7, 2, 7, 5]], {}, [[7, 2, 5], [0, 1, 0, 2]]),
    ("PadV2", [[1], [[1, 2]], 9], {}, [[9, 1, 9, 9]]),
    ("SelectV2", [[True, False], MATRIX, 0], {}, [[[1.0, 0.0], [3.0, 0.0]]]),
    ("Select", [[True, False], MATRIX, 0], {}, [[[1.0, 2.0], [0.0, 0.0]]]),
    ("BroadcastGradientArgs", [[1, 3], [2, 1, 1]], {}, [[0, 1], [1, 2]]),
    ("BroadcastGradientArgs", [[1, 3], [1, 3]], {}, [[], []]),
    ("TanhGrad", [0.5, 2.0], {}, [1.5]),
    ("ReluGrad", [[5.0, 5.0], [0.0, 1.0]], {}, [[0.0, 5.0]]),
    ("BiasAddGrad", [GRID], {"data_format": "NCHW"}, [GRID.sum((0, 2))]),
    (
        "StridedSlice",
        [GRID, [1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, -2]],
        {"shrink_axis_mask": 1, "new_axis_mask": 2, "ellipsis_mask": 4, "begin_mask": 8},
        [GRID[1, None, ..., :0:-2]],
    ),
    ("StridedSliceGrad", [[4], [1], [4], [2], [5.0, 6.0]], {}, [[0.0, 5.0, 0.0, 6.0]]),
    (
        "Conv2DBackpropInput",
        [[1, 1, 3, 1], np.ones((1, 2, 1, 1), "f"), np.ones((1, 1, 2, 1), "f")],
        {"strides": [1, 1, 1, 1], "padding": "VALID", "dilations": [1, 1, 1, 1]},
        [[[[[1.0], [2.0], [1.0]]]]],
    ),
]


@pytest.mark.parametrize(("op_type", "inputs", "attrs", "expected"), CASES)
def test_result(op_type, inputs, attrs, expected):
    assert_same(run(build(op_type, inputs, attrs)), expected)


def test_bias_gradient_at_any_rank():
    check_op(lambda g: build("BiasAddGrad", [g], {}), GRID, expected=[GRID.sum((0, 1))])


@pytest.mark.parametrize("prefix", ["", "Resource"])
def test_update_writes_its_variable(prefix, sess):
    weight = ts.variable(1.0)
    step = build(f"{prefix}ApplyGradientDescent", [weight, 0.5, 4], {"use_locking": False})
    sess.run(weight.initializer)
    assert sess.run(step) == [None if prefix else -1]
    assert sess.run(weight) == -1


def test_zero_seeds_mean_unseeded():
    def draws(**seeds):
        (noise,) = build("RandomUniform", [[8]], {"dtype": "float32", **seeds})
        return run(noise).tolist(), run(noise).tolist()

    assert draws(seed=0, seed2=0)[0] != draws(seed=0, seed2=0)[0]
    first, second = draws(seed=0, seed2=3)
    assert first == second


def test_every_type_in_the_table_can_be_built():
    wiring = {"Switch", "Merge"}  # Only a whole GraphDef gives these a meaning.
    assert {name for name in TYPES if not is_supported(name)} == wiring
    assert {found.op for found in BY_OP.values()} <= OPS.keys()


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "error", "cause"),
    [
        ("Frobnicate", [], {}, ts.NotImplementedError, "Frobnicate"),
        ("Abs", [1, 2], {}, ts.ValueError, r"takes the inputs \(tensor\), but got 2"),
        ("Abs", [None], {}, ts.ValueError, "None"),
        ("AddN", [1], {}, ts.ValueError, "must be a list"),
        ("Cast", [1], {}, ts.ValueError, "needs the attr 'DstT'"),
        ("MatMul", [MATRIX] * 2, {"adj_x": True}, ts.NotImplementedError, "adj_x"),
        ("GatherV2", [MATRIX, [0], 0], {"batch_dims": 1}, ts.NotImplementedError, "batch_dims"),
    ],
)
def test_refusal(op_type, inputs, attrs, error, cause):
    with pytest.raises(error, match=cause):
        build(op_type, inputs, attrs)
