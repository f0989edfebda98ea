import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same

pytestmark = pytest.mark.usefixtures("eagerly")


@pytest.fixture(params=["eager", "compiled"])
def call(request):
    """Runs a function of tensors eagerly, or under `ts.function`."""

    def call(fn, *values):
        fn = ts.function(fn) if request.param == "compiled" else fn
        return [tensor.to_a() for tensor in fn(*map(ts.constant, values))]

    return call


def test_what_one_of_two_tapes_missed_is_constant_for_that_one_alone(call):
    def second_slope(x):
        with ts.GradientTape() as outer:
            outer.watch(x)
            square = x * x
            with ts.GradientTape() as inner:
                inner.watch(x)
                y = square * x
            slope = inner.gradient(y, x)
        return [slope, outer.gradient(slope, x)]

    assert call(second_slope, 3.0) == [9, 6]


def test_sources_may_be_variables_watched_tensors_and_intermediates(call):
    w, unused = ts.variable(3.0), ts.variable([1.0, 1.0])

    def slopes(x):
        with ts.GradientTape() as tape:
            tape.watch(x)
            h = w * x
            y = h * h + w
        nested = tape.gradient(y, {"w": w, "rest": (x, h, unused)})
        return [nested["w"], *nested["rest"]]

    assert call(slopes, 2.0) == [25, 36, 12, [0, 0]]


def test_what_is_computed_off_the_tape_is_constant(call):
    def slopes(x):
        early = x * x
        with ts.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = early * x
        return [tape.gradient(y, x), tape.gradient(y * x, x)]

    assert call(slopes, 3.0) == [9, 0]


def test_an_unwatched_source_gets_zeros_and_a_warning(call, caplog):
    def slopes(x):
        with ts.GradientTape() as tape:
            y = x * x
        return tape.gradient(y, [x])

    assert call(slopes, 3.0) == [0]
    assert "did not watch" in caplog.text


def test_tapes_nest(call):
    w = ts.variable(2.0)

    def derivatives(x):
        with ts.GradientTape() as outer:
            outer.watch(x)
            with ts.GradientTape() as middle:
                middle.watch(x)
                with ts.GradientTape() as inner:
                    inner.watch(x)
                    y = w * w * x * x * x
                first = inner.gradient(y, x)
            second = middle.gradient(first, x)
        return [first, second, *outer.gradient(second, [x, w])]

    assert call(derivatives, 3.0) == [108, 72, 24, 72]


def test_a_persistent_tape_records_its_own_gradient(call):
    def second(x):
        with ts.GradientTape(persistent=True) as tape:
            tape.watch(x)
            first = tape.gradient(x * x * x, x)
        return [tape.gradient(first, x)]

    assert call(second, 2.0) == [12]


def test_each_read_of_a_variable_counts_with_the_value_it_had(call):
    w = ts.variable(2.0)

    def slopes():
        with ts.GradientTape() as tape:
            y = w * w
            w.assign(5.0)
            y += w * w
        w.assign(100.0)
        return [y, tape.gradient(y, w)]

    assert call(slopes) == [29, 14]


@pytest.mark.parametrize(
    ("build", "x", "expected"),
    [
        (lambda x: x * x, [1, 2], [2, 4]),
        (ts.abs, [0.0, -1.0], [0, -1]),
        (ts.nn.relu, [0.0, 1.0], [0, 1]),
        (lambda x: ts.maximum(x, 1.0), [1.0, 0.0], [1, 0]),
        (lambda x: ts.stop_gradient(x) * x + ts.floor(x), [2.5, 3.0], [2.5, 3]),
        (lambda x: ts.top_k(x)[0] * 3, [1.0, 2.0], [0, 3]),
        (lambda x: ts.dynamic_partition(x, ts.cast(x > 1, "int32"), 2)[1], [1.0, 2.0], [0, 1]),
        (lambda x: ts.cond(x[0] > 0, lambda: x * x, lambda: -x), [1.0, 2.0], [2, 4]),
        (lambda x: ts.scan(lambda a, b: a * b, x), [2.0, 3.0], [4, 2]),
        (lambda x: x, [1.0, 2.0], [1, 1]),
    ],
)
def test_slopes_are_those_of_a_graph(call, build, x, expected):
    def slopes(x):
        with ts.GradientTape() as tape:
            tape.watch(x)
            y = build(x)
        return tape.gradient(y, [x])

    assert call(slopes, x) == [expected]


