"""Running, feeding, and values that belong to a session."""

import collections

import numpy as np

from compat_tests.tensorflow_v1.twins import on_both, raised

State = collections.namedtuple("State", "c h")


@on_both
def test_fetches_nest(tf):
    x, v = tf.constant([1, 2], name="x"), tf.Variable(1.0)
    with tf.Session() as sess:
        nested = {"b": [x, (x[0], v.initializer)], "a": State(x.op, "x:0"), "c": "x", "d": []}
        return (
            sess.run(nested),
            sess.run([[], tf.constant(b"a\0")]),
            sess.run(tf.constant([["a"], ["é"]])),
        )


@on_both
def test_feeds(tf):
    x, n = tf.placeholder(tf.float32, name="x"), tf.placeholder(tf.int32, [None])
    state = State(tf.constant([0.0]), tf.constant([0.0]) + 1)
    values = [1, [1, 2], np.ones(2), [np.ones(2)] * 2, range(3), ["1.5"], [True], np.arange(2)]
    with tf.Session() as sess:
        return (
            [sess.run(x + 1, {x: value}) for value in values],
            sess.run(-n, feed_dict={n: [1.0, 2.7]}),
            sess.run(-x, {"x:0": 2}),
            sess.run([x, -x], {x: 2}),
            sess.run(state.c + state.h, {state: State(*np.ones((2, 1)))}),
            sess.run(state, {(state, x): (State(*np.eye(2)[:, :1]), 0)}),
            sess.make_callable(x * 2, [x])(4),
        )


@on_both
def test_gradients_go_on_through_a_fed_tensor(tf):
    x, w = tf.placeholder(tf.float32), tf.Variable(3.0)
    h = x * w
    with tf.Session() as sess:
        sess.run(w.initializer)
        return sess.run(tf.gradients(h * h, [w, h]), {h: 5, x: 2}), sess.run(w * 2, {w: 4})


@on_both
def test_a_gradient_above_a_fed_tensor_needs_nothing_below_it(tf):
    x, below, above = tf.placeholder(tf.float32), tf.Variable(3.0), tf.Variable(2.0)
    h = x * below
    _, gradient = tf.gradients(tf.square(h * above), [below, above])
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(gradient, {h: 5})


@on_both
def test_each_session_has_its_own_values(tf):
    v = tf.Variable(1.0)
    step = v.assign_add(1.0)
    first, second = tf.Session(), tf.Session()
    first.run(v.initializer)
    unset = raised(tf, second.run, v)
    second.run(v.initializer)
    counts = [sess.run(step) for sess in (first, first, second, first)]
    tf.set_random_seed(1)
    tf.reset_default_graph()
    return unset, counts, v.eval(first), v.eval(session=second), first.graph is v.graph


@on_both
def test_the_default_session(tf):
    x = tf.placeholder(tf.int32)
    seen = [raised(tf, x.eval, {x: 1}), tf.get_default_session()]
    with tf.Session() as sess:
        seen += [(-x).eval({x: 1}), (x + 1).op.run({x: 1}), tf.get_default_session() is sess]
    seen.append(raised(tf, sess.run, x))
    with tf.Session().as_default() as sess:
        pass
    seen.append((-x).eval({x: 2}, sess))
    sess = tf.InteractiveSession()
    seen.append((-x).eval(feed_dict={x: 3}))
    sess.close()
    with tf.Session(graph=tf.Graph()) as sess:
        seen += [tf.constant(1).graph is sess.graph, raised(tf, sess.run, x)]
    return seen, tf.get_default_session()


@on_both
def test_errors(tf):
    x, y = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32)
    with tf.Graph().as_default():
        foreign = tf.constant(1.0)
    with tf.Session() as sess:
        return [
            raised(tf, sess.run, [y, foreign], {y: 1}),
            raised(tf, sess.run, y, {y: 1, foreign: 1}),
            *(raised(tf, sess.run, fetch) for fetch in (x, None, 1.0, "absent:0", [x, None])),
            *(raised(tf, sess.run, x, {x: value}) for value in (1.0, ["a"], y, [[1], [2, 3]])),
            *(raised(tf, sess.run, x, {key: 1}) for key in ("absent:0", 3, x.op)),
            raised(tf, sess.run, x + y, {x: [1, 2], y: [1, 2, 3]}),
            raised(tf, sess.run, x[5], {x: [1]}),
        ]


@on_both
def test_errors_that_programs_raise_and_catch(tf):
    kinds = """AlreadyExistsError CancelledError DataLossError FailedPreconditionError InternalError
        NotFoundError OutOfRangeError PermissionDeniedError ResourceExhaustedError UnknownError"""
    made = [getattr(tf.errors, kind)(None, None, "why") for kind in kinds.split()]
    return [(error.message, str(error), isinstance(error, tf.OpError)) for error in made]


@on_both
def test_placement(tf):
    with tf.device("/gpu:7"):
        far = tf.placeholder_with_default(1.0, []) + 1
    with tf.device("/cpu:0"), tf.colocate_with(None, ignore_existing=True):
        near = tf.constant(1.0) + 1
    config = tf.ConfigProto(allow_soft_placement=True, gpu_options=tf.GPUOptions())
    config.gpu_options.allow_growth = True
    config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.OFF
    plain = tf.Session(
        config=tf.ConfigProto(device_count={"GPU": 0}, graph_options=tf.GraphOptions())
    )
    options = tf.RunOptions(trace_level=tf.RunOptions.NO_TRACE)
    soft = tf.Session(config=config).run(far, options=options, run_metadata=tf.RunMetadata())
    return soft, near.eval(session=tf.Session(config=config)), raised(tf, plain.run, far)


@on_both
def test_a_function_chooses_devices(tf):
    def beside_its_kind(op):
        return "//cpu:0" if op.node_def.op == "VariableV2" else "/gpu:1"

    with tf.device("CPU:0"):
        x = tf.constant([[1.0, 2.0]])
        with tf.device(beside_its_kind):
            w = tf.get_variable("w", initializer=[[3.0], [4.0]])
            y = tf.matmul(x, w)
        with tf.device(lambda op: op.device):
            z = tf.square(y)
    with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as sess:
        w.initializer.run()
        return w.device, [str(t) for t in (x, y)], list(z.op.node_def.input), sess.run(z)
