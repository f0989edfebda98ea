"""Prints, breakpoints and summaries where several devices share the work, or none is a CPU."""

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

import tensorstream_jax as ts
from tensorstream_jax._summary import messages
from tests.checks import assert_same

ROWS = np.arange(8, dtype=np.float32).reshape(4, 2)


def doubled_twice(x):
    """Unless they are held in order, XLA lets the prints that need less overtake the others."""

    def body(i, value):
        value = ts.print(value * 2.0, ts.reduce_sum(value), "sum")
        return i + 1, ts.print(value, i, "pass")

    start = ts.print(ts.print(x, ts.reduce_max(x), "largest"), "loop")
    end = ts.while_loop(lambda i, _: i < 2, body, [0, start], maximum_iterations=2)[1]
    return ts.reduce_sum(ts.print(end, end[:, 0], "column"))


LINES = [
    *("largest 7.0", "loop", "sum 28.0", "pass 0", "sum 56.0", "pass 1"),
    "column [0.0, 8.0, 16.0, 24.0]",
]


@pytest.fixture
def x():
    return ts.placeholder("float32", [None, 2])


@pytest.fixture
def printed(capsys):
    def lines():
        jax.effects_barrier()
        return capsys.readouterr().out.splitlines()

    return lines


class TestASessionOnSeveralDevices:
    @pytest.fixture
    def sess(self):
        with ts.session(devices=["cpu:0", "cpu:1", "cpu:2", "cpu:3"]) as session:
            yield session

    def test_prints_once_and_in_order(self, sess, x, printed):
        total = doubled_twice(x)
        for _ in range(2):
            assert sess.run(total, feed_dict={x: ROWS}) == 112
            assert printed() == LINES

    @pytest.mark.parametrize("count", [4, 3])
    def test_a_breakpoint_in_a_scan_sees_each_whole_value(self, sess, x, count):
        seen = []

        def step(total, row):
            return (total + row).breakpoint(lambda *values: seen.append(values[-1]))

        sess.run(ts.scan(step, x, ts.zeros([2])), feed_dict={x: ROWS[:count]})
        assert_same(np.array(seen), ROWS[:count].cumsum(0))

    def test_a_summary_in_a_loop(self, sess, x):
        def step(_, scale):
            return ts.summary.scalar("sum", ts.reduce_sum(x * scale), collections=[])

        summaries = ts.scan(step, ts.constant([1.0, 2.0]), ts.constant(""))
        merged = messages.new_summary()
        for serialized in sess.run(summaries, feed_dict={x: ROWS}):
            messages.merge_into(merged, serialized)
        assert [value.simple_value for value in merged.value] == [28, 56]


