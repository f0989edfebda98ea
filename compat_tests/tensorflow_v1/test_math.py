"""Element-wise functions, reductions and counts."""

from operator import attrgetter

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Unnamed, numbers, on_both, raised

X, Y = numbers(2, 3), numbers(3, seed=1)
WHOLE, DIVISORS = np.int32([[7, -7, 0], [8, 1, -9]]), np.int32([2, 2, -4])
ODD = np.float32([0.5, 1.5, -2.5, 0, np.inf, np.nan])

OF_ANY_FLOAT = """abs asinh atan cos cosh erf erfc exp expm1 log_sigmoid negative reciprocal sigmoid
sign sin sinh square tan tanh"""
OF_FRACTIONS = "acos asin atanh digamma lgamma log log1p rsqrt sqrt"
STEPS = "ceil floor is_finite is_inf is_nan rint round"
ARITHMETIC = "add subtract multiply divide truediv floormod mod maximum minimum squared_difference"
DIVISIONS = "floordiv floor_div div truncatediv truncatemod"
COMPARISONS = "equal not_equal less less_equal greater greater_equal"
REDUCTIONS = "reduce_sum reduce_prod reduce_mean reduce_max reduce_min reduce_logsumexp"


def each(tf, names, *arguments, **options):
    return {name: attrgetter(name)(tf)(*arguments, **options) for name in names.split()}


def with_slopes(tf, results, *xs):
    return results, Unnamed({name: tf.gradients(y, xs) for name, y in results.items()})


@on_both
def test_functions_of_one(tf):
    x, fractions = tf.constant(X), tf.constant([0.1, 0.5, 0.9])
    return (
        with_slopes(tf, each(tf, OF_ANY_FLOAT, x), x),
        with_slopes(tf, each(tf, OF_FRACTIONS, fractions), fractions),
        each(tf, STEPS, ODD),
        each(tf, "abs negative sign square", WHOLE),
        Unnamed(tf.round(WHOLE)),
        tf.acosh([1.0, 3.0], name="given"),
    )


@on_both
def test_functions_of_two(tf):
    x, y = tf.constant(X), tf.constant(Y)
    return (
        with_slopes(tf, each(tf, f"{ARITHMETIC} atan2 div realdiv div_no_nan", x, y), x, y),
        each(tf, DIVISIONS, 5 * x, y),
        each(tf, f"{ARITHMETIC} {DIVISIONS} {COMPARISONS}", WHOLE, DIVISORS),
        each(tf, "logical_and logical_or logical_xor", WHOLE > 0, DIVISORS > 0),
        each(tf, "div_no_nan math.divide_no_nan math.multiply_no_nan", ODD, 0.0),
        [tf.logical_not(WHOLE > 0, "no"), tf.pow(x, 2), tf.pow(2, 3), tf.scalar_mul(2, x)],
        [tf.add_n([x, x, X]), tf.add(x, 1, name="total"), tf.multiply(np.float64(Y), x)],
        [
            tf.multiply(0.5, np.float64(Y)),
            tf.add_n(y for y in (x, x)),
            tf.add("a", "b"),
            tf.equal(["a", "b"], "b"),
        ],
    )


@on_both
def test_casts(tf):
    wide = tf.constant([-300.7, -1.5, 0.0, 2.9, 300.0])
    return (
        each(tf, "to_int32 to_int64 to_double", wide),
        [tf.to_float(WHOLE), tf.cast(wide, tf.bool), tf.cast(WHOLE > 0, "float32", name="mask")],
        [tf.dtypes.cast(wide, np.float16), tf.cast(wide, tf.float32) is wide],
        [tf.saturate_cast(wide, tf.uint8), tf.saturate_cast(WHOLE * 99, tf.int8)],
    )


@on_both
def test_reductions(tf):
    return (
        each(tf, REDUCTIONS, X),
        each(tf, REDUCTIONS, X, reduction_indices=[1], keep_dims=True),
        each(tf, "reduce_any reduce_all count_nonzero", WHOLE > 0, 0),
        each(tf, "math.reduce_std math.reduce_variance", X, -1, True),
        each(tf, "cumsum cumprod", X, 1, exclusive=True, reverse=True),
        [tf.reduce_mean(WHOLE, 1), tf.reduce_sum([tf.constant(1.0), 2.0]), tf.reduce_sum(X, [])],
        tf.count_nonzero(["", "a"], dtype=tf.float32).dtype.name,
    )


@on_both
def test_positions_of_extremes(tf):
    return (
        each(tf, "argmax argmin", X),
        each(tf, "argmax argmin arg_max arg_min", X, dimension=1, output_type=tf.int32),
        [tf.arg_max(WHOLE, 0), tf.argmax(WHOLE > 7, -1), tf.argmin(X, tf.constant(1, tf.int64))],
    )


@on_both
def test_segments_and_counts(tf):
    rows, ids = tf.constant(numbers(4, 2)), tf.placeholder_with_default([0, 0, 2, 2], [4])
    results = each(tf, "segment_sum segment_mean", rows, ids)
    results |= each(tf, "unsorted_segment_sum unsorted_segment_mean", rows, [3, 0, 3, -1], 4)
    counts = [
        tf.segment_mean([1, 2, -3, -4], ids),
        tf.bincount(ids),
        tf.bincount(ids, [0.5, 1.0, 2.0, 4.0]),
        tf.bincount(ids, maxlength=2, dtype=tf.int64),
        tf.confusion_matrix(ids, [1, 0, 2, 2]),
        tf.confusion_matrix([0, 1], [1, 1], 3, tf.float32, weights=[0.5, 2.0]),
    ]
    return with_slopes(tf, results, rows), Unnamed(counts), tf.invert_permutation([2, 0, 1])


@on_both
def test_norms_and_clipping(tf):
    x, y = tf.constant(X), tf.constant(Y)
    clipped, length = tf.clip_by_global_norm((x, None, y), 1.5)
    results = {
        "norm": tf.norm(x),
        "value": tf.clip_by_value(x, -0.2, 0.2),
        "length": tf.clip_by_norm(x, 0.5, [1]),
        "global": tf.global_norm([x, None, y]),
    }
    rest = tf.norm(x, 1, 0, keep_dims=True), tf.clip_by_global_norm([x], 1.0, use_norm=length)
    return with_slopes(tf, results, x), length, Unnamed([clipped, rest])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda tf: tf.add(tf.constant(1), tf.constant(1.0)),
        lambda tf: tf.multiply(tf.constant(1), 0.5),
        lambda tf: tf.constant(1) * 0.5,
        lambda tf: tf.sqrt(tf.constant(4)),
        lambda tf: tf.add(X, X.T),
        lambda tf: tf.add_n([X, Y]),
        lambda tf: tf.add_n([]),
        lambda tf: tf.scalar_mul(Y, tf.constant(X)),
        lambda tf: tf.reduce_sum(X, 2),
        lambda tf: tf.reduce_sum(X, axis=0, reduction_indices=0),
        lambda tf: tf.argmax(X, 2),
        lambda tf: tf.math.reduce_std(WHOLE),
        lambda tf: tf.cast(X, "floaty"),
        lambda tf: tf.Session().run(tf.div(1, 0)),
        lambda tf: tf.Session().run(tf.bincount([1, -1])),
    ],
)
@on_both
def test_mistakes(tf, mistake):
    return raised(tf, mistake, tf)
