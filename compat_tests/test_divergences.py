"""Where the gem is wrong, the right result; where it merely differs from TensorFlow, the gem's.

`docs/porting.md` describes both. Each case is an expression and what it must give.
"""

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, run

C, V = ts.constant, ts.variable
f32, i32, nan, inf = np.float32, np.int32, np.nan, np.inf


def grad(function, at):
    x = C(at)
    return ts.gradients(function(x), [x])[0]


def conv(images, filter):
    return ts.nn.conv2d(images, filter, [1, 2, 2, 1], "SAME")[0, :, :, 0]


def each(cases):
    return pytest.mark.parametrize(("build", "expected"), cases)


@each(
    [
        (lambda: 6.0 / C(2.0), f32(3)),
        (lambda: [6.0] / C(2.0), f32([3])),
        (lambda: ts.floor_div(C(-7.0), 2.0), f32(-4)),
        (lambda: ts.round(C([0.5, 1.5, 2.5, -2.5])), f32([0, 2, 2, -2])),
        (lambda: ts.floor(C([1.5])) / ts.floor(C([2.5])), f32([0.5])),
        (
            lambda: [ts.sqrt(C(-1.0)), ts.asin(C(2.0)), ts.maximum(nan, 1.0), ts.floor(inf)],
            [nan, nan, nan, inf],
        ),
        (lambda: [ts.pow(C(-8.0), 0.5), ts.sign(nan), ts.log1p(C(1e-20)) * 1e20], [nan, nan, 1]),
        (lambda: C(2147483647) + 1, i32(-2147483648)),
        (lambda: C(16777216.0) + 1.0 - 16777216.0, f32(0)),
        (lambda: ts.cast(C([0, 2]), "boolean"), np.array([False, True])),
        (lambda: ts.cast(C([300]), "uint8"), np.uint8([44])),
        (lambda: C(False), np.False_),
        (lambda: ts.logical_and(C([True, True]), False), np.array([False, False])),
        (lambda: [C([2.5, 1]), ts.convert_to_tensor([1, 2.5])], [f32([2.5, 1]), f32([1, 2.5])]),
        (lambda: C(2**40), np.int64(2**40)),
        (lambda: [ts.argmax([1.0]), ts.size([1.0])], [i32(0), i32(1)]),
        (lambda: [ts.top_k([1.0])[1], ts.setdiff1d([1.0], [2.0])[1]], [i32([0]), i32([0])]),
        (lambda: ts.ones([1], dtype="int32"), i32([1])),
        (lambda: ts.random_normal([1], dtype="float64", stddev=0), np.float64([0])),
        (lambda: [ts.zeros([2]), ts.zeros([2], dtype="int32")], [f32([0, 0]), i32([0, 0])]),
        (lambda: ts.zeros([2], dtype="boolean"), np.array([False, False])),
        (lambda: C([[1], [2]]) + C([10, 20, 30]), [[11, 21, 31], [12, 22, 32]]),
        (
            lambda: [ts.reduce_mean(C([[0, 1], [0, 3], [1, 1]])), ts.reduce_mean(C([-1, -2]))],
            [1, -1],
        ),
        (lambda: ts.reduce_sum(ts.zeros([0])), f32(0)),
        (lambda: ts.cumprod(C([[1, 2], [3, 4]]), axis=0), [[1, 2], [3, 8]]),
        (lambda: ts.argmax(C([[1, 9, 3], [5, 2, 0]]), -1), [1, 0]),
        (lambda: ts.argmax(C([[1, 9, 3], [5, 2, 0]]), dimension=1), [1, 0]),
        (lambda: ts.top_k(C([1, 3, 3]), 2)[1], [1, 2]),
        (
            lambda: ts.matmul(ts.ones([2, 1, 1, 3]), ts.ones([2, 1, 3, 1])),
            np.full((2, 1, 1, 1), f32(3)),
        ),
        (lambda: ts.matmul(ts.ones([2, 1, 3]), ts.ones([3, 1])), np.full((2, 1, 1), f32(3))),
        (lambda: ts.sec(C(1.0)), f32(1 / np.cos(1))),
        (lambda: ts.clip_by_norm(C([3.0, 4.0]), 1.0), f32([0.6, 0.8])),
    ]
)
def test_arithmetic_and_dtypes(build, expected):
    assert_same(run(build()), expected)


