"""Datasets and their iterators."""

from collections import namedtuple

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Static, equal_weights, numbers, on_both, raised

Pair = namedtuple("Pair", "left right")
X, Y = numbers(7, 3), np.arange(7)


def rest(tf, sess, fetches, feed=None):
    """What `fetches` give until the iterator ends."""
    found = []
    try:
        while True:
            found.append(sess.run(fetches, feed))
    except tf.errors.OutOfRangeError:
        return found


def drained(tf, dataset, feed=None):
    iterator = tf.data.make_initializable_iterator(dataset)
    element = iterator.get_next()
    with tf.Session() as sess:
        sess.run(iterator.initializer, feed)
        return Static(element), rest(tf, sess, element)


def values(tf, dataset):
    return np.array(drained(tf, dataset)[1]).tolist()


def sentences():
    for length in (2, 0, 3, 1, 4):
        yield list(range(1, length + 1)), "ab"[: length % 3]


def ragged(tf, D):
    return D.from_generator(sentences, (tf.int32, tf.string), ([None], []))


DATASETS = {
    "arrays": lambda tf, D: D.from_tensor_slices((X, Y)).batch(3),
    "list": lambda tf, D: D.from_tensor_slices([[1, 2], [3, 4]]),
    "dict": lambda tf, D: D.from_tensor_slices({"y": [1.0, 2.0], "x": Pair(["a", "é"], X[:2])}),
    "tensors": lambda tf, D: D.from_tensor_slices((tf.range(3) * 2, tf.constant(list("abc")))),
    "one element": lambda tf, D: D.from_tensors((X, 1, "a")).repeat(3).batch(2),
    "range": lambda tf, D: D.zip((D.range(5), D.range(2, 9), D.range(9, 0, -2))).batch(2, True),
    "range of floats": lambda tf, D: D.range(3, output_type=tf.float32).enumerate(5),
    "zip": lambda tf, D: D.zip({"b": D.range(9).batch(2), "a": ragged(tf, D).take(3)}),
    "generator": ragged,
    "generator's args": lambda tf, D: D.from_generator(
        lambda n, text: ({"n": i, "text": text * i} for i in range(n)),
        {"n": tf.float64, "text": tf.string},
        args=(tf.constant(3), "x"),
    ),
    "signature": lambda tf, D: D.from_generator(lambda: X, output_signature=tf.TensorSpec([3])),
    "batches span epochs": lambda tf, D: D.range(5).repeat(3).batch(4),
    "epochs of batches": lambda tf, D: D.range(5).batch(4).repeat(2).prefetch(tf.data.AUTOTUNE),
    "nothing": lambda tf, D: D.range(0).repeat().concatenate(D.range(3).repeat(0)).batch(2),
    "take and skip": lambda tf, D: D.range(4).repeat().skip(3).take(6).take(-1).batch(4),
    "skip all": lambda tf, D: D.range(4).skip(-1).concatenate(D.range(3).skip(5)),
    "shard": lambda tf, D: D.range(11).shard(3, 1).batch(3),
    "concatenate": lambda tf, D: D.range(4).batch(2, True).concatenate(D.range(3).batch(3, True)),
    "unbatch": lambda tf, D: D.from_tensor_slices((X, Y)).batch(3).unbatch().batch(5),
    "pad": lambda tf, D: ragged(tf, D).padded_batch(2),
    "pad to shape": lambda tf, D: ragged(tf, D).padded_batch(2, ([4], []), (-1, "?"), True),
    "pad text": lambda tf, D: D.from_tensor_slices(list("abc")).batch(2).padded_batch(2, [-1]),
    "map": lambda tf, D: (
        D.from_tensor_slices((X, Y))
        .map(lambda x, y: [x * 2, tf.one_hot(y, 7), 1], tf.data.experimental.AUTOTUNE)
        .batch(4)
    ),
    "map batches": lambda tf, D: D.range(5).batch(2).map(lambda x: {"sum": tf.reduce_sum(x)}),
    "map structures": lambda tf, D: (
        D.from_tensor_slices(Pair(Y, {"x": X})).map(lambda p: (p.right["x"][0], p.left)).batch(4)
    ),
    "map text": lambda tf, D: ragged(tf, D).map(lambda x, s: (s, tf.size(x))).batch(3),
    "map to sizes": lambda tf, D: D.range(3).map(lambda n: tf.fill([n], n)).padded_batch(3),
    "map long": lambda tf, D: D.range(600).map(lambda x: x * x).batch(512),
    "py_func": lambda tf, D: (
        ragged(tf, D)
        .map(lambda x, s: tf.py_func(lambda x, s: (x[::-1], s * 2), [x, s], [tf.int32, tf.string]))
        .padded_batch(3, ([None], []))
    ),
    "map with cond": lambda tf, D: (
        D.range(5).map(lambda n: tf.cond(n > 2, lambda: n * 2, lambda: -n)).batch(3)
    ),
    "filter": lambda tf, D: D.range(9).filter(lambda x: tf.equal(x % 4, 1) | (x > 6)).batch(2),
    "filter ragged": lambda tf, D: ragged(tf, D).filter(lambda x, _: tf.size(x) > 1),
    "flat_map": lambda tf, D: D.from_tensor_slices(X[:3]).flat_map(D.from_tensor_slices).batch(4),
    "nested map": lambda tf, D: D.range(4).flat_map(lambda n: D.range(n).map(lambda i: i + 9 * n)),
    "apply": lambda tf, D: (
        D.range(3)
        .apply(tf.data.experimental.shuffle_and_repeat(1, 2))
        .apply(tf.data.experimental.map_and_batch(tf.negative, 4))
    ),
}


