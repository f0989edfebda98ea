import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_op, run, slope

DRAWS = [ts.random_uniform, ts.random_normal, ts.truncated_normal]


def test_distributions():
    ts.set_random_seed(0)
    uniform, normal, truncated = run(
        ts.random_uniform([9000], minval=-1, maxval=3),
        ts.random_normal([9000], mean=2, stddev=3),
        ts.truncated_normal([9000], mean=2, stddev=3, pre_gen_table_size=10),
    )
    assert (uniform.min(), uniform.mean(), uniform.max()) == pytest.approx((-1, 1, 3), abs=0.05)
    assert (normal.mean(), normal.std()) == pytest.approx((2, 3), abs=0.1)
    assert (truncated.min(), truncated.std(), truncated.max()) == pytest.approx(
        (-4, 3 * 0.8796, 8), abs=0.1
    )


@pytest.mark.parametrize("draw", DRAWS)
def test_dtypes_and_fed_shapes(draw):
    shape = ts.placeholder("int32", [2])
    half, double, scalar = run(
        draw(shape, dtype="float16"),
        draw([0], dtype="float64"),
        draw([]),
        feed_dict={shape: [2, 3]},
    )
    assert (half.dtype, half.shape, double.dtype, double.shape) == (
        np.float16,
        (2, 3),
        np.float64,
        (0,),
    )
    assert isinstance(scalar, np.float32)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("int32", -2, 3),
        ("uint8", 0, 256),
        ("int8", -128, 127),
        ("int32", 2**31 - 2, 2**31),
        ("int64", 2**60, 2**60 + 3),
    ],
)
def test_integer_draws_reach_both_ends(dtype, low, high):
    values = run(ts.random_uniform([4000], dtype=dtype, minval=low, maxval=high, seed=0))
    assert (values.dtype, values.min(), values.max()) == (dtype, low, high - 1)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("int8", -128, 127),
        ("int32", -(2**31), 2**31 - 1),
        ("int64", -(2**63), 2**63 - 1),
        ("int64", 2**60, 2**60 + 4),
        ("uint64", 2**64 - 5, 2**64 - 1),
    ],
)
def test_whole_bounds_in_tensors_may_be_far_apart_or_huge(dtype, low, high):
    bounds = {"minval": ts.constant(low, dtype), "maxval": ts.constant(high, dtype)}
    values = run(ts.random_uniform([2000], dtype=dtype, seed=0, **bounds)).tolist()
    quarters = np.bincount([(value - low) * 4 // (high - low) for value in values])
    np.testing.assert_allclose(quarters, [500] * 4, atol=80)


def test_parameters_may_be_tensors_or_arrays():
    high = ts.placeholder("int32")
    whole = ts.random_uniform([200], dtype="int32", minval=-1, maxval=high, seed=0)
    assert set(run(whole, feed_dict={high: 2})) == {-1, 0, 1}
    assert_same(run(ts.random_normal([2], "float64", [0.1, 5], 0)), np.float64([0.1, 5]), 1e-12)
    check_op(slope(lambda mean: ts.random_normal([3], mean=mean)), 1.0, expected=np.float32(3))


def test_an_op_has_one_value_in_a_run_whatever_else_is_fetched():
    ts.set_random_seed(3)
    x, y = ts.random_uniform([4]), ts.random_uniform([4])
    other, value, difference = run(y, x, x - x)
    assert_same([value, difference], [run(x), np.zeros(4, np.float32)])
    assert other.tolist() != value.tolist()


def test_errors():
    check_error(lambda: ts.random_normal([1], "int32"), match="floating-point")
    check_error(
        lambda: ts.random_uniform([1], dtype="int32", minval=2, maxval=2), match="cannot draw"
    )
    check_error(lambda: ts.random_uniform([1], dtype="uint8", maxval=300), match="cannot draw")


def test_multinomial():
    logits = np.float32([[0, np.log(3), -np.inf], [-np.inf, -np.inf, 1000]])
    draws = run(ts.multinomial(logits, 4000, seed=1))
    assert (draws.dtype, draws.shape) == (np.int64, (2, 4000))
    assert [set(row) for row in draws] == [{0, 1}, {2}]
    assert draws[0].mean() == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("rows", [np.arange(40).reshape(20, 2), np.array([*"abcdefghij"], object)])
def test_random_shuffle_permutes_rows_afresh(sess, rows):
    shuffled = ts.random_shuffle(rows, seed=1)
    first, second = sess.run(shuffled).tolist(), sess.run(shuffled).tolist()
    assert first != second
    assert sorted(first) == sorted(second) == rows.tolist()
