# ruff: noqa: E731  (Loop bodies read best as lambdas.)
from collections import namedtuple

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._ops.control.looping import scan_rows
from tests.checks import assert_same, check_gradient, check_op, run
from tests.formats.gem_files import reloaded

ROWS = np.arange(1, 7, dtype=np.float32).reshape(3, 2) / 4


def repeat(count, step, value, **options):
    """`step(i, value)`, `count` times."""
    body = lambda i, x: (i + 1, step(i, x))
    return ts.while_loop(lambda i, _: i < count, body, (0, value), **options)[1]


def after(op, value):
    with ts.control_dependencies([op]):
        return ts.identity(value)


def printed(capsys):
    return capsys.readouterr().out.split()


class TestWhileLoop:
    @pytest.mark.parametrize("count", [0, 1, 4])
    def test_repeats(self, count):
        doubled = lambda n, x: repeat(n, lambda _, x: x * 2, x)
        check_op(doubled, count, ROWS, expected=ROWS * 2**count)

    def test_one_program_serves_any_count(self, sess, compilations):
        count = ts.placeholder("int32", [])
        total = repeat(count, lambda i, x: x + i, 0)
        assert [sess.run(total, {count: n}) for n in (3, 1000, 0)] == [3, 499500, 0]
        assert len(compilations) == 1

    def test_keeps_the_structure(self):
        Pair = namedtuple("Pair", "j k")
        result = ts.while_loop(
            lambda i, pair, named: i != 3,
            lambda i, pair, named: [i + 1, (pair.k, pair.j), {"b": named["a"], "a": 7}],
            (0, Pair(1.0, 2.0), {"b": 5, "a": 6}),
        )
        assert run(result) == (3, Pair(2.0, 1.0), {"a": 7, "b": 7})
        assert isinstance(result[1], Pair)

    def test_a_single_variable_comes_back_bare(self):
        parts = lambda i: i < 3, lambda i: i + 1, [0]
        assert run(ts.while_loop(*parts)) == 3
        assert run(ts.while_loop(*parts, return_same_structure=True)) == [3]

    def test_maximum_iterations(self):
        limited = lambda n: repeat(9, lambda _, x: x + 1, 0, maximum_iterations=n)
        check_op(limited, 4, expected=4)
        assert run(limited(0), limited(20)) == [0, 9]

    def test_nests(self):
        assert run(repeat(4, lambda i, x: repeat(i, lambda j, y: y + i * j, x), 0)) == 11

    def test_holds_a_cond(self):
        def collatz(n, steps):
            return ts.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

        check_op(lambda n: ts.while_loop(lambda n, _: n > 1, collatz, [n, 0])[1], 27, expected=111)

    def test_runs_only_in_the_chosen_branch(self, sess):
        flag, calls = ts.placeholder("bool", []), ts.variable(0)
        loop = lambda: repeat(3, lambda *_: calls.assign_add(1), 0)
        chosen = ts.cond(flag, loop, lambda: -1)
        sess.run(calls.initializer)
        assert [sess.run(chosen, {flag: value}) for value in (True, False, True)] == [3, -1, 6]

    def test_a_size_fed_from_outside_stays_compiled(self, sess, compilations):
        size, count = ts.placeholder("int32", []), ts.placeholder("int32", [])
        total = repeat(count, lambda _, x: x + ts.reduce_sum(ts.ones([size, 2])), 0.0)
        assert sess.run(total, {size: 3, count: 50}) == 300
        assert len(compilations) == 1

    @pytest.mark.parametrize(
        ("cond", "body", "error", "message"),
        [
            (lambda i, x: i, lambda i, x: (i, x), ts.ValueError, "one boolean"),
            (lambda i, x: x > 0, lambda i, x: (i, x), ts.ValueError, "one boolean"),
            (lambda i, x: i < 2, lambda i, x: i, ts.ValueError, "nested like"),
            (lambda i, x: i < 2, lambda i, x: (x[0, 0], x), ts.ValueError, "starts as int32"),
            (lambda i, x: i < 2, lambda i, x: (i, x[1:]), ts.ValueError, "shape_invariants"),
            (True, lambda i, x: (i, x), ts.TypeError, "cond must be a function"),
        ],
    )
    def test_refuses(self, cond, body, error, message):
        with pytest.raises(error, match=message):
            ts.while_loop(cond, body, [0, ROWS])

    def test_a_tensor_of_the_body_has_no_value_outside(self):
        leaked = []
        repeat(2, lambda _, x: leaked.append(x * 2) or x, 1.0)
        with pytest.raises(ts.ValueError, match="no value outside"):
            run(leaked)


