"""Classify Fisher's irises with one hidden layer. The data comes with mlxtend."""

import numpy as np
from mlxtend.data import iris_data

import tensorstream_jax as ts


def dense(x: ts.Tensor, units: int, name: str) -> ts.Tensor:
    with ts.variable_scope(name):
        weights = ts.get_variable("weights", shape=[x.shape[1], units])
        bias = ts.get_variable("bias", shape=[units], initializer=ts.zeros_initializer())
        return x @ weights + bias


def main() -> None:
    measurements, species = iris_data()
    train, test = np.split(np.random.default_rng(0).permutation(len(species)), [100])
    features = (measurements - measurements[train].mean(0)) / measurements[train].std(0)

    ts.set_random_seed(0)
    x, y = ts.placeholder("float32", [None, 4]), ts.placeholder("int32", [None])
    logits = dense(ts.nn.relu(dense(x, 16, "hidden")), 3, "output")
    loss = ts.reduce_mean(ts.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
    train_op = ts.train.AdamOptimizer(0.01).minimize(loss)

    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        ts.train.fit(
            sess, train_op, {x: features[train], y: species[train]}, batch_size=20, epochs=40
        )
        guesses = sess.run(ts.argmax(logits, 1), feed_dict={x: features[test]})

    accuracy = np.mean(guesses == species[test])
    print(f"accuracy on {len(test)} held-out flowers: {accuracy:.0%}")
    assert accuracy >= 0.9, "the model did not learn"


if __name__ == "__main__":
    main()
