"""Tell two overlapping clouds of points apart with a linear classifier."""

import numpy as np

import tensorstream_jax as ts


def clouds(random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    labels = random.integers(2, size=(count, 1))
    return random.normal(size=(count, 2)) + labels * [3, -2], labels


def main() -> None:
    random = np.random.default_rng(0)
    x, y = ts.placeholder("float32", [None, 2]), ts.placeholder("float32", [None, 1])
    logits = x @ ts.variable(ts.zeros([2, 1]), name="weights") + ts.variable(0.0, name="bias")
    loss = ts.reduce_mean(ts.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=logits))
    train_op = ts.train.MomentumOptimizer(0.1, momentum=0.9).minimize(loss)
    accuracy = ts.reduce_mean(ts.cast(ts.equal(logits > 0, y > 0), "float32"))

    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        for _ in range(300):
            points, labels = clouds(random, 32)
            sess.run(train_op, feed_dict={x: points, y: labels})
        points, labels = clouds(random, 1000)
        score = sess.run(accuracy, feed_dict={x: points, y: labels})

    print(f"accuracy on new points: {score:.1%}")
    assert score > 0.94, "the model did not learn"


if __name__ == "__main__":
    main()