class TestScan:
    @pytest.mark.parametrize("reverse", [False, True])
    @pytest.mark.parametrize("initializer", [None, np.zeros(2, np.float32)])
    def test_accumulates(self, initializer, reverse):
        order = -1 if reverse else 1
        sums = lambda x: ts.scan(ts.add, x, initializer, reverse=reverse)
        check_op(sums, ROWS, expected=ROWS[::order].cumsum(0)[::order])

    def test_nested_values(self):
        fibonacci = ts.scan(lambda a, _: (a[1], a[0] + a[1]), [0] * 4, (0, 1))
        differences = ts.scan(lambda a, x: a + x["u"] - x["v"], {"u": [5, 6], "v": [1, 1]}, 0)
        assert_same(run([*fibonacci, differences]), [[1, 1, 2, 3], [1, 2, 3, 5], [4, 9]])

    def test_an_empty_sequence(self):
        check_op(lambda x: ts.scan(ts.add, x, ts.ones([2])), ROWS[:0], expected=ROWS[:0])

    def test_needs_a_sequence(self):
        with pytest.raises(ts.ValueError, match="at least one tensor"):
            ts.scan(lambda total, _: total, (), 0)

    def test_static_shapes(self):
        x = ts.placeholder("float32", [None, 2])
        assert ts.scan(ts.add, x, ts.zeros([2])).shape == [None, 2]

    def test_sequences_have_one_length(self):
        fed = ts.placeholder("int32")
        with pytest.raises(ts.ValueError, match="one length"):
            ts.scan(lambda a, _: a, ([1, 2], [1]), 0)
        with pytest.raises(ts.ValueError, match="one length"):
            run(ts.scan(lambda a, _: a, ([1, 2], fed), 0), feed_dict={fed: [1]})


