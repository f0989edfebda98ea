"""Tell two spirals apart with an eager training loop, then compile its step."""

import numpy as np

import tensorstream_jax as ts


def spirals(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=count, dtype=np.int32)
    radius = random.uniform(0.3, 2, count)
    angle = 3 * radius + np.pi * labels + random.normal(0, 0.2, count)
    points = radius * np.stack([np.cos(angle), np.sin(angle)])
    return points.T.astype(np.float32), labels


def main() -> None:
    ts.enable_eager_execution()
    ts.set_random_seed(0)
    layers = [ts.layers.Dense(32, ts.tanh), ts.layers.Dense(32, ts.tanh), ts.layers.Dense(2)]
    optimizer = ts.train.AdamOptimizer(0.02)

    def model(x):
        for layer in layers:
            x = layer(x)
        return x

    def step(points, labels):
        with ts.GradientTape() as tape:
            losses = ts.nn.sparse_softmax_cross_entropy_with_logits(labels, model(points))
            loss = ts.reduce_mean(losses)
        variables = tape.watched_variables()
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    # The first steps run op by op, where any value can be printed; the rest as one program.
    compiled_step = ts.function(step)
    for number in range(400):
        loss = (step if number < 50 else compiled_step)(*spirals(128, seed=number))
        if number % 50 == 0:
            print(f"step {number:3}: loss {loss:.4f}")

    points, labels = spirals(1000, seed=1000)
    accuracy = float(ts.reduce_mean(ts.cast(ts.argmax(model(points), 1) == labels, "float32")))
    print(f"accuracy on new points: {accuracy:.1%}")
    assert accuracy > 0.95


if __name__ == "__main__":
    main()
