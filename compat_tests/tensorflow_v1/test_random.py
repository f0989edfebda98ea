"""Random tensors and initializers. Their numbers differ, so their statistics are compared."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Static, on_both, raised

SHAPE, KERNEL = [50000], [5, 5, 40, 60]


def statistics(values):
    values = np.float64(values)
    return np.array([values.mean(), values.std(), *np.quantile(values, [0.01, 0.25, 0.99])])


@on_both(tolerance=0.03)
def test_distributions(tf):
    tf.random.set_random_seed(1)
    logits = np.log(np.float32([[0.1, 0.3, 0.6]]))
    draws = [
        tf.random_normal(SHAPE, 1.0, 0.5),
        tf.random.normal(SHAPE, stddev=tf.constant(2.0, tf.float64), dtype=tf.float64),
        tf.truncated_normal(SHAPE, -1, 2),
        tf.random_uniform(SHAPE),
        tf.random_uniform(SHAPE, maxval=2.0),
        tf.random.uniform(SHAPE, -2, 3, name="given"),
        tf.random_uniform(SHAPE, 3, 8, tf.int32),
        tf.multinomial(logits, 50000),
        tf.random.categorical(logits, 50000, tf.int32),
    ]
    return Static(draws), list(map(statistics, tf.Session().run(draws)))


@on_both
def test_shuffles_and_crops(tf):
    tf.set_random_seed(1)
    grid = np.arange(12).reshape(3, 4)
    shuffled, crop = tf.random_shuffle(grid), tf.random_crop(grid, [2, 2])
    with tf.Session() as sess:
        runs = [sess.run([shuffled, crop]) for _ in range(100)]
    return Static([shuffled, crop]), [sorted({str(x) for x in seen}) for seen in zip(*runs)]


@on_both
def test_a_seed_repeats_the_draws_in_each_session(tf):
    x = tf.random_normal([4], seed=3)
    first, second = ([sess.run(x), sess.run(x)] for sess in (tf.Session(), tf.Session()))
    return np.array_equal(first, second), np.array_equal(*first)


@on_both(tolerance=0.04)
def test_random_initializers(tf):
    tf.set_random_seed(1)
    recipes = [
        tf.random_normal_initializer(0.01, 0.03),
        tf.truncated_normal_initializer(stddev=0.03),
        tf.random_uniform_initializer(-0.02, 0.05),
        tf.glorot_uniform_initializer(),
        tf.glorot_normal_initializer(),
        tf.uniform_unit_scaling_initializer(1.4),
        tf.variance_scaling_initializer(),
        tf.variance_scaling_initializer(2.0, "fan_out", "untruncated_normal"),
        tf.orthogonal_initializer(0.9),
        *[tf.initializers.he_normal(), tf.initializers.he_uniform()],
        *[tf.initializers.lecun_normal(), tf.initializers.lecun_uniform()],
    ]
    weights = [tf.get_variable(f"w{i}", KERNEL, initializer=x) for i, x in enumerate(recipes)]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        seen = [statistics(values / 0.03) for values in sess.run(weights)]
    return Static(weights), seen, [type(recipe).__name__ for recipe in recipes]


@on_both
def test_fixed_initializers(tf):
    recipes = [
        tf.zeros_initializer,
        tf.ones_initializer(),
        tf.constant_initializer(),
        tf.constant_initializer(0.1),
        tf.constant_initializer([1, 2, 3]),
        tf.constant_initializer(np.arange(6.0).reshape(2, 3), verify_shape=True),
        tf.initializers.identity(2.0),
    ]
    variables = [tf.get_variable(f"v{i}", [2, 3], initializer=x) for i, x in enumerate(recipes)]
    called = [
        tf.ones_initializer(tf.int32)([2]),
        tf.zeros_initializer()(tf.TensorShape([2]), tf.int64),
        tf.constant_initializer(7, tf.int32)(shape=[], partition_info=None),
    ]
    return variables, called


@on_both
def test_initializers_keep_their_options(tf):
    recipes = [
        tf.initializers.zeros(),
        tf.initializers.random_normal(seed=1),
        tf.initializers.truncated_normal(),
        tf.initializers.random_uniform(),
        tf.initializers.glorot_uniform(),
        tf.initializers.he_normal(),
    ]
    copies = [type(recipe).from_config(recipe.get_config()) for recipe in recipes]
    return [sorted(copy.get_config().items()) for copy in copies], recipes[2].stddev


@pytest.mark.parametrize(
    "mistake",
    [
        lambda tf: tf.random_uniform([2], dtype=tf.int32),
        lambda tf: tf.variance_scaling_initializer(mode="fan"),
        lambda tf: tf.orthogonal_initializer()([3]),
        lambda tf: tf.initializers.identity()([3]),
        lambda tf: tf.constant_initializer([1, 2, 3])([2]),
        lambda tf: tf.Session().run(tf.random_crop([1, 2], [3])),
    ],
)
@on_both
def test_mistakes(tf, mistake):
    return raised(tf, mistake, tf)