class TestGradients:
    def test_scan(self):
        cell = lambda x, w, h: ts.scan(lambda h, x: ts.tanh(h * w + x), x, h, reverse=True)
        check_gradient(cell, ROWS, [0.5, -1], [0.1, 0.2])

    def test_a_bounded_loop_that_ends_early(self):
        power = lambda x, w: repeat(3, lambda _, y: ts.sin(y * w), x, maximum_iterations=8)
        check_gradient(power, ROWS, 0.7)

    def test_passes_after_the_end_cannot_spoil_it(self):
        x = ts.constant(2.0)
        logs = ts.while_loop(lambda y: y > 0, ts.log, [x], maximum_iterations=9)
        assert_same(run(ts.gradients(logs, x)), [np.float32(1 / (2 * np.log(2)))])

    def test_a_loop_in_a_scan(self):
        def step(total, row):
            return repeat(2, lambda _, y: ts.sin(y) + row, total, maximum_iterations=3)

        check_gradient(lambda x: ts.scan(step, x), ROWS)

    def test_second_derivatives(self):
        def slope(x):
            looped = repeat(2, lambda _, y: ts.sin(y) * x, x, maximum_iterations=2)
            return ts.gradients(ts.scan(ts.mul, looped), x)

        check_gradient(slope, ROWS)

    def test_a_gradient_in_the_body(self):
        def descend(x, w):
            step = lambda _, y: y - 0.1 * ts.gradients(ts.cos(y * w), y)[0]
            return repeat(3, step, x, maximum_iterations=3)

        check_gradient(descend, ROWS, 1.5)

    def test_a_variable_that_only_the_body_reads(self):
        w = ts.variable(2.0)
        assert run(ts.gradients(repeat(3, lambda _, y: y * w, 1.0, maximum_iterations=5), w)) == [
            12
        ]

    def test_integers(self):
        x = ts.constant(3)
        assert run(ts.gradients(ts.scan(lambda y, _: y * x, [0, 0, 0], 1)[-1], x)) == [27]

    def test_a_loop_that_counts_is_one_program(self):
        rows, x = ts.placeholder("float32", [None]), ts.placeholder("float32", [])
        power = repeat(ts.shape(rows)[0], lambda i, y: y * x + rows[i], 1.0)
        with ts.session() as sess:
            assert sess.run(ts.gradients(power, x), {rows: [0, 0, 0], x: 2}) == [12]
            assert sess.compilation_report().programs == 1

    def test_a_loop_that_the_values_end(self):
        x = ts.placeholder("float32", [])
        power = ts.while_loop(lambda y: y < 100, lambda y: y * x, [1.0])
        (slope,) = ts.gradients(power, x)
        curve = ts.gradients(slope, x)[0]
        with ts.session() as sess:
            assert sess.run([slope, curve], {x: 2}) == [7 * 2**6, 42 * 2**5]
            assert sess.run([slope, curve], {x: 3}) == [5 * 3**4, 20 * 3**3]
            assert sess.compilation_report().programs == 2  # Counts below 8 share these.
            assert sess.run([slope, curve], {x: 200}) == [1, 0]

    @pytest.mark.parametrize("around", ["scan", "while_loop", "cond"])
    def test_such_a_loop_within_another_construct(self, around):
        x = ts.placeholder("float32", [])
        grown = lambda start, end: ts.while_loop(lambda y: y < end, lambda y: y * x, [start])
        power = {
            "scan": lambda: ts.scan(grown, [3.0, 20.0], 1.0)[-1],
            "while_loop": lambda: repeat(2, lambda _, y: grown(y, y * 3 + 8), 0.5) * 0.5,
            "cond": lambda: ts.cond(x > 0, lambda: grown(1.0, 20.0), lambda: x),
        }[around]()
        slope = 7 * 2**6 / 4 if around == "while_loop" else 5 * 2**4
        assert run(ts.gradients(power, x), feed_dict={x: 2}) == [slope]

    def test_counting_the_passes_repeats_no_effect(self, capsys):
        x, calls = ts.placeholder("float32", []), ts.variable(0)
        step = lambda y: after(calls.assign_add(1), ts.print(y * x, y))
        slope = ts.gradients(ts.while_loop(lambda y: y < 5, step, [1.0]), x)[0]
        assert run([slope, after(slope, calls)], feed_dict={x: 2}) == [12, 3]
        assert printed(capsys) == ["1.0", "2.0", "4.0"]

    def test_of_a_function_on_a_tape(self):
        power = ts.function(lambda x: ts.while_loop(lambda y: y < 5, lambda y: y * x, [1.0]))
        ts.enable_eager_execution()
        x = ts.constant(2.0)
        with ts.GradientTape() as tape:
            tape.watch(x)
            y = power(x)
        assert float(tape.gradient(y, x)) == 12

    def test_needs_no_bound_on_a_loop_that_it_does_not_pass(self):
        x = ts.constant(2.0)
        step = lambda y, row: y * repeat(2, lambda _, z: z * row, 1.0)
        assert run(ts.gradients(ts.scan(step, [2.0, 3.0], x)[-1], x)) == [36]

    def test_back_prop_off(self):
        x = ts.constant(2.0)
        assert run(ts.gradients(repeat(3, lambda _, y: y * x, x, back_prop=False) + x, x)) == [1]

    def test_effects_happen_once(self, sess, capsys):
        x, calls = ts.constant(2.0), ts.variable(0.0)
        y = ts.scan(lambda y, row: ts.print(y, row) * calls.assign_add(1.0), [7, 8, 9], x)[-1]
        sess.run(calls.initializer)
        assert sess.run(y, ts.gradients(y, x)) == [12, [6]]
        assert calls.read_value() == 3
        assert printed(capsys) == ["7", "8", "9"]

    def test_sees_the_same_random_draws(self):
        x = ts.constant(1.0)
        y = ts.scan(lambda y, _: y * ts.random_uniform([]), [0] * 4, x)[-1]
        assert_same(*run(y, ts.gradients(y, x)[0]))