class TestAJaxFunctionOnSeveralDevices:
    @pytest.fixture
    def fn(self, x):
        function, _ = ts.to_jax(doubled_twice(x), x)
        return lambda rows: function({}, rows)

    @pytest.fixture
    def by_rows(self):
        mesh = Mesh(jax.devices("cpu"), ("rows",), axis_types=(AxisType.Auto,))
        return NamedSharding(mesh, PartitionSpec("rows"))

    @pytest.mark.parametrize(
        ("transform", "expected"),
        [
            pytest.param(jax.jit, 112.0, id="jit"),
            pytest.param(lambda f: jax.jit(jax.grad(f)), np.full((4, 2), 4.0), id="grad"),
            pytest.param(lambda f: f, 112.0, id="plain", marks=pytest.mark.slow),
        ],
    )
    def test_prints_once_and_in_order(self, fn, by_rows, printed, transform, expected):
        result = transform(fn)(jax.device_put(ROWS, by_rows))
        assert_same(np.asarray(result), np.float32(expected))
        assert printed() == LINES

    def test_the_derivative_of_a_scan_keeps_its_prints(self, x, by_rows, printed):
        sums = ts.scan(lambda total, row: ts.print(total * row, row[0]), x, ts.ones([2]))
        fn, _ = ts.to_jax(ts.reduce_sum(sums), x)
        jax.jit(jax.grad(fn, 1))({}, jax.device_put(ROWS, by_rows))
        assert printed() == ["0.0", "2.0", "4.0", "6.0"]

    def test_prints_for_each_mapped_element(self, x, by_rows, printed):
        fn, _ = ts.to_jax(ts.print(x, ts.reduce_sum(x)), x)
        jax.jit(jax.vmap(fn, (None, 0)))({}, jax.device_put(ROWS[:, None], by_rows))
        assert printed() == ["1.0", "5.0", "9.0", "13.0"]

    def test_prints_for_each_shard_of_a_shard_map(self, x, by_rows, printed):
        fn, _ = ts.to_jax(ts.print(x, ts.reduce_sum(x)), x)
        specs = {"in_specs": by_rows.spec, "out_specs": by_rows.spec}
        jax.jit(jax.shard_map(lambda rows: fn({}, rows), mesh=by_rows.mesh, **specs))(ROWS)
        assert sorted(map(float, printed())) == [1, 5, 9, 13]

    def test_only_a_variable_is_sharded(self, sess, by_rows, printed):
        v = ts.variable(ROWS, name="v")
        sess.run(v.initializer)
        fn, variables = ts.to_jax(ts.print(v, "once"), [])
        jax.jit(fn)(jax.device_put(variables, by_rows))
        assert printed() == ["once"]

    def test_only_the_mesh_is_set(self, fn, by_rows, printed):
        with jax.set_mesh(by_rows.mesh):
            assert jax.jit(fn, in_shardings=by_rows)(ROWS) == 112
        assert printed() == LINES

    def test_on_one_device_a_print_can_be_recomputed(self, x, printed):
        fn, _ = ts.to_jax(ts.reduce_sum(ts.print(x, "here")), x)
        jax.jit(jax.grad(jax.checkpoint(fn), 1))({}, ROWS)
        assert set(printed()) == {"here"}


class TestWithoutTheCpuBackend:
    @pytest.fixture(autouse=True)
    def _only_an_accelerator(self, monkeypatch):
        real = jax.local_devices

        def local_devices(process_index=None, backend=None):
            if backend == "cpu":
                raise RuntimeError("Unknown backend cpu. Available backends are ['cuda']")
            return real(process_index, backend)

        monkeypatch.setattr(jax, "local_devices", local_devices)

    @pytest.mark.parametrize("effect", [lambda t: t.print("at"), lambda t: t.breakpoint(print)])
    def test_an_effect_in_a_loop_names_the_setting(self, sess, x, effect):
        count = ts.variable(0)
        sums = ts.scan(lambda total, row: effect(total + row), x)
        sess.run(count.initializer)
        with pytest.raises(ts.FailedPreconditionError, match="JAX_PLATFORMS=cuda,cpu"):
            sess.run(count.assign_add(1), sums, feed_dict={x: ROWS})
        assert sess.run(count) == 0
        with pytest.raises(ts.FailedPreconditionError, match="JAX_PLATFORMS=cuda,cpu"):
            ts.to_jax(sums, x)[0]({}, ROWS)

    def test_other_prints_need_none(self, sess, x, printed):
        sess.run(ts.print(x, ts.reduce_sum(x)), feed_dict={x: ROWS})
        assert printed() == ["28.0"]


def test_a_failed_check_in_a_loop_stops_a_print_in_a_later_branch(sess, printed):
    def step(total, row):
        is_large = ts.check_numerics(row, "row") > 100.0
        return ts.cond(is_large, lambda: total, lambda: ts.print(total + 1.0, row))

    x = ts.placeholder("float32", [None])
    with pytest.raises(ts.InvalidArgumentError, match="holds nan"):
        sess.run(ts.scan(step, x, 0.0), feed_dict={x: [1, np.nan, 3]})
    assert printed() == ["1.0"]
