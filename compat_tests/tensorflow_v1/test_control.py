# ruff: noqa: E731  (Branches and loop bodies read best as lambdas.)
from collections import namedtuple

import pytest

from compat_tests.tensorflow_v1.twins import Static, Unnamed, numbers, on_both, raised

Pair = namedtuple("Pair", "low high")
ROWS = numbers(4, 3)


def run(tf, fetches, feed=None):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches, feed)


@on_both
def test_group_and_no_op(tf):
    a, b = tf.Variable(1), tf.Variable(2)
    steps = tf.group(tf.assign(a, 5), [tf.assign(b, 6), tf.no_op()])
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        results = sess.run(steps), sess.run([a, b])
    ops = steps, tf.group(), tf.group(a, name="all"), tf.no_op("idle")
    return results, ops, raised(tf, tf.group, 3), raised(tf, tf.group, a, title="a")


@on_both
def test_tuple(tf):
    count = tf.Variable(0)
    pair = tf.tuple([tf.constant(1), None, tf.constant(2.0)], control_inputs=[count.assign_add(1)])
    with tf.Session() as sess:
        sess.run(count.initializer)
        return pair, sess.run(pair[0]), sess.run(count)


@on_both
def test_cond_gives_its_branches_structure(tf):
    x, yes = tf.constant([1.0, 2.0]), tf.constant(True)
    return [
        tf.cond(yes, lambda: x * 2, lambda: x[:1]),
        tf.cond(~yes, fn1=lambda: [1, 2.0], fn2=lambda: [3, 4.0], name="pick"),
        tf.cond(yes, lambda: [x], lambda: [-x]),
        tf.cond(yes, lambda: (x,), lambda: (-x,), strict=True),
        tf.cond(yes, lambda: {"a": Pair(x, 1)}, lambda: {"a": Pair(-x, 2)}),
        tf.cond(yes, lambda: "so", lambda: "not so"),
        tf.cond(yes, tf.no_op, tf.no_op),
    ]


@on_both
def test_cond_refuses(tf):
    yes, one = tf.constant(True), lambda: 1
    return [
        raised(tf, tf.cond, True, one, one),
        raised(tf, tf.cond, yes, one),
        raised(tf, tf.cond, yes, one, tf.constant(1)),
        raised(tf, tf.cond, yes, one, lambda: 1.0),
        raised(tf, tf.cond, yes, one, lambda: None),
        raised(tf, tf.cond, yes, lambda: (1, 2), lambda: (1, 2, 3)),
    ]


@pytest.mark.parametrize("choice", [True, False])
@on_both
def test_only_what_a_branch_builds_depends_on_the_choice(tf, choice):
    early, late, pred = tf.Variable(0), tf.Variable(0), tf.placeholder(tf.bool, [])
    outside = tf.assign_add(early, 1)
    result = tf.cond(pred, lambda: outside + tf.assign_add(late, 10), lambda: -1)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(result, {pred: choice}), sess.run([early, late])


@pytest.mark.parametrize("choice", [True, False])
@on_both
def test_gradient_of_cond(tf, choice):
    x, pred = tf.Variable([1.0, 2.0]), tf.placeholder(tf.bool)
    squares = x * x
    y = tf.cond(pred, lambda: tf.sin(squares), lambda: 3 * x)
    return run(tf, tf.gradients(y, x), {pred: choice})


@on_both
def test_case(tf):
    x = tf.placeholder(tf.int32, [])
    pairs = [(x < 1, lambda: x - 10), (x < 3, lambda: x + 10)]
    first, strict = tf.case(pairs, lambda: 0), tf.case(dict(pairs), lambda: 0, exclusive=True)
    bare = tf.case(pairs)
    return [
        Static(first),
        [run(tf, first, {x: value}) for value in (0, 2, 5)],
        run(tf, [strict, bare], {x: 2}),
        raised(tf, run, tf, strict, {x: 0}),
        raised(tf, run, tf, bare, {x: 5}),
        raised(tf, tf.case, [x < 1]),
    ]


