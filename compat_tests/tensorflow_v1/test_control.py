from compat_tests.tensorflow_v1.twins import on_both, raised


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