@pytest.mark.parametrize("case", DATASETS)
@on_both
def test_elements(tf, case):
    dataset = DATASETS[case](tf, tf.data.Dataset)
    return repr(dataset.element_spec), drained(tf, dataset)


@on_both
def test_descriptions(tf):
    dataset = tf.data.Dataset.from_tensor_slices({"y": Y, "x": (X, X)}).batch(2)
    found = []
    for item in (dataset, dataset.make_one_shot_iterator()):
        found += [item.output_types, tf.data.get_output_types(item), item.element_spec]
        found += [item.output_shapes, tf.data.get_output_shapes(item)]
        assert item.output_classes["y"] is tf.data.get_output_classes(item)["y"] is tf.Tensor
    spec = dataset.element_spec["y"]
    return repr(found), spec == tf.TensorSpec([None], tf.int64), spec == tf.TensorSpec([None])


@on_both
def test_names(tf):
    dataset = tf.data.Dataset.from_tensor_slices((X, Y)).map(lambda x, y: (x + 1, y))
    first, second = tf.data.make_one_shot_iterator(dataset), dataset.make_initializable_iterator()
    with tf.name_scope("input"):
        scoped = first.get_next(), second.make_initializer(dataset)
    x, y = first.get_next()
    made = [x, y, x + 1, x.op, y.op, second.get_next(), second.get_next("batch"), scoped]
    made += [second.initializer, second.make_initializer(dataset, "again"), first.string_handle()]
    with tf.Session() as sess:
        return Static([*made, second.string_handle("own")]), sess.run("IteratorGetNext:1")


@on_both
def test_a_run_advances_once_and_only_if_it_must(tf):
    iterator = tf.data.Dataset.zip((tf.data.Dataset.range(99),) * 2).make_one_shot_iterator()
    a, b = iterator.get_next()
    total = a + b
    with tf.Session() as sess, tf.Session() as other:
        return [
            sess.run([total, a, total * b]),
            sess.run(tf.constant(1)),
            sess.run(total, {a: 10, b: 20}),
            sess.run(total * 2, {total: 4}),
            sess.run(total, {a: 10}),
            raised(tf, sess.run, total, {a: [1, 2]}),
            sess.run(a.op),
            sorted(sess.run([a, iterator.get_next()[0]])),
            other.run(a),
            a.eval(session=sess),
        ]


@on_both
def test_placeholders_are_read_at_the_initialisation(tf):
    data, size = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.int64, [])
    scale = tf.placeholder_with_default(1.0, [])
    dataset = tf.data.Dataset.from_tensor_slices(data).map(lambda x: x * scale).batch(size)
    iterator = dataset.make_initializable_iterator()
    batch, v = iterator.get_next(), tf.Variable(1.0)
    with tf.Session() as sess:
        found = [raised(tf, sess.run, batch), raised(tf, sess.run, iterator.initializer)]
        sess.run(tf.group(iterator.initializer, v.initializer), {data: X, size: 4})
        found += [rest(tf, sess, batch * v, {scale: 5.0}), raised(tf, sess.run, batch)]
        iterator.initializer.run({data: X[:2].tolist(), size: 1, scale: 2.0})
        return Static(batch), found, rest(tf, sess, batch)


