"""Label points on three interleaved spirals by a vote of their nearest neighbours."""

import numpy as np

import tensorstream_jax as ts

ARMS, VOTERS = 3, 5


def spirals(random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    arms, radii = random.integers(ARMS, size=count), random.uniform(0.2, 1, count)
    angles = 2 * np.pi * (radii + arms / ARMS) + random.normal(0, 0.2, count)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]), arms


def main() -> None:
    random = np.random.default_rng(0)
    known, known_arms = spirals(random, 600)

    queries = ts.placeholder("float32", [None, 2])
    distances = ts.reduce_sum(ts.squared_difference(queries[:, None], known), axis=2)
    _, nearest = ts.top_k(-distances, VOTERS)
    votes = ts.gather(ts.eye(ARMS), ts.gather(known_arms, nearest))
    guesses = ts.argmax(ts.reduce_sum(votes, axis=1), axis=1)

    points, arms = spirals(random, 300)
    accuracy = np.mean(guesses.eval({queries: points}) == arms)
    print(f"accuracy on new points: {accuracy:.1%}")
    assert accuracy > 0.95, "the neighbours did not predict the arms"


if __name__ == "__main__":
    main()
