"""Math and arrays of `compat.v1`: central results, and what is refused."""

import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tests.checks import assert_same

MATRIX = np.float32([[1, 2, 3], [4, 5, 6]])


def test_meanings_that_differ_from_the_engines():
    results = [tf.argmax(MATRIX, 1), tf.divide(7, 2), tf.range(-2, 0), tf.truncatediv(-7, 2)]
    expected = [np.int64([2, 2]), np.float64(3.5), np.int32([-2, -1]), np.int32(-3)]
    assert_same(tf.Session().run(results), expected)


def test_functions_made_of_others_work_eagerly():
    with ts.eager.Context().as_default():
        results = [
            tf.reverse_sequence(MATRIX, [2, 3], 1),
            tf.pad([1], [[1, 0]], constant_values=9),
            tf.repeat([1, 2], [2, 1]),
            tf.trace(MATRIX),
            tf.initializers.identity()([1, 2]),
        ]
    expected = [[[2, 1, 3], [6, 5, 4]], [9, 1], [1, 1, 2], 6, [[1, 0]]]
    assert [x.numpy().tolist() for x in results] == expected


def test_fed_shifts_and_random_offsets_compile_once():
    shift = tf.placeholder(tf.int32, [])
    results = [tf.roll(MATRIX, shift, 1), tf.random_crop(MATRIX, [1, 2])]
    sess = tf.Session()
    sess.run(results, {shift: 0})
    before = sess.compilation_report().programs
    rows = [sess.run(results, {shift: n})[0][0].tolist() for n in (1, 2, 3)]
    assert rows == [[3, 1, 2], [2, 3, 1], [1, 2, 3]]
    assert sess.compilation_report().programs == before


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tf.matrix_diag([1.0], k=1), "k of matrix_diag"),
        (lambda: tf.gather_nd(MATRIX, [[5]], bad_indices_policy="IGNORE"), "bad_indices_policy"),
        (lambda: tf.matmul(MATRIX, MATRIX.T, output_type=tf.float64), "output_type of matmul"),
        (lambda: tf.image.decode_jpeg(b"", ratio=2), "ratio of decode_jpeg"),
    ],
)
def test_an_option_that_is_not_honoured_is_refused(call, cause):
    with pytest.raises(NotImplementedError, match=cause):
        call()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tf.where(MATRIX > 2, MATRIX, 0.0), "to broadcast, use tf.where_v2"),
        (lambda: tf.reverse_sequence(tf.placeholder(tf.float32), [1], 1), "use set_shape"),
        (lambda: tf.reverse_sequence(MATRIX, [1, 1], 0), "must differ"),
        (lambda: tf.gather(MATRIX, [[0], [1]], axis=0, batch_dims=1), "one of the 1 batch axes"),
    ],
)
def test_errors_name_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_an_optimizer_that_is_written_by_its_private_methods_is_refused():
    class Own(tf.train.Optimizer):
        def _apply_dense(self, grad, var):
            return var.assign_sub(grad)

    with pytest.raises(NotImplementedError, match="override apply_gradients"):
        Own(False, "Own").minimize(tf.Variable(1.0) * 2)