@on_both
def test_computed_inputs_are_those_of_the_initializers_run(tf):
    noise, table = tf.random_uniform([3]), tf.constant(numbers(600, 2)) * 2
    dataset = tf.data.Dataset.from_tensor_slices((noise, [5, 0, 599]))
    iterator = dataset.map(lambda x, i: (x, table[i])).batch(3).make_initializable_iterator()
    with tf.Session() as sess:
        drawn, _ = sess.run([noise, iterator.initializer])
        given, rows = sess.run(iterator.get_next())
    return given.tolist() == drawn.tolist(), rows


@on_both
def test_control_dependencies(tf):
    iterator = tf.data.Dataset.range(5).make_initializable_iterator()
    count, following = tf.Variable(0), iterator.get_next()
    with tf.control_dependencies([iterator.initializer, count.assign_add(1)]):
        first = iterator.get_next()
    with tf.Session() as sess:
        sess.run(count.initializer)
        return [sess.run(x) for x in (first, following, following, first, count)]


@on_both
def test_branches(tf):
    a, b, c = (tf.data.Dataset.range(n, 99).make_one_shot_iterator() for n in (0, 30, 60))
    training, outside = tf.placeholder(tf.bool, []), c.get_next()
    x = tf.cond(training, lambda: a.get_next() + 100 * outside, b.get_next) + 1
    with tf.Session() as sess:
        return [sess.run(x, {training: flag}) for flag in (True, False, False, True)]


@on_both
def test_py_func_is_called_once_for_each_element(tf):
    seen = []
    dataset = tf.data.Dataset.range(5).map(
        lambda n: tf.reshape(tf.py_func(lambda n: seen.append(n) or n, [n], tf.int64), [])
    )
    return values(tf, dataset.batch(5)), seen


@on_both
def test_training_ends_without_a_step(tf):
    dataset = tf.data.Dataset.from_tensor_slices((X, Y.astype(np.float32))).batch(3).repeat(2)
    x, y = dataset.make_one_shot_iterator().get_next()
    w, step = tf.Variable(tf.zeros([3, 1])), tf.train.get_or_create_global_step()
    loss = tf.reduce_mean(tf.square(tf.matmul(x, w)[:, 0] - y))
    train = tf.train.AdamOptimizer(0.1).minimize(loss, step)
    with tf.Session() as sess:
        equal_weights(tf, sess)
        return rest(tf, sess, [train, loss]), raised(tf, sess.run, train), sess.run([w, step])


@on_both
def test_reinitializable_iterator(tf):
    train, test = tf.data.Dataset.range(5).batch(2), tf.data.Dataset.range(7, 9).batch(2, True)
    iterator = tf.data.Iterator.from_structure(train.output_types, train.output_shapes)
    batch, starts = iterator.get_next(), [iterator.make_initializer(d) for d in (train, test)]
    unshaped = tf.data.Iterator.from_structure((tf.int32, {"a": tf.string})).get_next()
    with tf.Session() as sess:
        epochs = [(sess.run(start), rest(tf, sess, batch)) for start in starts * 2]
    wrong = [train.unbatch(), tf.data.Dataset.from_tensors([1.0]), train.enumerate()]
    refusals = [raised(tf, iterator.make_initializer, dataset) for dataset in wrong]
    return Static([batch, unshaped]), epochs, refusals, raised(tf, lambda: iterator.initializer)


@on_both
def test_string_handles(tf):
    train = tf.data.Dataset.range(9).make_one_shot_iterator()
    test = tf.data.Dataset.range(20, 22).make_initializable_iterator()
    floats = tf.data.Dataset.from_tensors(1.0).make_one_shot_iterator()
    handle = tf.placeholder(tf.string, [])
    x = tf.data.Iterator.from_string_handle(handle, tf.int64, []).get_next() * 2
    with tf.Session() as sess:
        a, b, c = sess.run([item.string_handle() for item in (train, test, floats)])
        found = [raised(tf, sess.run, x, feed) for feed in ({}, {handle: b}, {handle: c})]
        found += [sess.run(x, {handle: a}), sess.run(test.initializer)]
        return found, rest(tf, sess, x, {handle: b}), sess.run(x, {handle: a}), type(a).__name__


