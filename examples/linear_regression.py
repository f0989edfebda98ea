"""Fit a line to noisy points by gradient descent."""

import numpy as np

import tensorstream_jax as ts


def main() -> None:
    random = np.random.default_rng(0)
    xs = random.uniform(-1, 1, 200)
    ys = 3 * xs - 2 + random.normal(0, 0.1, 200)

    x, y = ts.placeholder("float32", [None]), ts.placeholder("float32", [None])
    slope, intercept = ts.variable(0.0, name="slope"), ts.variable(0.0, name="intercept")
    loss = ts.reduce_mean((slope * x + intercept - y) ** 2)
    train_op = ts.train.GradientDescentOptimizer(0.1).minimize(loss)

    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        for step in range(200):
            _, error = sess.run(train_op, loss, feed_dict={x: xs, y: ys})
            if step % 50 == 0:
                print(f"step {step}: loss {error:.4f}")
        line = sess.run(slope, intercept)

    print("y = {:.2f} x {:+.2f}".format(*line))
    assert np.allclose(line, [3, -2], atol=0.05), "the model did not learn"


if __name__ == "__main__":
    main()
