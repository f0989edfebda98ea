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
    ("Mod", [[-1e-10, 1.0], [1.0, -np.inf]], {}, [[-1e-10, 1.0]]),
    ("SqrtGrad", [[0.0, 2.0], [0.0, 1.0]], {}, [[0.0, 0.25]]),
    ("Round", [[3]], {}, [[3]]),
    ("Equal", [[1, 2], [1, 2, 3]], {"incompatible_shape_error": False}, [np.False_]),
    ("TopKV2", [[1, 5], 1], {"index_type": "int64"}, [[5], np.int64([1])]),
    ("BatchMatMulV3", [np.int8([[100]]), np.uint8([[200]])], {"Tout": "int32"}, [[[20000]]]),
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


def test_tiny_results_keep_their_digits():
    x = ts.placeholder("float32")
    tiny = build("Erfc", [x], {}) + build("Mod", [x * -2.5e-11, 1.0], {})
    np.testing.assert_allclose(run(tiny, feed_dict={x: 4}), [1.5417258e-8, -1e-10], 1e-5)


def test_a_truncating_cast_rounds_toward_zero_and_passes_gradients():
    x = ts.constant([3.9999, -1.0077, np.inf, np.nan])
    (y,) = build("Cast", [x], {"DstT": "bfloat16", "Truncate": True})
    values, slopes = run([ts.cast(y, "float32"), *ts.gradients(y, [x])])
    np.testing.assert_array_equal(values, [3.984375, -1, np.inf, np.nan])
    np.testing.assert_array_equal(slopes, [1, 1, 1, 1])


@pytest.mark.parametrize("cell", [[0, 3], [1, -1], [-1, 0], [2, 0]])
def test_scatter_nd_checks_each_coordinate(cell):
    indices = ts.placeholder("int32", [1, 2])
    with pytest.raises(ts.InvalidArgumentError, match=r"is not in \[0, 2\)"):
        run(build("ScatterNd", [indices, [5.0], [2, 2]], {}), feed_dict={indices: [cell]})


def test_a_limit_of_zero_is_a_limit():
    with pytest.raises(ts.InvalidArgumentError, match="from 5 to 0"):
        run(build("Range", [5, 0, 1], {}))


def test_a_convolution_may_be_dilated_and_have_its_channels_first():
    attrs = {"strides": [1, 1, 1, 1], "padding": "VALID", "dilations": [1, 1, 2, 1]}
    x = np.float32([[[[1, 10], [2, 20], [3, 30]]]])
    assert_same(run(build("Conv2D", [x, np.ones((1, 2, 1, 2), "f")], attrs)), [[[[[4.0, 40.0]]]]])
    attrs |= {"dilations": [1, 1, 1, 2], "data_format": "NCHW"}
    planes = x.transpose(0, 3, 1, 2)
    assert_same(run(build("Conv2D", [planes, np.ones((1, 2, 2, 1), "f")], attrs)), [[[[[44.0]]]]])


def test_gradients_of_a_grouped_convolution_are_those_of_its_groups():
    rng, attrs = np.random.default_rng(0), {"strides": [1, 1, 1, 1], "padding": "VALID"}
    shapes = (2, 3, 3, 4), (2, 2, 2, 6), (2, 2, 2, 6)
    x, w, g = (ts.constant(rng.normal(size=shape).astype("f")) for shape in shapes)
    groups = [ts.nn.conv2d(*pair, **attrs) for pair in zip(ts.split(x, 2, 3), ts.split(w, 2, 3))]
    expected = [y := ts.concat(groups, 3), *ts.gradients(y * g, [x, w])]
    grouped = [
        *build("Conv2D", [x, w], attrs),
        *build("Conv2DBackpropInput", [ts.shape(x), w, g], attrs),
        *build("Conv2DBackpropFilter", [x, ts.shape(w), g], attrs),
    ]
    assert_same(*run([grouped, expected]), 1e-4)


def test_bias_gradient_at_any_rank():
    check_op(lambda g: build("BiasAddGrad", [g], {}), GRID, expected=[GRID.sum((0, 1))])


@pytest.mark.parametrize("prefix", ["", "Resource"])
def test_update_writes_its_variable(prefix, sess):
    weight = ts.variable(1.0)
    step = build(f"{prefix}ApplyGradientDescent", [weight, 0.5, 4], {"use_locking": False})
    sess.run(weight.initializer)
    assert sess.run(step) == [None if prefix else -1]
    assert sess.run(weight) == -1


@pytest.mark.parametrize(
    "bounds",
    [
        np.int32([-(2**31), 2**31 - 1]),
        np.int64([2**60, 2**60 + 4]),
        np.int64([-(2**63), 2**63 - 1]),
    ],
)
def test_whole_draws_fill_a_wide_or_distant_range(bounds):
    (draws,) = run(build("RandomUniformInt", [[400], *bounds], {"seed": 1}))
    low, high = bounds.tolist()
    quarters = np.bincount([4 * (draw - low) // (high - low) for draw in draws.tolist()])
    np.testing.assert_allclose(quarters, [100] * 4, atol=35)


def test_whole_draws_need_a_range():
    with pytest.raises(ts.InvalidArgumentError, match="minval must be below maxval"):
        run(build("RandomUniformInt", [[2], 3, 3], {}))


def test_zero_seeds_mean_unseeded():
    def draws(**seeds):
        (noise,) = build("RandomUniform", [[8]], {"dtype": "float32", **seeds})
        return run(noise).tolist(), run(noise).tolist()

    assert draws(seed=0, seed2=0)[0] != draws(seed=0, seed2=0)[0]
    first, second = draws(seed=0, seed2=3)
    assert first == second


def test_every_type_in_the_table_can_be_built():
    wiring = {"Switch", "Merge"}  # Only a whole GraphDef gives these a meaning.
    assert {name for name in TYPES if not is_supported(name)} == wiring | {"PyFunc"}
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