@each(
    [
        (lambda: [ts.range(3, 0, -1), ts.range(-3, 0)], [[3, 2, 1], [-3, -2, -1]]),
        (lambda: ts.range(0, 3, 1, dtype="float32"), f32([0, 1, 2])),
        (lambda: C([1, 2, 3, 4, 5, 6], shape=[3, 1, 2]), [[[1, 2]], [[3, 4]], [[5, 6]]]),
        (
            lambda: [C([1, 2], shape=[4]), C([[1, 2], [3, 4]], shape=[4])],
            [[1, 2, 2, 2], [1, 2, 3, 4]],
        ),
        (lambda: ts.strided_slice(C([1, 2, 3, 4]), [0], [-1], [1]), [1, 2, 3]),
        (lambda: ts.strided_slice(C([1, 2, 3, 4]), [3], [0], [-1]), [4, 3, 2]),
        (lambda: ts.strided_slice(C([1, 2, 3, 4]), [1], [3]), [2, 3]),
        (lambda: C([1, 2, 3])[0:5], [1, 2, 3]),
        (
            lambda: [ts.gather(C([[1, 2], [3, 4]]), [1], axis=1), ts.gather(C([1, 2]), 1)],
            [[[2], [4]], 2],
        ),
        (lambda: ts.pad(C([1, 2, 3]), [[1, 1]], mode="REFLECT"), [2, 1, 2, 3, 2]),
        (lambda: ts.pad(C([1, 2, 3]), [[1, 1]], mode="SYMMETRIC"), [1, 1, 2, 3, 3]),
        (lambda: ts.unstack(C([[1, 2, 3], [4, 5, 6]]), axis=-1), [[1, 4], [2, 5], [3, 6]]),
        (lambda: ts.unstack(C([[1, 2, 3]])), [[1, 2, 3]]),
        (lambda: ts.expand_dims(C([[1, 2], [3, 4]]), 2), [[[1], [2]], [[3], [4]]]),
        (lambda: ts.concat([[[1]], [[2]]], -2), [[1], [2]]),
        (lambda: ts.split([[1, 2]], 2, axis=-1), [[[1]], [[2]]]),
        (lambda: ts.split([1, 2, 3], [1, -1]), [[1], [2, 3]]),
        (lambda: [ts.size(5), ts.transpose(5)], [1, 5]),
        (lambda: ts.dynamic_partition([[1, 2], [3, 4]], [[0, 1], [1, 1]], 2), [[1], [2, 3, 4]]),
        (lambda: ts.where([False, True]), [[1]]),
        (lambda: ts.dynamic_stitch([[0, 2], [2]], [[1, 2], [3]]), [1, 0, 3]),
        (lambda: ts.case([(C(True), 1), (C(True), 2)]), 1),
        (lambda: [V(1.0), C(2.0)], [1, 2]),
        (lambda: [ts.group([V(1.0)]), ts.group([C(1.0)])], [None, None]),
    ]
)
def test_arrays_and_control(build, expected):
    assert_same(run(build()), expected)


@each(
    [
        (lambda: ts.nn.softmax(C([[1.0, 2.0], [1.0, 4.0]]), axis=0), [[0.5, 0.119], [0.5, 0.881]]),
        (
            lambda: ts.exp(ts.nn.log_softmax([[1.0, 2.0], [1.0, 4.0]], 0)),
            [[0.5, 0.119], [0.5, 0.881]],
        ),
        (lambda: ts.nn.log_softmax(ts.ones([1, 1, 2])), [[[-0.693, -0.693]]]),
        (
            lambda: ts.nn.softmax_cross_entropy_with_logits([[[0, 1]]], ts.ones([1, 1, 2])),
            [[0.693]],
        ),
        (lambda: conv(ts.ones([1, 3, 3, 1]), ts.ones([2, 2, 1, 1])), [[4, 2], [2, 1]]),
        (lambda: conv(ts.reshape(ts.range(16.0), [1, 4, 4, 1]), [[[[1.0]]]]), [[0, 2], [8, 10]]),
        (
            lambda: ts.nn.bias_add(ts.zeros([1, 2, 2]), [1, 2], data_format="NCHW"),
            [[[1, 1], [2, 2]]],
        ),
        (lambda: ts.nn.embedding_lookup(C([[3.0, 4.0]]), [0], max_norm=1.0), [[0.6, 0.8]]),
        (lambda: ts.nn.embedding_lookup([C([0, 1]), C([2])], [1, 2], "div"), [1, 2]),
    ]
)
def test_networks(build, expected):
    assert_same(run(build()), expected, tolerance=2e-3)


