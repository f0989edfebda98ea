import numpy as np

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, run

INVALID = ts.InvalidArgumentError


def test_print_writes_a_line_in_each_run(sess, capsys):
    x = ts.placeholder("int32")
    printed = ts.print(x * 2, x, message="k")
    assert [sess.run(printed, {x: value}).tolist() for value in ([1, 2], [3, 4])] == [
        [2, 4],
        [6, 8],
    ]
    assert capsys.readouterr().out == "k [1, 2]\nk [3, 4]\n"


def test_print_takes_several_values_and_keeps_to_one_line(capsys):
    run(ts.print(0, ["is", ts.eye(2), ts.constant(["a"])]), ts.constant(1.5).print("x"))
    assert capsys.readouterr().out == "is [[1.0, 0.0], [0.0, 1.0]] ['a']\nx 1.5\n"


def test_print_acts_once_under_a_gradient_and_never_in_a_branch_not_taken(capsys):
    x = ts.placeholder("float32", [])
    y = ts.cond(x > 0, ts.square(x).print("taken"), x.print("not taken"))
    assert run(y, ts.gradients(y, [x])[0], feed_dict={x: 3}) == [9, 6]
    assert capsys.readouterr().out == "taken 9.0\n"


def test_a_breakpoint_gets_two_inputs_and_the_result(sess):
    x, calls = ts.placeholder("float32"), []
    total = x + 2
    root = ts.sqrt(total)
    sess.run(root, {x: 0})
    for tensor in (total, root):
        assert tensor.breakpoint(lambda t, *values: calls.append((t.name, *values))) is tensor
    sess.run(root, {x: 7})
    assert calls == [("add", 7, 2, 9), ("sqrt", 9, None, 3)]


def test_a_breakpoint_sees_every_training_step(sess):
    w, losses = ts.variable(1.0), []
    loss = ts.square(w).breakpoint(lambda tensor, a, b, result: losses.append(result))
    step = ts.train.GradientDescentOptimizer(0.25).minimize(loss)
    sess.run(w.initializer)
    for _ in range(3):
        sess.run(step)
    assert losses == [1, 0.25, 0.0625]


def test_a_breakpoint_needs_a_function():
    check_error(lambda x: x.breakpoint("stop"), 1, match="takes a function", error=ts.TypeError)


def test_check_numerics():
    def checked(x):
        return ts.check_numerics(x, "weights")

    check_op(checked, [1.0], expected=np.float32([1]))
    check_gradient(checked, [1.0])
    check_error(checked, [[0, np.nan]], match=r"weights: .* nan at \[0, 1\]", error=INVALID)
    check_error(checked, np.float16(-np.inf), match="-inf", error=INVALID)
    check_error(checked, 1, match="floating-point")


def test_assert_equal():
    assert run(ts.assert_equal([1, 1], 1), ts.assert_equal("a", b"a")) == [None, None]
    check_error(ts.assert_equal, [1, 2], [1, 3], match="failed: 2 is not 3", error=INVALID)
    check_error(ts.assert_equal, "a", "b", match="a is not b", error=INVALID)
    check_error(ts.assert_equal, [1, 2], [1, 2, 3], match="cannot be broadcast", error=INVALID)


def test_assert_equal_quotes_the_message_and_the_data():
    def asserted(x):
        return ts.assert_equal(x, 0, data=["batch", x], summarize=2, message="not blank")

    check_error(
        asserted, [0, 5, 6], match=r"not blank: 5 is not 0; batch \[0, 5, \.\.\.\]", error=INVALID
    )


def test_an_assertion_guards_what_depends_on_it():
    def guarded(x):
        with ts.control_dependencies([ts.assert_equal(x, 1)]):
            return x + 1

    check_op(guarded, 1, expected=2)
    check_error(guarded, 2, match="2 is not 1", error=INVALID)