class TestState:
    def test_each_pass_reads_what_the_last_wrote(self):
        v = ts.variable(1)
        seen = ts.scan(lambda _, row: after(v.assign(v * row), v), [2, 3, 4], 0)
        assert_same(run(seen, after(seen, v)), [np.int32([2, 6, 24]), 24])

    def test_the_condition_reads_afresh(self):
        v = ts.variable(0)
        assert (
            run(ts.while_loop(lambda _: v < 5, lambda i: after(v.assign_add(2), i + 1), [0])) == 3
        )

    def test_an_op_from_outside_runs_once(self):
        v = ts.variable(0)
        once = v.assign_add(1)
        assert run(repeat(4, lambda _, x: x + once, 0)) == 4
        assert v.read_value() == 1

    def test_waits_for_control_dependencies(self):
        v = ts.variable(1)
        before = v + 0
        with ts.control_dependencies([v.assign(10)]):
            total = repeat(2, lambda _, x: x + v, v)
        assert run(before, total) == [1, 30]

    def test_a_variable_made_in_the_body(self):
        step = lambda _, x: x * ts.get_variable("w", initializer=3.0)
        assert run(repeat(2, step, 1.0)) == 9

    def test_writes_an_uninitialised_variable(self, sess):
        v = ts.variable(0)
        assert sess.run(repeat(3, lambda i, _: v.assign(i), 0)) == v.read_value() == 2

    def test_trains(self):
        w = ts.variable(0.0)
        descent = ts.train.GradientDescentOptimizer(0.25)
        run(repeat(3, lambda i, _: after(descent.minimize(ts.square(w - 8)), i), 0))
        assert w.read_value() == 7

    def test_random_ops_draw_afresh_in_each_pass(self, sess):
        outside = ts.random_uniform([])
        inner = lambda *_: ts.scan(lambda *_: ts.random_uniform([]), [0] * 3, 0.0)
        fresh = ts.scan(inner, [0] * 3, ts.zeros([3]))
        assert len(np.unique([sess.run(fresh), sess.run(fresh)])) == 18
        assert len(np.unique(sess.run(ts.scan(lambda *_: outside, [0] * 3, 0.0)))) == 1


class TestChecksAndPrints:
    def test_the_first_failure_ends_the_loop_and_changes_nothing(self):
        v = ts.variable(0)
        endless = ts.while_loop(lambda _: True, lambda _: ts.gather([1, 2], v.assign_add(1)), [0])
        with pytest.raises(ts.InvalidArgumentError, match="index 2 is not"):
            run(endless)
        assert v.read_value() == 0

    def test_a_loop_without_passes_cannot_fail(self):
        check_op(lambda n: repeat(n, lambda i, _: ts.gather([1], i + 5), 0), 0, expected=0)

    def test_prints_keep_their_order(self, sess, capsys):
        inner = lambda i, x: repeat(2, lambda j, y: ts.print(y, 10 * i + j), x)
        y = ts.print(repeat(2, inner, ts.print(0, -1)), -2)
        sess.run(y), sess.run(y)
        assert printed(capsys) == ["-1", "0", "1", "10", "11", "-2"] * 2

    def test_prints_stop_at_a_failure(self, capsys):
        with pytest.raises(ts.InvalidArgumentError, match="index 7 is not"):
            run(ts.scan(lambda _, i: ts.gather([1, 2], ts.print(i, i)), [1, 7, 8], 0))
        assert printed(capsys) == ["1", "7"]

    def test_prints_once_however_many_stages_follow(self, capsys):
        assert run(ts.zeros([repeat(2, lambda i, x: ts.print(x + 1, i), 0)])).shape == (2,)
        assert printed(capsys) == ["0", "1"]

    def test_prints_on_several_devices(self, capsys):
        x = ts.placeholder("int32", [None])
        total = repeat(2, lambda _, y: ts.print(y + x, ts.reduce_sum(y)), x)
        ts.session(devices="all").run(total, {x: np.ones(4)})
        assert printed(capsys) == ["4", "8"]


