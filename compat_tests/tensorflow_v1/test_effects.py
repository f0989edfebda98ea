import sys

import numpy as np
import pytest

from compat_tests.tensorflow_v1.test_control import ROWS, run
from compat_tests.tensorflow_v1.twins import Static, on_both, raised


@on_both
def test_py_func(tf):
    x = tf.constant(ROWS)
    one = tf.py_func(np.sinh, [x], tf.float32)
    several = tf.py_func(lambda a, n: (a[:n], int(n)), [x, 2], [tf.float32, tf.int64], name="cut")
    shaped = tf.numpy_function(np.negative, [x], tf.float32)
    shaped.set_shape([4, 3])
    single = tf.py_func(lambda: 0.5, [], [tf.float64])
    return one, several, single, tf.matmul(shaped, x, transpose_b=True), tf.gradients(one, x)


@on_both
def test_what_py_func_is_given(tf):
    seen = []

    def note(*values):
        seen.extend(values)
        return "é"

    return run(tf, tf.py_func(note, [1, [2.0], "a", ["b", "c"]], tf.string)), seen


@on_both
def test_py_func_is_called_once_in_each_run(tf):
    calls, w = [], tf.Variable(2.0)

    def count(name):
        calls.append(name)
        return np.float32(len(calls))

    first = tf.py_func(lambda: count("first"), [], tf.float32)
    with tf.control_dependencies([first]):
        second = tf.py_func(count, ["second"], tf.float32)
    idle = tf.py_func(lambda: calls.append("idle"), [], [])
    slope = tf.gradients(w * second * first, w)
    with tf.Session() as sess:
        sess.run(w.initializer)
        return [sess.run([slope, second]) for _ in range(5)], sess.run(idle), calls


@on_both
def test_py_func_in_branches_and_loops(tf):
    calls, pred = [], tf.placeholder(tf.bool, [])

    def noted(x):
        return tf.py_func(lambda value: calls.append(value) or value * 2, [x], tf.int32)

    chosen = tf.cond(pred, lambda: noted(1), lambda: noted(-1))
    looped = tf.while_loop(lambda n: n < 9, noted, [1], [tf.TensorShape(None)])
    mapped = tf.map_fn(noted, tf.range(3), parallel_iterations=1)
    with tf.Session() as sess:
        fetches = (chosen, looped, mapped)
        return [sess.run(f, {pred: choice}) for choice in (True, False) for f in fetches], calls


@pytest.mark.parametrize(
    "error", [ValueError, TypeError, StopIteration, NotImplementedError, MemoryError, KeyError]
)
@on_both
def test_py_func_raises(tf, error):
    def fail():
        raise error("no")

    return raised(tf, run, tf, tf.py_func(fail, [], tf.float32))


@on_both
def test_py_func_must_give_what_it_declares(tf):
    wrong = [lambda: 1.0, lambda: (np.float32(1), np.float32(2)), lambda: None]
    return [raised(tf, run, tf, tf.py_func(function, [], tf.float32)) for function in wrong]


SHOWN = [np.float32(1 / 3), np.arange(8), np.arange(4.0).reshape(2, 2) / 8, [True], ["a", "b"], []]


@on_both
def test_Print(tf, capfd):
    x, data = tf.constant(1.0), [*map(tf.constant, SHOWN), tf.zeros([2, 2, 2])]
    printing = [tf.Print(x, data, "so: "), tf.Print(x, data, summarize=6, first_n=1)]
    with tf.Session() as sess:
        sess.run(x)
        capfd.readouterr()
        values = [sess.run(item) for item in printing * 2]
    return Static(printing), values, capfd.readouterr().err, run(tf, tf.gradients(printing, x))


@on_both
def test_print(tf, capfd):
    cube = tf.reshape(tf.range(28), [2, 7, 2])
    printing = [
        tf.print("values:", *map(tf.constant, SHOWN), tf.constant("text"), 3),
        tf.print({"cube": cube, "more": [tf.constant(1), "two"]}, summarize=2),
        tf.print(tf.constant("a line")),
        tf.print(tf.range(9), "all", summarize=-1, sep="|", end="!", output_stream=sys.stdout),
    ]
    with tf.Session() as sess:
        sess.run(cube)
        capfd.readouterr()
        return [sess.run(item) for item in printing], tuple(capfd.readouterr())


@on_both
def test_Assert(tf):
    x = tf.placeholder(tf.float32, [])
    with tf.control_dependencies([tf.Assert(x > 0, ["x is not positive", x])]):
        root = tf.sqrt(x)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"failed: \[x is not positive\].*-4"):
        run(tf, root, {x: -4})
    return run(tf, root, {x: 4}), run(tf, tf.debugging.Assert(True, [1]))


def outcomes(tf, check):
    """For three values that are fed, and for the same as constants."""

    def tried(action):
        try:
            action()
        except tf.errors.InvalidArgumentError:
            return False
        return True

    x = tf.placeholder(tf.float32, [2])
    checking = check(x)
    values = [[-1.0, -1.0], [0.0, 0.0], [0.0, 1.0], [1.0, 1.0]]
    with tf.Session() as sess:
        fed = [tried(lambda value=value: sess.run(checking, {x: value})) for value in values]
    return fed, [tried(lambda value=value: check(tf.constant(value))) for value in values]


@on_both
def test_comparing_assertions(tf):
    checks = [
        tf.assert_equal,
        tf.assert_none_equal,
        tf.assert_less,
        tf.assert_less_equal,
        tf.assert_greater,
        tf.debugging.assert_greater_equal,
        tf.assert_near,
    ]
    return [outcomes(tf, lambda x, check=check: check(x, 0.0, message="no")) for check in checks]


@on_both
def test_assertions_of_sign(tf):
    checks = tf.assert_negative, tf.assert_non_negative, tf.assert_positive, tf.assert_non_positive
    return [outcomes(tf, check) for check in checks]


@on_both
def test_assertions_of_rank_and_dtype(tf):
    x, unknown = tf.zeros([2]), tf.placeholder(tf.float32)
    fine = [tf.assert_rank(x, 1), tf.assert_type(x, tf.float32), tf.assert_integer(tf.range(2))]
    return [
        run(tf, fine),
        raised(tf, tf.assert_rank, x, 2),
        raised(tf, run, tf, tf.assert_rank_at_least(unknown, 1), {unknown: 0}),
        raised(tf, tf.assert_type, x, tf.int32),
        raised(tf, tf.assert_integer, x),
    ]


@on_both
def test_check_numerics(tf):
    x = tf.placeholder(tf.float32, [])
    checked = [
        tf.check_numerics(x, "x"),
        tf.verify_tensor_all_finite(x, "x"),
        tf.debugging.assert_all_finite(x=x, message="x"),
    ]
    kinds = [tf.debugging.is_nan(x), tf.debugging.is_inf(x), tf.debugging.is_finite(x)]
    failures = [raised(tf, run, tf, item, {x: np.inf}) for item in checked]
    return Static(checked), run(tf, [checked, kinds], {x: 1}), failures


@on_both
def test_add_check_numerics_ops_checks_only_when_fetched(tf):
    x, w = tf.placeholder(tf.float32, []), tf.Variable(1.0)
    y = tf.minimum(tf.exp(x * w), 5)
    check = tf.add_check_numerics_ops()
    return run(tf, [y, check], {x: 1}), run(tf, y, {x: 99}), raised(tf, run, tf, check, {x: 99})
