# ruff: noqa: E731  (Loop bodies read best as lambdas.)
import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_gradient, check_op, run
from tests.formats.gem_files import reloaded

ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)


def squares(rows, dynamic=False):
    """Each row squared, by way of two arrays and a loop."""
    count = ts.shape(rows)[0]
    given = ts.TensorArray(rows.dtype, count).unstack(rows)
    start = ts.TensorArray(rows.dtype, 0 if dynamic else count, dynamic_size=dynamic)
    step = lambda i, array: (i + 1, array.write(i, given.read(i) ** 2))
    return ts.while_loop(lambda i, _: i < count, step, (0, start))[1].stack()


def countdown(n):
    start = ts.TensorArray("int32", dynamic_size=True)
    step = lambda n, array: (n - 1, array.write(array.size(), n))
    return ts.while_loop(lambda n, _: n > 0, step, (n, start))[1].stack()


def compilations(fetch, feed):
    with ts.session() as sess:
        sess.run(fetch, feed)
        return sess.compilation_report().programs


def test_reads_what_was_written_and_zeros_elsewhere():
    def use(row, at):
        array = ts.TensorArray("float32", 3).write(at, row)
        return [array.stack(), array.read(at), array.gather([2, 1]), array.concat()]

    expected = [[[0, 0], [1, 2], [0, 0]], [1, 2], [[0, 0], [1, 2]], [0, 0, 1, 2, 0, 0]]
    check_op(use, [1.0, 2.0], 1, expected=expected)


def test_a_write_leaves_the_old_array_as_it_was():
    old = ts.TensorArray("int32", 1).write(0, 1)
    assert run([old.write(0, 2).read(0), old.read(0)]) == [2, 1]


def test_grows_outside_a_loop():
    def use(at):
        array = ts.TensorArray("int32", 1, dynamic_size=True).scatter(at, [7, 8])
        return [array.stack(), array.size()]

    check_op(use, [3, 1], expected=[[0, 8, 0, 7], 4])


def test_strings():
    words = lambda word: ts.TensorArray("string", 0, dynamic_size=True).write(1, word).stack()
    check_op(words, "a", expected=["", "a"])


@pytest.mark.parametrize("dynamic", [False, True])
class TestInALoop:
    def test_values(self, dynamic):
        check_op(lambda rows: squares(rows, dynamic), ROWS, expected=ROWS**2)

    def test_no_passes(self, dynamic):
        rows = ts.placeholder("float32", [None, 2])
        assert_same(run(squares(rows, dynamic), feed_dict={rows: ROWS[:0]}), ROWS[:0])

    def test_gradient(self, dynamic):
        check_gradient(lambda rows: squares(rows, dynamic), ROWS)

    def test_is_one_program_with_one_loop(self, dynamic):
        rows = ts.placeholder("float32", [None, None])
        result = squares(rows, dynamic)
        assert compilations([result, ts.gradients(result, rows)], {rows: ROWS}) == 1
        program = str(jax.make_jaxpr(ts.to_jax(result, [rows])[0])({}, np.ones((50, 2), "f")))
        assert program.count("scatter[") + program.count("dynamic_update_slice") == 1

    def test_eagerly(self, dynamic):
        ts.enable_eager_execution()
        assert_same(np.asarray(squares(ts.constant(ROWS), dynamic)), ROWS**2)
        assert_same(np.asarray(ts.function(squares)(ts.constant(ROWS), dynamic)), ROWS**2)

    def test_in_a_file(self, dynamic):
        rows = ts.placeholder("float32", [None, None], name="rows")
        ts.identity(squares(rows, dynamic), name="squares")
        graph = reloaded(rows.graph)
        assert_same(run(graph["squares"], feed_dict={graph["rows"]: ROWS}), ROWS**2)


@pytest.mark.parametrize(("count", "programs"), [(0, 2), (5, 2), (300, 3)])
def test_a_loop_that_the_values_end_is_rehearsed_until_its_buffer_fits(count, programs):
    n = ts.placeholder("int32", [])
    with ts.session() as sess:
        assert_same(sess.run(countdown(n), {n: count}), np.arange(count, 0, -1, np.int32))
        assert sess.compilation_report().programs <= programs


def test_a_branch_that_does_not_write_stays_in_the_compiled_loop():
    rows = ts.placeholder("float32", [3, None])

    def step(i, array):
        return i + 1, ts.cond(rows[i, 0] > 0, lambda: array.write(i, rows[i]), lambda: array)

    result = ts.while_loop(lambda i, _: i < 3, step, (0, ts.TensorArray("float32", 3)))[1].stack()
    assert_same(run(result, feed_dict={rows: ROWS}), [[0, 0], [2, 3], [4, 5]])
    assert compilations(result, {rows: ROWS[:, :1]}) == 1


def test_nested_loops_grow_one_array():
    def inner(i, array):
        step = lambda j, array: (j + 1, array.write(array.size(), 10 * i + j))
        return i + 1, ts.while_loop(lambda j, _: j < 2, step, (0, array))[1]

    _, array = ts.while_loop(lambda i, _: i < 2, inner, (0, ts.TensorArray("int32", 0, True)))
    assert_same(run(array.stack()), [0, 1, 10, 11])


def test_elements_of_different_shapes():
    def use(short, long):
        array = ts.TensorArray("float32", 2, infer_shape=False).write(0, short).write(1, long)
        return [array.read(0), array.concat()]

    check_op(use, ROWS[:1], ROWS[1:], expected=[ROWS[:1], ROWS])
    check_gradient(
        lambda *rows: use(*(ts.cast(x, "float32") for x in rows)),
        ROWS[:1],
        ROWS[1:],
        step=1e-2,
        tolerance=1e-3,
    )


def test_refuses():
    pair = lambda: ts.TensorArray("float32", 2).write(0, [1.0, 2.0])
    invalid = ts.InvalidArgumentError
    check_error(lambda at: pair().read(at), 2, match="cannot read 2 of 2", error=invalid)
    check_error(lambda at: pair().write(at, [0, 0]).stack(), -1, match="index -1", error=invalid)
    check_error(lambda row: pair().write(1, row).stack(), [1.0], match="shape")
    check_error(lambda row: pair().write(1, row), [1, 2], match="cannot hold")
    with pytest.raises(invalid, match="nothing has been written"):
        run(ts.TensorArray("float32", 2).stack())
    with pytest.raises(ts.ValueError, match="or a write to it"):
        ts.while_loop(lambda _: True, lambda _: pair(), [pair()])