class TestUnrolled:
    def test_a_shape_that_grows(self):
        def grown(count):
            grow = lambda i, x: ts.concat([x, [i]], 0)
            return repeat(count, grow, ts.constant([9]), shape_invariants=([], [None]))

        check_op(grown, 2, expected=np.int32([9, 0, 1]))

    def test_a_shape_that_depends_on_the_counter(self):
        prefixes = lambda x: repeat(4, lambda i, y: y + ts.reduce_sum(x[:i] ** 2), x[0, 0])
        check_gradient(prefixes, ROWS)
        expected = ROWS[0, 0] + sum((ROWS[:i] ** 2).sum() for i in range(4))
        check_op(prefixes, ROWS, expected=expected)

    def test_strings(self):
        joined = lambda words: ts.scan(ts.add, words, "", reverse=True)
        check_op(joined, ["a", "b", "c"], expected=np.array(["cba", "cb", "c"], object))

    def test_state_and_prints(self, capsys):
        v = ts.variable(0)
        step = lambda i, x: ts.print(x, ts.size(ts.zeros([v.assign_add(2)])))
        run(repeat(2, step, 0))
        assert printed(capsys) == ["2", "4"]
        assert v.read_value() == 4

    def test_a_shape_may_not_leave_its_invariant(self):
        fed = ts.placeholder("float32")
        with pytest.raises(ts.ValueError, match=r"from shape \[\] to \[2\]"):
            run(repeat(2, lambda _, x: x + fed, 0.0), feed_dict={fed: [1, 2]})


@pytest.mark.parametrize("wrap", [lambda same: same, ts.function], ids=["eager", "function"])
class TestOutsideAGraph:
    def test_while_loop(self, wrap):
        ts.enable_eager_execution()
        v = ts.variable(0)
        count = wrap(lambda n: repeat(n, lambda _, x: x + v.assign_add(1), 0, maximum_iterations=3))
        assert [int(count(ts.constant(n))) for n in (2, 9)] == [3, 12]

    def test_scan_and_its_gradient(self, wrap):
        ts.enable_eager_execution()
        products = wrap(lambda x: ts.scan(ts.mul, x, 1.0, reverse=True))
        x = ts.constant([2.0, 3.0])
        with ts.GradientTape() as tape:
            tape.watch(x)
            y = products(x)
        assert_same(
            [y.numpy(), tape.gradient(y, x).numpy()], [np.float32([6, 3]), np.float32([3, 3])]
        )
        assert products(x[:0]).shape == [0]


@pytest.mark.parametrize("value", [np.float64(1 + 2**-40), np.int64([2**40 + 1, -1])])
def test_a_loop_prints_all_64_bits(sess, capsys, value):
    x = ts.placeholder(value.dtype, value.shape)
    _, last = ts.while_loop(lambda i, _: i < 30, lambda i, y: (i + 1, y.print("y")), [0, x])
    sess.run(last, {x: value})
    assert capsys.readouterr().out == f"y {value.tolist()}\n" * 30


class TestScanRows:
    @staticmethod
    def totals(rows, reverse=False):
        """The sum of the rows, and the squared sum of the elements of each total on the way."""

        def step(carried, row):
            total = carried[0] + row[0]
            return [total], [ts.reduce_sum(total) ** 2]

        (last,), (outputs,) = scan_rows(step, [rows], [ts.reduce_sum(rows, 0) * 0], reverse)
        return [last, outputs]

    def test_keeps_outputs_apart_from_what_is_carried(self):
        check_op(self.totals, ROWS, expected=[[2.25, 3], [0.5625, 6.25, 27.5625]])

    def test_backwards(self):
        backwards = lambda rows: self.totals(rows, reverse=True)
        check_op(backwards, ROWS, expected=[[2.25, 3], [27.5625, 20.25, 7.5625]])

    def test_no_rows(self):
        check_op(self.totals, ROWS[:0], expected=[[0, 0], np.zeros(0, np.float32)])

    def test_gradient(self):
        check_gradient(self.totals, ROWS)

    @pytest.mark.parametrize("length", [0, 3])
    def test_eagerly(self, length):
        expected = run(self.totals(ts.constant(ROWS[:length])))
        ts.enable_eager_execution()
        assert_same([np.asarray(x) for x in self.totals(ts.constant(ROWS[:length]))], expected)

    def test_in_a_file(self):
        rows = ts.placeholder("float32", [None, 2], name="rows")
        _, (doubled,) = scan_rows(lambda _, row: ([], [row[0][None] * 2]), [rows], [])
        ts.identity(doubled, name="doubled")
        graph = reloaded(rows.graph)
        assert_same(run(graph["doubled"], feed_dict={graph["rows"]: ROWS}), ROWS[:, None] * 2)