@on_both
def test_switch_case(tf):
    at, functions = tf.placeholder(tf.int32, []), [lambda: tf.constant(5), lambda: tf.constant(6)]
    results = [
        tf.switch_case(at, functions),
        tf.switch_case(at, dict(enumerate(functions)), lambda: tf.constant(7)),
    ]
    refusals = raised(tf, tf.switch_case, at, {1: functions[0]}), raised(tf, tf.switch_case, 0, [])
    return Static(results), [run(tf, results, {at: value}) for value in (-1, 0, 1, 2)], refusals


@on_both
def test_while_loop_keeps_structures(tf):
    step = lambda i, pair: (i + 1, Pair(pair.high, pair.low + pair.high))
    return [
        tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0]),
        tf.while_loop(lambda i: i < 3, lambda i: [i + 1], [0], return_same_structure=True),
        tf.while_loop(lambda i, _: i < 5, step, (0, Pair(0.0, 1.0)), name="fibonacci"),
        tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, x), [0, 1.0], name="as_tuple"),
        tf.while_loop(lambda i, _: i < 3, lambda i, x: [i + 1, x], (0, 1.0), name="as_list"),
        Unnamed(tf.while_loop(lambda i: True, lambda i: i + 2, [0], maximum_iterations=4)),
    ]


@on_both
def test_shape_invariants(tf):
    going, longer = lambda i, _: i < 2, lambda i, x: [i + 1, tf.concat([x, x], 0)]
    start = [tf.constant(0), tf.ones([1, 2])]
    invariants = [start[0].get_shape(), tf.TensorShape([None, 2])]
    grown = tf.while_loop(going, longer, start, invariants)
    return grown, raised(tf, tf.while_loop, going, longer, start)


@on_both
def test_gradient_of_any_while_loop(tf):
    w, count = tf.Variable(1.5), tf.placeholder(tf.int32, [])
    _, counted = tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, y * w), (0, 1.0))
    until = tf.while_loop(lambda y: y < 20, lambda y: y * w + 1, [w])
    held = tf.while_loop(lambda y: y < 20, lambda y: y * w, [w], back_prop=False)
    slopes = tf.gradients(counted, w), tf.gradients(until, w)
    return [run(tf, slopes, {count: n}) for n in (0, 5)], tf.gradients(held, w)


@on_both
def test_scan(tf):
    rows = tf.constant(ROWS)
    pairs = lambda total, row: (total[0] + row[0], total[1] * row[1])
    return [
        tf.scan(lambda total, row: total + row, rows),
        tf.scan(lambda total, row: total * 2 + row, ROWS, tf.ones(3), reverse=True, name="back"),
        Unnamed(tf.scan(pairs, (rows, rows[:, 0]), (tf.zeros(3), 1.0))),
    ]


@on_both
def test_folds(tf):
    rows, mix = tf.constant(ROWS), lambda total, row: total * 2 + row
    folded = [tf.foldl(mix, rows), tf.foldr(mix, rows, tf.ones(3))]
    return folded, Unnamed([tf.gradients(folded, rows), tf.foldl(mix, rows[:0], tf.ones(3))])


@on_both
def test_map_fn(tf):
    rows = tf.constant(ROWS)
    ends = lambda row: (tf.reduce_min(row), tf.argmax(row))
    return [
        tf.map_fn(tf.square, ROWS),
        tf.map_fn(lambda pair: pair[0] * pair[1], (rows, rows[:, 0]), tf.float32),
        Unnamed(tf.map_fn(ends, rows, fn_output_signature=(tf.float32, tf.int64))),
        Unnamed(tf.map_fn(lambda d: {"a": -d["a"]}, {"a": rows})),
        Unnamed(tf.map_fn(lambda row: tf.map_fn(tf.exp, row), rows)),
        Unnamed(tf.map_fn(tf.identity, tf.constant(["a", "b"]))),
        raised(tf, tf.map_fn, ends, rows),
        raised(tf, tf.map_fn, tf.square, tf.constant(1.0)),
    ]