@each(
    [
        (lambda: grad(ts.rsqrt, 4.0), -0.0625),
        (lambda: grad(ts.nn.relu, 0.0), 0),
        (lambda: grad(lambda x: ts.cast(x, "float64"), 1.0), 1),
        (
            lambda: grad(lambda x: ts.matmul(x, [[1.0, 2.0]], transpose_b=True), [[0.0, 0.0]]),
            [[1, 2]],
        ),
        (lambda: grad(ts.nn.relu6, [1.0, 7.0]), [1, 0]),
        (lambda: grad(lambda x: ts.nn.log_softmax(x)[0], [1.0, 1.0]), [0.5, -0.5]),
        (lambda: grad(lambda x: ts.slice(x, [1], [1]), [1.0, 2.0]), [0, 1]),
        (lambda: grad(lambda x: ts.pad(x, [[1, 0]], "REFLECT"), [1.0, 2.0]), [1, 2]),
        (lambda: grad(ts.cumprod, [1.0, 2.0]), [3, 1]),
        (lambda: grad(lambda x: ts.check_numerics(x, "x")[1], [1.0, 2.0]), [0, 1]),
        (lambda: grad(lambda x: ts.gather(x, [1, 1]), [[1.0], [2.0]]), [[0], [2]]),
        (lambda: grad(lambda x: ts.cond(x[0] > 0, x * x, x), [1.0, 2.0]), [2, 4]),
        (lambda: grad(lambda x: ts.gradients(ts.tanh(x), x), 1.0), -0.6397),
        (lambda: grad(lambda x: ts.gradients(ts.sigmoid(x), x), 1.0), -0.09086),
        (lambda: grad(lambda x: ts.split(x, 2)[0], [1.0, 2.0]), [1, 0]),
        (lambda: grad(lambda x: ts.top_k(x)[0], [1.0, 2.0]), [0, 1]),
        (lambda: grad(lambda x: ts.exp(x)[1], [1.0, 2.0]), [0, 7.389]),
        (
            lambda: grad(lambda x: x * ts.ones([4, 2, 3]), f32(np.ones((2, 3)))),
            np.full((2, 3), f32(4)),
        ),
        (lambda: ts.broadcast_gradient_args([2, 3], [4, 2, 3]), [[0], []]),
        (lambda: grad(lambda x: x ** C([[1.0, 2.0], [1.0, 2.0]]), [[1.0], [2.0]]), [[3], [5]]),
        (lambda: grad(lambda x: ts.cond(x > 1, lambda: ts.log(x), lambda: x * 3), 0.0), 3),
        (
            lambda: grad(
                lambda z: 2 * ts.nn.softmax_cross_entropy_with_logits_v2(z, [[1.0, 2.0]]),
                [[0.0, 1.0]],
            ),
            [[2.6265, 0.6265]],
        ),
        (
            lambda: grad(
                lambda z: ts.nn.softmax_cross_entropy_with_logits(z, [[1.0, 2.0]]), [[0.0, 1.0]]
            ),
            [[0, 0]],
        ),
        (lambda: ts.gradients([(x := C(2.0)) * x, x * 3], [x]), [7]),
        (lambda: ts.gradients((x := C(2.0)) * x, x), [4]),
    ]
)
def test_gradients(build, expected):
    assert_same(run(build()), expected, tolerance=1e-4)


@each(
    [
        (lambda: [V(C(1)), ts.get_variable("v", initializer=C([1, 2]))], [i32(1), i32([1, 2])]),
        (lambda: V(True), np.True_),
        (lambda: [V(1, dtype="float32"), V(1.0).assign(2)], [f32(1), f32(2)]),
        (lambda: ts.get_variable("v", shape=[], initializer=ts.constant_initializer(3)), f32(3)),
        (
            lambda: ts.get_variable("v", None, [2, 2], ts.constant_initializer([1, 2, 3, 4])),
            [[1, 2], [3, 4]],
        ),
        (lambda: ts.get_variable("v", shape=[2], dtype="int32"), i32([0, 0])),
        (lambda: [V(1, name="v"), V(2, name="v")], [1, 2]),
    ]
)
def test_variables(build, expected):
    assert_same(run(build()), expected)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: ts.pow(C(2), -1), "negative power"),
        (lambda: C([1, 2]) * 0.5, "fraction"),
        (lambda: C([1, 2]) < 1.5, "fraction"),
        (lambda: C([1, 2, 3]) + C([10, 20]), "cannot be broadcast"),
        (lambda: ts.reduce_sum(ts.eye(2), 5), "out of range"),
        (lambda: C([1, 2])[5], "index 5"),
        (lambda: ts.gather(C([1, 2]), [5]), "index 5"),
        (lambda: ts.gather(C([1, 2]), [-1]), "index -1"),
        (lambda: ts.slice(C([1, 2, 3]), [1], [5]), "leaves shape"),
        (lambda: ts.case([(C(False), 1)]), "no default"),
        (lambda: V(1).assign_add(0.5), "fraction"),
        (lambda: V([1.0, 2.0]).assign([1, 2, 3]), "cannot store"),
        (lambda: ts.get_variable("v"), "needs a shape"),
        (lambda: [ts.get_variable("v", shape=[]) for _ in range(2)], "already exists"),
    ],
)
def test_what_the_gem_lets_pass_is_an_error(build, cause):
    with pytest.raises(ts.TensorStreamError, match=cause):
        run(build())


