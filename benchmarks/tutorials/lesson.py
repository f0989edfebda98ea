"""What a program is given: data, and whether it is being compared or timed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Lesson(NamedTuple):
    """With `equalize`, which sets equal weights, a program takes three steps and draws nothing."""

    folder: Path
    equalize: Callable[[Any, Any], None] | None = None

    def steps(self, count: int) -> range:
        return range(3 if self.equalize else count)

    def keep(self, probability: float) -> float:
        return 1.0 if self.equalize else probability

    def initialize(self, tf: Any, sess: Any) -> None:
        sess.run(tf.group(tf.global_variables_initializer(), tf.local_variables_initializer()))
        if self.equalize:
            self.equalize(tf, sess)


class Digits:
    """Noisy copies of ten random pictures, in the form of the MNIST tutorials' data."""

    def __init__(self, count: int = 2000) -> None:
        self.random = np.random.default_rng(0)
        self.classes = self.random.integers(10, size=count)
        pictures = self.random.random((10, 784)) < 0.2
        self.images = np.float32(pictures[self.classes] * self.random.random((count, 784)))
        self.labels = np.eye(10)[self.classes]

    def next_batch(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self.random.integers(len(self.images), size=size)
        return self.images[rows], self.labels[rows]