@on_both
def test_shuffle(tf):
    digits = tf.data.Dataset.range(40)
    local = np.array(values(tf, digits.shuffle(5).batch(8))).ravel()
    fresh = values(tf, digits.shuffle(99).batch(40).repeat(2))
    fixed = values(tf, digits.shuffle(99, reshuffle_each_iteration=False).repeat(2).batch(40))
    cached = values(tf, digits.shuffle(99).cache().repeat(2).batch(40))
    seeded = [values(tf, digits.shuffle(9, seed).repeat(2).batch(40)) for seed in (1, 1, 2)]
    return {
        "whole": [sorted(epoch) for epoch in (local.tolist(), *fresh, *seeded[0])],
        "buffer": int((local - np.arange(40)).max()) < 5,
        "epochs": [first == second for first, second in (fresh, fixed, cached, seeded[0])],
        "seeds": [seeded[0] == other for other in seeded],
    }


@pytest.mark.filterwarnings("ignore:Seed 1 from outer graph")
@on_both
def test_the_graphs_seed_decides_shuffles_and_draws(tf):
    def orders(seed):
        tf.reset_default_graph()
        tf.set_random_seed(seed)
        digits = tf.data.Dataset.range(20)
        noisy = digits.map(lambda _: tf.random_uniform([], 0, 10**9, tf.int64))
        return [values(tf, d.batch(10)) for d in (digits.shuffle(20), digits.shuffle(20), noisy)]

    first = orders(1)
    return first == orders(1), first == orders(None), first[0] == first[1], np.unique(first[2]).size


@on_both
def test_a_cache_spares_its_source(tf):
    calls = []
    dataset = tf.data.Dataset.from_generator(lambda: calls.append(1) or range(4), tf.int32)
    return values(tf, dataset.cache().repeat(3).batch(6)), len(calls)


@on_both
def test_an_iterator_goes_on_after_a_bad_element(tf):
    dataset = tf.data.Dataset.from_tensor_slices([0, 7, 1]).map(lambda i: tf.gather([4, 5], i))
    x = dataset.batch(1).repeat(2).make_one_shot_iterator().get_next()
    with tf.Session() as sess:
        return sess.run(x), raised(tf, sess.run, x), sess.run(x), sess.run(x)


def failing(error):
    yield 1
    raise error


BAD_DATASETS = {
    "scalar slices": lambda tf, D: D.from_tensor_slices(1),
    "unequal slices": lambda tf, D: D.from_tensor_slices((X, Y[1:])),
    "unequal when run": lambda tf, D: D.from_tensor_slices(
        (X, tf.placeholder_with_default([1], [None]))
    ),
    "ragged list": lambda tf, D: D.from_tensor_slices([[1], [1, 2]]),
    "no step": lambda tf, D: D.range(0, 3, 0),
    "no bounds": lambda tf, D: D.range(),
    "empty batch": lambda tf, D: D.range(3).batch(0),
    "float batch": lambda tf, D: D.range(3).batch(2.0),
    "empty buffer": lambda tf, D: D.range(3).shuffle(0),
    "no such shard": lambda tf, D: D.range(3).shard(2, 2),
    "ragged batch": lambda tf, D: ragged(tf, D).batch(2),
    "short padding": lambda tf, D: ragged(tf, D).padded_batch(2, ([1], [])),
    "padding's rank": lambda tf, D: D.range(3).padded_batch(2, [3]),
    "padding's dtype": lambda tf, D: D.range(3).padded_batch(2, [], "a"),
    "scalar unbatch": lambda tf, D: D.range(3).unbatch(),
    "other dtype": lambda tf, D: D.range(3).concatenate(D.from_tensors(1.0)),
    "zip of a list": lambda tf, D: D.zip([D.range(3), D.range(3)]),
    "no predicate": lambda tf, D: D.range(3).filter(lambda x: x),
    "generator object": lambda tf, D: D.from_generator(sentences(), tf.int32),
    "no types": lambda tf, D: D.from_generator(sentences),
    "yielded shape": lambda tf, D: D.from_generator(lambda: X, tf.float32, [2]),
    "yielded structure": lambda tf, D: D.from_generator(lambda: Y, (tf.int32, tf.int32)),
    "ValueError": lambda tf, D: D.from_generator(lambda: failing(ValueError()), tf.int32),
    "KeyError": lambda tf, D: D.from_generator(lambda: failing(KeyError()), tf.int32),
    "loop": lambda tf, D: iter(D.range(3)),
    "one shot": lambda tf, D: D.from_tensors(tf.placeholder(tf.int32)).make_one_shot_iterator(),
}


@pytest.mark.parametrize("case", BAD_DATASETS)
@on_both
def test_errors(tf, case):
    return raised(tf, lambda: drained(tf, BAD_DATASETS[case](tf, tf.data.Dataset)))
