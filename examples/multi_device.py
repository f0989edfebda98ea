"""One model on one device, spread over two, and data-parallel on all of them.

On a machine without several accelerators, let JAX pretend: JAX_NUM_CPU_DEVICES=4.
"""

import numpy as np

import tensorstream_jax as ts


def train(first: str | None = None, second: str | None = None, devices: str | None = None) -> float:
    """The final loss of a two-layer network whose layers are on `first` and `second`."""
    points = np.random.default_rng(0).normal(size=(500, 2))
    with ts.graph().as_default(), ts.session(devices=devices) as sess:
        ts.set_random_seed(0)
        x, y = ts.placeholder("float32", [None, 2]), ts.placeholder("float32", [None, 1])
        with ts.device(first):
            w1, b1 = ts.get_variable("w1", shape=[2, 32]), ts.get_variable("b1", shape=[32])
            hidden = ts.tanh(x @ w1 + b1)
        with ts.device(second):
            loss = ts.reduce_mean(ts.square(hidden @ ts.get_variable("w2", shape=[32, 1]) - y))
        train_op = ts.train.AdamOptimizer(0.03).minimize(loss)
        sess.run(ts.global_variables_initializer())
        data = {x: points, y: points.prod(axis=1, keepdims=True)}
        history = ts.train.fit(
            sess, train_op, data, batch_size=50, epochs=20, metrics={"loss": loss}
        )
    return history["loss"][-1]


def main() -> None:
    names = ts.list_local_devices()
    print("devices:", ", ".join(names))
    losses = {
        "one device": train(),
        "a layer on each of two": train(names[0], names[-1]),
        "data-parallel on all": train(devices="all"),
    }
    for way, loss in losses.items():
        print(f"{way}: loss {loss:.5f}")
    assert max(losses.values()) < 0.1, "the model did not learn"
    assert np.ptp(list(losses.values())) < 1e-3, "the devices changed the result"


if __name__ == "__main__":
    main()