@on_both
def test_map_fn_over_a_batch_of_any_size(tf):
    x, w = tf.placeholder(tf.float32, [None, 3]), tf.Variable(numbers(3, 2))
    y = tf.map_fn(lambda row: tf.tanh(tf.matmul(row[None], w))[0], x)
    return Static(y), run(tf, [y, tf.gradients(y, [x, w])], {x: ROWS})


@on_both
def test_tensor_array(tf):
    array = tf.TensorArray(tf.float32, 4, clear_after_read=False).unstack(ROWS)
    sparse = tf.TensorArray(tf.int32, 3, element_shape=[2]).write(1, [7, 8])
    spread = tf.TensorArray(tf.float32, 4).scatter([3, 1, 0, 2], ROWS).identity()
    return [
        [array.read(2), array.stack(), sparse.stack()],
        Unnamed([array.size(), spread.stack()]),
        [run(tf, [array.concat(), array.gather([3, 0])]), run(tf, array.close())],
        (array.dtype.name, array.element_shape.as_list(), bool(array.dynamic_size)),
        array.flow.dtype.name,
    ]


@on_both
def test_tensor_array_refuses(tf):
    array = lambda: tf.TensorArray(tf.float32, 2).write(0, [1.0, 2.0])
    return [
        raised(tf, array().write, 1, [1.0]),
        raised(tf, run, tf, array().write(2, [1.0, 2.0]).stack()),
        raised(tf, run, tf, array().read(2)),
        raised(tf, run, tf, tf.TensorArray(tf.float32, 2).read(0)),
    ]


@on_both
def test_elements_of_several_lengths(tf):
    def step(i, array):
        return i + 1, array.write(i, tf.constant(ROWS)[: i + 1])

    start = tf.TensorArray(tf.float32, 3, infer_shape=False, clear_after_read=False)
    _, array = tf.while_loop(lambda i, _: i < 3, step, (0, start))
    return run(tf, [array.concat(), array.read(1)]), raised(tf, run, tf, array.stack())


@pytest.mark.parametrize("dynamic", [False, True])
@on_both
def test_a_recurrent_net_by_hand(tf, dynamic):
    x, w = tf.placeholder(tf.float32, [None, None, 3]), tf.Variable(numbers(3, 3))
    steps = tf.shape(x)[0]
    inputs = tf.TensorArray(tf.float32, steps).unstack(x)
    outputs = tf.TensorArray(tf.float32, 0 if dynamic else steps, dynamic_size=dynamic)

    def step(t, state, outputs):
        state = tf.tanh(tf.matmul(state, w) + inputs.read(t))
        return t + 1, state, outputs.write(t, state)

    *_, outputs = tf.while_loop(lambda t, *_: t < steps, step, (0, tf.zeros_like(x[0]), outputs))
    y = outputs.stack()
    return Static(y), run(tf, [y, tf.gradients(y * y, [x, w])], {x: numbers(5, 2, 3)})


@on_both
def test_an_array_that_grows_until_the_values_say_stop(tf):
    def step(n, odd):
        is_odd = tf.equal(n % 2, 1)
        odd = tf.cond(is_odd, lambda: odd.write(odd.size(), n), lambda: odd)
        return tf.where(is_odd, 3 * n + 1, n // 2), odd

    start = tf.placeholder(tf.int32, [])
    empty = tf.TensorArray(tf.int32, size=0, dynamic_size=True)
    _, odd = tf.while_loop(lambda n, _: n > 1, step, (start, empty))
    return run(tf, [odd.stack(), odd.size()], {start: 27})


@on_both
def test_recompute_grad(tf):
    x, w = tf.constant(ROWS), tf.Variable(numbers(3, 3), use_resource=True)

    @tf.recompute_grad
    def block(h, shift):
        h = tf.tanh(tf.matmul(h, w) + shift)
        return h * h, tf.sin(h)

    a, b = block(x, x[0])
    return block.__name__, Unnamed([a, b, tf.gradients(a * b, [x, w])])
