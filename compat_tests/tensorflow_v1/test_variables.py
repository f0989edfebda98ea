"""Variables, their scopes, and gradients."""

import numpy as np

from compat_tests.tensorflow_v1.twins import Static, Unnamed, numbers, on_both, raised


@on_both
def test_making_variables(tf):
    first = tf.Variable([1, 2])
    made = [
        first,
        tf.Variable(np.ones(2), False, name="w"),
        tf.Variable(0, dtype=tf.float32, name="w"),
        tf.Variable(first.initialized_value() * 2),
        tf.Variable(lambda: tf.constant("text")),
        tf.Variable(1.0, collections=[tf.GraphKeys.LOCAL_VARIABLES], trainable=False),
    ]
    lists = [tf.global_variables(), tf.trainable_variables("w"), tf.local_variables()]
    lists += [tf.model_variables(), tf.moving_average_variables(), tf.all_variables()]
    facts = first.op.name, first.initializer, first.initial_value, first.trainable, bool(first)
    return made, lists, facts, raised(tf, tf.Variable, tf.placeholder(tf.float32, [None]))


@on_both
def test_assigning(tf):
    v = tf.Variable([1.0, 2.0])
    steps = [
        *(tf.assign(v, [3, 4]), tf.assign_add(v, [1, 1]), tf.assign_sub(v, [2, 0])),
        *(v.assign([5, 6]), v.assign_add([1, 2]), v.assign_sub([1, 1])),
        *(tf.scatter_update(v, [0], [9]), tf.scatter_add(v, [1], [1]), tf.scatter_sub(v, [1], [3])),
    ]
    with tf.control_dependencies([tf.assign_add(v, [1, 1])]):
        after = v.read_value() + 0
    with tf.Session() as sess:
        ready = [tf.is_variable_initialized(v), tf.report_uninitialized_variables()]
        seen = [sess.run(ready), v.initializer.run(), sess.run(ready)]
        seen += [(sess.run(step), v.eval()) for step in steps] + [after.eval()]
        v.load([7, 8])
        return seen, sess.run(v.value()), Static(steps)


@on_both
def test_initializer_ops(tf):
    v = tf.Variable(1)
    made = [tf.global_variables_initializer(), tf.local_variables_initializer()]
    made += [tf.variables_initializer([v], "mine"), tf.initialize_all_variables()]
    return made, tf.initialize_variables([v]), tf.initialize_local_variables()


@on_both
def test_scopes_and_reuse(tf):
    with tf.variable_scope("a") as a:
        w = tf.get_variable("w", [2])
        with tf.name_scope("n"), tf.variable_scope("b") as b:
            v, x = tf.get_variable("v", (), tf.int32), w + 1
        refused = [raised(tf, tf.get_variable, "w", [2]), raised(tf, tf.get_variable, "u")]
        a.reuse_variables()
        shared = [tf.get_variable("w") is w, tf.get_variable_scope().reuse]
        refused += [raised(tf, tf.get_variable, *wrong) for wrong in [("u", [1]), ("w", [3])]]
    with tf.variable_scope("other"), tf.variable_scope(b, reuse=True) as again:
        shared += [tf.get_variable("v", dtype=tf.int32) is v, again.name, b.reuse]
        y = w + 1
    with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
        shared += [tf.get_variable("w") is w, isinstance(a, tf.VariableScope)]
        u = tf.get_variable("u", initializer=[1, 2])
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        shared.append(tf.get_variable("a/w") is w)
    names = a.name, b.name, b.original_name_scope, [v.name for v in b.trainable_variables()]
    tf.Variable(1, name="taken")
    return Static([w, x, y, tf.get_variable("taken", [])]), v, u, refused, shared, names


@on_both
def test_default_names_count_afresh_when_a_scope_is_reopened(tf):
    def model():
        found = []
        for _ in range(2):
            with tf.variable_scope(None, "layer") as scope:
                found += [scope.name, Static(tf.get_variable("w", []) + 1)]
        return found

    built = model() + model()
    for reuse in (False, tf.AUTO_REUSE):
        with tf.variable_scope("net", reuse=reuse) as net:
            built += model()
    with tf.variable_scope(net):
        return built + model()


@on_both
def test_what_a_scope_passes_on(tf):
    def twos(shape, dtype=None, partition_info=None):
        return tf.constant(2, dtype, shape)

    def doubled(getter, name, *args, **options):
        return getter(name, *args, **options) * 2

    with tf.variable_scope("a", initializer=twos, regularizer=lambda v: v * 3, dtype=tf.float64):
        made = [tf.get_variable("w", [2]), tf.get_variable("b", 1, regularizer=tf.no_regularizer)]
        made.append(tf.get_local_variable("count", []))
        with tf.variable_scope("b", custom_getter=doubled):
            made.append(Unnamed(tf.get_variable("c", [])))
    losses = map(tf.convert_to_tensor, tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES))
    return made, Unnamed(list(losses)), tf.local_variables()


@on_both
def test_templates(tf):
    def scaled(x):
        return x * tf.get_variable("scale", initializer=2.0)

    first, second = tf.make_template("t", scaled), tf.make_template("t", scaled)
    return Unnamed([first(1.0), first(2.0), second(3.0)]), tf.global_variables()


@on_both
def test_gradients(tf):
    x, unused, count = tf.constant(numbers(3)), tf.Variable([1.0]), tf.constant(2)
    y = x * x
    return Unnamed(
        [
            tf.gradients(y, x),
            tf.gradients([y, x * 3], [x, unused, x, y]),
            tf.gradients(y, [x], grad_ys=[[1.0, 0.0, 2.0]]),
            tf.gradients(y, [unused], unconnected_gradients=tf.UnconnectedGradients.ZERO),
            tf.gradients(tf.stop_gradient(y), [x]),
            tf.gradients(y * x, [x, y], stop_gradients=y),
            tf.gradients(count * count, [count]),
            tf.gradients(tf.gradients(y * x, x)[0], x),
        ]
    )