@pytest.mark.parametrize("wrap", [lambda fn: fn, ts.function])
def test_the_gradient_repeats_no_draw_print_or_write(wrap, capsys):
    w, calls = ts.variable(np.ones(64, np.float32)), ts.variable(0)

    @wrap
    def noisy(x):
        calls.assign_add(1)
        return ts.print(ts.nn.dropout(w * x, 0.5), 1, "seen")

    x = ts.constant(1.0)
    for _ in range(3):
        with ts.GradientTape() as tape:
            tape.watch(x)
            y = noisy(x)
        by_w, by_x = tape.gradient(y, [w, x])
        assert (by_w.to_a(), float(by_x)) == (y.to_a(), sum(y.to_a()))
    assert (int(calls), capsys.readouterr().out) == (3, "seen 1\n" * 3)


def test_a_function_is_differentiated_in_what_it_captures_and_overwrites():
    w, captured = ts.variable(3.0), ts.constant(2.0)

    @ts.function
    def step():
        y = w * w * captured
        w.assign_add(1.0)
        return y

    for value in (3, 4, 5):
        with ts.GradientTape() as tape:
            tape.watch(captured)
            y = step()
        assert [float(g) for g in tape.gradient(y, [w, captured])] == [4 * value, value**2]


def test_a_tape_builds_gradients_in_a_graph(sess):
    ts.disable_eager_execution()
    x = ts.placeholder("float32")
    with ts.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    assert sess.run(tape.gradient(y, x), feed_dict={x: 4}) == 8


def test_misuse_is_explained():
    w = ts.variable(1.0)
    with ts.GradientTape() as tape:
        y = w * w
        with pytest.raises(ts.FailedPreconditionError, match="already recording"):
            tape.__enter__()
    with pytest.raises(ts.TypeError, match="takes tensors"):
        tape.gradient(y, [1.0])
    with pytest.raises(ts.ValueError, match="string"):
        tape.gradient(y, ts.constant("a"))
    assert float(tape.gradient(y, w)) == 2
    with pytest.raises(ts.FailedPreconditionError, match="persistent"):
        tape.gradient(y, w)
    with pytest.raises(ts.TypeError, match="pass a function"):
        ts.train.AdamOptimizer().minimize(y)


@pytest.mark.parametrize("wrap", [lambda fn: fn, ts.function])
@pytest.mark.parametrize(
    "make",
    [
        lambda: ts.train.GradientDescentOptimizer(0.1),
        lambda: ts.train.MomentumOptimizer(0.1, 0.9),
        lambda: ts.train.AdamOptimizer(0.1),
        lambda: ts.train.AdadeltaOptimizer(0.1),
        lambda: ts.train.AdagradOptimizer(0.1),
        lambda: ts.train.RMSPropOptimizer(0.1, centered=True),
    ],
)
def test_optimizers_take_the_steps_of_a_graph(make, wrap):
    def model():
        a, b = ts.variable([1.0, -2.0]), ts.variable([0.5, 3.0])
        return lambda: ts.reduce_sum(ts.square(a * b)), ts.train.create_global_step()

    def state():
        return {variable.name: variable.read_value() for variable in ts.global_variables()}

    with ts.Graph().as_default(), ts.session() as sess:
        loss, count = model()
        train = make().minimize(loss(), global_step=count)
        sess.run(ts.global_variables_initializer())
        sess.run_steps(train, steps=3)
        expected = state()
    (loss, count), optimizer = model(), make()
    step = wrap(lambda: optimizer.minimize(loss, global_step=count))
    assert [int(step()) for _ in range(3)] == [1, 2, 3]
    assert list(state()) == list(expected)
    assert_same(list(state().values()), list(expected.values()))
