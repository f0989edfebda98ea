"""Making, rearranging and picking from tensors."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Static, Unnamed, numbers, on_both, raised

X, MATRIX = numbers(2, 3, 4), numbers(3, 4, seed=1)


def batch_of(tf, value):
    """`value`, with a first size that only the run knows."""
    return tf.placeholder_with_default(value, [None, *np.shape(value)[1:]])


@on_both
def test_fillings(tf):
    x, unfed = batch_of(tf, MATRIX), tf.placeholder(tf.int32, [2])
    return [
        *[tf.zeros([2, 3]), tf.zeros(2, tf.int32), tf.ones((), tf.bool), tf.zeros([1], tf.string)],
        *[tf.ones([tf.shape(x)[0], x.shape[1]]), tf.zeros(tf.shape(x)), tf.ones(unfed.shape)],
        *[tf.zeros_like(x), tf.ones_like(x, tf.int64), tf.zeros_like(unfed), tf.ones_like(unfed)],
        *[tf.fill([2, 1], 7), tf.fill(tf.shape(x), 0.5), tf.fill([1], "a")],
        *[tf.eye(2), Unnamed(tf.eye(2, 3, [2], tf.int32))],
        *[tf.one_hot([0, 2, -1], 3), tf.one_hot(np.uint8([[1]]), 2, 5, -5, 0)],
        tf.one_hot([1], 2, dtype=tf.int32),
    ]


@on_both
def test_ranges(tf):
    count = tf.constant(3, tf.int64)
    return [
        *[tf.range(4), tf.range(0), tf.range(3, 0, -1), tf.range(-2, 0), tf.range(0, 1, 0.25)],
        *[tf.range(count), tf.range(3, dtype=tf.float32), tf.range(1, count, name="steps")],
        tf.range(tf.shape(batch_of(tf, X))[0]),
        *[tf.linspace(-1.0, 1.0, 5), tf.lin_space(0, 1, 3)],
        Unnamed([tf.meshgrid([1, 2, 3], [4, 5]), tf.meshgrid([1.0], X[0, 0], [2.0, 3.0])]),
        Unnamed(tf.meshgrid([1, 2, 3], [4, 5], indexing="ij")),
    ]


@on_both
def test_measures(tf):
    x, unfed = batch_of(tf, X), tf.placeholder(tf.float32, [2, 5])
    measures = [[tf.shape(y), tf.size(y), tf.rank(y)] for y in (x, unfed)]
    return measures, tf.shape(x, out_type=tf.int64), tf.shape_n([x, MATRIX])


@on_both
def test_rearranging(tf):
    x = batch_of(tf, X)
    return [
        *[tf.identity(x), tf.identity(3, name="three"), tf.ensure_shape(x, [2, None, 4])],
        *[tf.reshape(x, [-1, 12]), tf.reshape(x, [tf.shape(x)[0], x.shape[1] * 2, 2])],
        *[tf.expand_dims(x, -1), tf.expand_dims(x, dim=1), tf.squeeze(X[:1, :, :1])],
        *[tf.squeeze(x[:, :1], squeeze_dims=[1]), tf.transpose(x), tf.transpose(x, [1, 0, 2])],
        *[tf.tile(x, [1, 2, 1]), tf.broadcast_to([1, 2], [2, 2]), tf.reverse(x, [1])],
        *[tf.reverse_v2(x, [0, -1]), tf.roll(x, -1, 2), tf.roll(x, [1, 5], [0, 1])],
        *[tf.pad(MATRIX, [[1, 0], [0, 2]]), tf.pad(MATRIX, [[1, 0], [0, 2]], "reflect")],
        *[
            tf.pad(x, [[0, 0], [1, 1], [0, 0]], constant_values=-1),
            tf.pad(["a"], [[1, 0]], constant_values="b"),
        ],
        *[tf.depth_to_space(X[None], 2), tf.space_to_depth(X.reshape(1, 2, 4, 3), 2)],
        tf.reverse_sequence(x, [3, 1], seq_dim=1),
        tf.reverse_sequence(x, np.int64([2, 0, 1, 2]), seq_axis=0, batch_axis=2),
        Unnamed([tf.repeat(MATRIX, 2, 1), tf.repeat(x, [0, 2], 0), tf.repeat([[1, 2]], 2)]),
    ]


@on_both
def test_joining_and_splitting(tf):
    x = batch_of(tf, X)
    return [
        *[tf.concat([x, X], 1), tf.concat([[1], [2, 3]], axis=0), Unnamed(tf.concat(x, 0))],
        *[tf.stack([x, x], -1), tf.stack([tf.shape(x)[0], 5]), tf.stack([1.0, 2.0]), tf.stack(X)],
        *[tf.split(x, 2, 2), tf.split(x, [1, -1], axis=1), tf.split(x, 1), tf.unstack(x, axis=1)],
        *[tf.unstack(x, 2), tf.dynamic_partition(MATRIX, [1, 0, 1], 2)],
        tf.dynamic_stitch([[2], [0, 1]], [MATRIX[:1], MATRIX[1:]]),
    ]


@on_both
def test_picking(tf):
    x, places = batch_of(tf, X), np.int32([[2, 0], [1, 1]])
    return [
        *[tf.slice(x, [0, 1, 0], [-1, 2, 1]), x[:, tf.newaxis, 0], tf.strided_slice(x, [0], [1])],
        tf.strided_slice(X, [1, 0, 0], [0, 0, 0], [1, 1, -2], 4, 5, new_axis_mask=2),
        tf.strided_slice(X, [0, 1], [0, 2], ellipsis_mask=1, shrink_axis_mask=2),
        *[tf.gather(x, [1, 1]), tf.gather(x, places, axis=2), tf.gather(X, places, batch_dims=1)],
        *[tf.gather(X, places, axis=2, batch_dims=1), Unnamed(tf.batch_gather(X, places))],
        *[tf.gather_nd(x, places[1:]), Unnamed(tf.gather_nd(X, places, batch_dims=1))],
        *[tf.scatter_nd([[2], [0], [2]], MATRIX, [4, 4]), tf.boolean_mask(x, X[..., 0] > 0)],
        *[tf.sequence_mask([1, 3], 4), tf.sequence_mask(batch_of(tf, [2, 0]), dtype=tf.float32)],
    ]


@on_both
def test_where_lines_up_leading_axes_and_where_v2_trailing_ones(tf):
    square, flags = MATRIX[:, :3], [True, False, False]
    return [
        *[tf.where(flags, square, -square), tf.where(square > 0, square, -square)],
        *[tf.where(True, square, -square), tf.where(square > 0), tf.where_v2(flags)],
        *[tf.where_v2(flags, square, -square), tf.where_v2(square > 0, square, 0.0)],
    ]


@on_both
def test_order_and_distinct_elements(tf):
    items = [7, 2, 7, 5]
    return [
        Unnamed([tf.sort(X, 1), tf.argsort(X, direction="DESCENDING")]),
        *[tf.unique(items), tf.unique(["b", "a", "b"], tf.int64).idx, tf.setdiff1d(items, [7])],
        tf.unique_with_counts(items),
    ]


@on_both
def test_gradients(tf):
    x = tf.constant(X)
    results = [
        tf.gather(x, [[2, 2], [0, 1]], batch_dims=1),
        tf.pad(x, [[1, 0]] * 3, constant_values=2.0),
        tf.reverse_sequence(x, [2, 3], 1),
        tf.roll(x, 1, 1),
        tf.where_v2(MATRIX > 0, x, 1.0),
        tf.split(x, 2)[1],
    ]
    weighted = [y * numbers(*y.shape.as_list()) for y in results]
    return Unnamed([tf.convert_to_tensor(tf.gradients(y, x)[0]) + X for y in weighted])


@on_both
def test_static_shapes_of_what_is_partly_known(tf):
    x, free = tf.placeholder(tf.float32, [None, None, 4]), tf.placeholder(tf.float32)
    count = tf.shape(x)[0]
    return Static(
        [
            *[tf.reshape(x, [count, -1, 2]), tf.zeros([count, 3]), tf.tile(x, [count, 1, 2])],
            *[tf.reshape(free, [-1, 3]), tf.transpose(free, [1, 0]), tf.concat([x, x], 2)],
            *[tf.reverse_sequence(x, [1], 1), tf.roll(x, 1, 2), tf.where(x > 0, x, x)],
            *[tf.pad(x, [[1, 1]] * 3, constant_values=1), tf.where_v2(x > 0, x, 0.0)],
            *[tf.one_hot(tf.argmax(x, 2), 5), tf.reduce_sum(free), tf.gather(x, [0], axis=2)],
        ]
    )


@pytest.mark.parametrize(
    "mistake",
    [
        lambda tf: tf.reshape(X, [5, -1]),
        lambda tf: tf.expand_dims(X),
        lambda tf: tf.concat([tf.constant(X), tf.constant(MATRIX)], 0),
        lambda tf: tf.concat([tf.constant([1]), tf.constant([1.0])], 0),
        lambda tf: tf.split(X, 2, 1),
        lambda tf: tf.unstack(batch_of(tf, X)),
        lambda tf: tf.where(X > 0, X, 0.0),
        lambda tf: tf.where(X > 0, X),
        lambda tf: tf.ensure_shape(X, [2, 3]),
        lambda tf: tf.meshgrid([1], [2], indexing="yx"),
        lambda tf: tf.Session().run(tf.range(batch_of(tf, [3])[0], 0)),
        lambda tf: tf.Session().run(tf.gather(X, [2])),
        lambda tf: tf.Session().run(tf.ensure_shape(batch_of(tf, X), [5, 3, 4])),
        lambda tf: tf.Session().run(tf.reverse_sequence(X, [4, 1], 1)),
    ],
)
@on_both
def test_mistakes(tf, mistake):
    return raised(tf, mistake, tf)


@on_both
def test_sparse_to_dense(tf):
    labels = tf.constant([[2], [0]])
    places = tf.concat([tf.expand_dims(tf.range(2), 1), labels], 1)
    return (
        tf.sparse_to_dense(places, tf.stack([2, 3]), 1.0, 0.0),
        tf.sparse_to_dense([1, 3], [4], [5, 6], -1),
        tf.sparse_to_dense(1, [3], True, False),
        raised(tf, lambda: tf.Session().run(tf.sparse_to_dense([1, 1], [3], 1))),
    )


@on_both
def test_indexed_slices(tf):
    x = tf.constant([[1.0], [2.0], [4.0]])
    rows = tf.IndexedSlices(x, tf.constant([0, 2, 0]), tf.constant([4, 1]))
    is_sparse = isinstance(tf.gradients(x * x, x)[0], tf.IndexedSlices)
    return Unnamed([tf.reduce_sum(rows, 1), tf.convert_to_tensor(rows)]), rows.values, is_sparse