def test_static_shapes():
    assert (ts.placeholder("float32", [None, 2]) + 1).shape == [None, 2]
    assert ts.exp(C([1.0, 2.0])).shape == [2]
    assert ts.TensorShape([None, 2]).compatible_with([3, 2])


@pytest.mark.parametrize(("shape", "value"), [([2], [[1, 2], [3, 4]]), ([None], 1)])
def test_a_feed_of_another_rank(sess, shape, value):
    x = ts.placeholder("int32", shape)
    with pytest.raises(ts.ValueError, match="cannot feed"):
        sess.run(x, {x: value})


def test_placeholders_of_one_name_are_fed_apart(sess):
    p, q = (ts.placeholder("boolean", name="p") for _ in range(2))
    assert_same(sess.run(p, q, feed_dict={"p": False, "p_1": True}), [np.False_, np.True_])


def test_control_dependencies_run_first():
    v = V(1.0)
    with ts.control_dependencies([v.assign(5.0)]):
        read = ts.identity(v)
    assert run(read) == 5


def test_breakpoints_are_called_and_formulas_are_whole():
    results = []
    total = (C(1) + 2).breakpoint(lambda tensor, a, b, result: results.append(result))
    run(total)
    assert (results, total.to_math()) == ([3], "(1 + 2)")


def test_a_closed_session_refuses_to_run(sess):
    sess.close()
    with pytest.raises(ts.TensorStreamError, match="closed"):
        sess.run(C(1))


def test_an_unknown_collection_is_empty():
    assert ts.get_collection("nope") == []


def test_random_draws_keep_to_their_bounds():
    ts.set_random_seed(0)
    truncated, whole, uniform, filter, vector = run(
        ts.truncated_normal([5000]),
        ts.random_uniform([99], dtype="int32", maxval=5),
        ts.get_variable("u", shape=[99], initializer=ts.random_uniform_initializer(5, 6)),
        ts.get_variable("filter", shape=[5, 5, 8, 16]),
        ts.get_variable("vector", shape=[600]),
    )
    assert abs(truncated).max() < 2
    assert (whole.dtype, set(whole)) == (i32, {0, 1, 2, 3, 4})
    assert 5 <= uniform.min() < uniform.max() < 6
    assert (abs(filter).max(), abs(vector).max()) == pytest.approx((0.1, 0.0707), rel=0.02)


def test_seeded_ops_draw_alike_but_differently_in_each_run(sess):
    ts.set_random_seed(1)
    twins = [ts.random_uniform([], seed=2) for _ in range(2)]
    (a, b), (c, d) = sess.run(twins), sess.run(twins)
    assert a == b != c == d


@each(
    [
        (lambda: ts.train.MomentumOptimizer(0.1, 0.9), [0.8, 0.46, 0.062]),
        (
            lambda: ts.train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
            [0.62, 0.2224, -0.108352],
        ),
        (lambda: ts.train.AdagradOptimizer(0.1), [0.901227, 0.834737, 0.782299]),
        (lambda: ts.train.RMSPropOptimizer(0.1, centered=True), [0.821826, 0.678849, 0.558930]),
    ]
)
def test_three_training_steps(sess, build, expected):
    w = V(1.0)
    step = build().minimize(w * w)
    sess.run(ts.global_variables_initializer())
    for value in expected:
        sess.run(step)
        assert_same(w.read_value(), value)


def test_a_step_is_counted_after_its_updates_and_yielded():
    w, step = V(1.0), ts.train.create_global_step()
    optimizer = ts.train.GradientDescentOptimizer(ts.train.exponential_decay(0.1, step, 1, 0.5))
    assert run(optimizer.minimize(w * w, global_step=step)) == 1
    assert_same(w.read_value(), f32(0.8))


def test_each_adam_has_powers_of_its_own_and_slots_in_the_variables_dtype():
    w = V(np.float64(1))
    for _ in range(2):
        optimizer = ts.train.AdamOptimizer()
        optimizer.minimize(w * w)
    assert {"beta1_power", "beta1_power_1"} < {v.name for v in ts.global_variables()}
    assert optimizer.get_slot(w, "m").dtype == "float64"


