"""Known values stay on the host, and what XLA cannot express cuts a run into stages."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.session import prepare_run
from tests.checks import assert_same, run


def test_shape_arithmetic_folds_away(sess, compilations):
    x = ts.placeholder("float32")
    flat = ts.reshape(ts.sin(x), [ts.shape(x)[0] * 2, -1])
    total = ts.reduce_sum(flat, ts.range(1, ts.rank(flat)))
    assert sess.run(total, {x: np.zeros((3, 2, 2), "f")}).shape == (6,)
    assert len(compilations) == 1


def test_a_fed_size_compiles_once_per_value(sess, compilations):
    n, x = ts.placeholder("int32", []), ts.placeholder("float32", [12])
    y = ts.add_n([ts.reshape(ts.sin(x), [n, -1]) for _ in range(20)])
    shapes = [sess.run(y, {n: rows, x: np.ones(12)}).shape for rows in (2, 3, 2, 3)]
    assert shapes == [(2, 6), (3, 4)] * 2
    assert len(compilations) == 2


@pytest.mark.parametrize(
    ("pick", "expected", "stages"),
    [
        (lambda x, i: x[i], lambda x, i: x[i], 1),
        (lambda x, i: x[:, i], lambda x, i: x[:, i], 1),
        (lambda x, i: ts.gather(x, i), lambda x, i: x[i], 1),
        (lambda x, i: ts.slice(x, [i, 0], [2, -1]), lambda x, i: x[i : i + 2], 1),
        (lambda x, i: x[i : i + 2], lambda x, i: x[i : i + 2], 2),
    ],
)
def test_a_fed_offset_compiles_nothing_new(sess, compilations, pick, expected, stages):
    data, offset = np.arange(36).reshape(6, 6), ts.placeholder("int32", [])
    part = pick(ts.constant(data), offset)
    for at in range(4):
        assert_same(sess.run(part, {offset: at}), expected(data, at))
    assert len(compilations) == stages


def test_the_stages_around_a_host_op_are_compiled_once(sess, compilations):
    x = ts.placeholder("int32", [2])
    y = ts.cast(ts.cast(x * 2, "string") + "0", "int32") + 1
    assert [sess.run(y, {x: [i, 5]}).tolist() for i in range(3)] == [[1, 101], [21, 101], [41, 101]]
    assert len(compilations) == 2


def test_a_size_may_depend_on_a_variable_or_a_random_draw(sess):
    n = ts.variable(1)
    sess.run(n.initializer)
    grown = ts.zeros([n.assign_add(1)])
    assert [len(sess.run(grown)) for _ in range(3)] == [2, 3, 4]
    draw = ts.random_uniform([], dtype="int32", minval=1, maxval=4)
    for _ in range(8):
        length, counted = sess.run(draw, ts.range(draw))
        assert len(counted) == length


def test_a_failure_in_a_later_stage_undoes_the_earlier_ones(sess):
    v, text = ts.variable(0), ts.placeholder("string", [])
    sess.run(v.initializer)
    with pytest.raises(ts.InvalidArgumentError, match="cannot read 'two'"):
        sess.run(v.assign_add(1), ts.cast(text, "int32"), feed_dict={text: "two"})
    assert v.read_value() == 0


def test_a_check_fails_before_the_host_sees_garbage(sess):
    at = ts.placeholder("int32", [])
    with pytest.raises(ts.InvalidArgumentError, match=r"index 7 is not in \[0, 2\)"):
        sess.run(ts.zeros([ts.gather([2, -5], at)]), {at: 7})


def test_string_variables():
    words = ts.variable(["a", "b"])
    assert run(words.assign(words + "!")).tolist() == ["a!", "b!"]
    assert words.read_value().tolist() == ["a!", "b!"]


def test_binary_strings_keep_their_trailing_zeros(sess):
    data = ts.placeholder("string", [])
    assert sess.run(ts.stack([data, data])[1], {data: b"\xff\0\0"}) == b"\xff\0\0"


def test_a_large_constant_is_an_argument_not_part_of_the_program(sess):
    y = ts.constant(np.ones(5000, "f")) * ts.constant(2.0)
    literals = prepare_run(sess, (y,), []).program.spec.literals
    assert [value.size for value in literals.values()] == [1]
    assert sess.run(y).sum() == 10000