def test_nested_variable_scopes():
    with ts.variable_scope("a", initializer=ts.ones_initializer()), ts.variable_scope("b"):
        v = ts.get_variable("v", shape=[])
    with ts.variable_scope("a/b", reuse=True):
        assert ts.get_variable("v") is v
    assert (v.name, run(v), ts.global_variables()) == ("a/b/v", 1, [v])


def test_a_given_graph_gets_the_variable_once():
    graph = ts.graph()
    made = [ts.train.create_global_step(graph), V(1.0, graph=graph)]
    assert (graph.get_collection("variables"), ts.global_variables()) == (made, [])
    assert [v.name for v in made] == ["global_step", "Variable:0"]


def test_a_variable_named_global_step_is_found():
    step = V(0, name="global_step")
    assert ts.train.get_global_step() is step


# The gem's conventions, which TensorFlow does not share.


@each(
    [
        (lambda: V([1, 2]), f32([1, 2])),
        (lambda: [v := V(1.0), v.assign_add(1.0), v * 1.0], [1, 2, 1]),
        (lambda: [ts.argmax([1, 2]), ts.argmin([1, 2])], [i32(1), i32(0)]),
        (lambda: C(-7) / C(2), i32(-4)),
        (lambda: [ts.max([1, 4], 2), ts.min([1, 4], 2)], [[2, 4], [1, 2]]),
        (lambda: [ts.sum([2, 4]), ts.prod([2, 4]), ts.top_k([2, 4])[0]], [6, 8, [4]]),
        (lambda: [C(1) + C(1.5), ts.add(1, 1.5), ts.sin(1)], [f32(2.5), f32(2.5), f32(np.sin(1))]),
        (lambda: C(1.7, dtype="int32"), i32(1)),
        (lambda: [ts.cast("2", "float32"), ts.cast(2, "string")], [f32(2), "2"]),
        (lambda: [ts.fill(2, 1.0), ts.expand_dims([1])], [[1, 1], [[1]]]),
        (lambda: ts.where([True, False], C([1, 2]), 0), [1, 0]),
        (lambda: [V([1, 2]).assign_add(1), ts.add_n([[1, 2], 1])], [[2, 3], [2, 3]]),
        (lambda: ts.range(3, 0), [0, 1, 2]),
        (
            lambda: [grad(lambda x: C(1.0), [1.0]), grad(lambda x: x * x, [1, 2])],
            [f32([0]), i32([2, 4])],
        ),
        (lambda: ts.cond(C(True), C(1), C(1) / 0), 1),
    ]
)
def test_kept_conventions(build, expected):
    assert_same(run(build()), expected)


def test_run_takes_several_fetches_and_a_last_dict_as_the_feed(sess):
    x = ts.placeholder("int32")
    assert sess.run(x, x + 1, {x: 1}) == [1, 2]


def test_any_tensor_is_fed_and_tensors_may_be_the_values(sess):
    x, one = ts.placeholder("int32"), C(1)
    assert sess.run(x, feed_dict={x: one + 1}) == 2
    assert sess.run(one, feed_dict={one: 2}) == 2


def test_values_outlive_sessions_and_are_read_as_arrays():
    v = V([1.0])
    run(v.assign_add(1))
    assert_same([ts.session().run(v), v.read_value()], [f32([2]), f32([2])])


def test_a_list_as_grad_loss_is_the_gradients():
    w = V(1.0)
    run(ts.train.GradientDescentOptimizer(1).minimize(100 * w, grad_loss=[C(0.25)]))
    assert w.read_value() == 0.75


def test_reuse_creates_a_missing_variable():
    with ts.variable_scope("a", reuse=True):
        assert ts.get_variable("v", shape=[]).name == "a/v"


def test_names():
    p, q = ts.placeholder("float32"), ts.placeholder("float32")
    for _ in range(2):
        with ts.name_scope("n"):
            product, v = p * q, V(1.0)
    assert (q.name, product.name, v.name) == ("Placeholder_2", "n/mul_1", "Variable_2:0")


def test_slot_names():
    w = V(1.0, name="w")
    ts.train.MomentumOptimizer(0.1, 0.9).minimize(w)
    assert ts.global_variables()[-1].name == "variable_v2/momentum"


def test_grey_pixels():
    pytest.importorskip("PIL")
    grey, colour = ts.image.encode_png([[[7]]]), ts.image.encode_png([[[10, 200, 30]]])
    assert_same(
        run(ts.image.decode_png(grey), ts.image.decode_png(colour, 1)),
        [[[[7, 7, 7, 255]]], [[[124]]]],
    )
