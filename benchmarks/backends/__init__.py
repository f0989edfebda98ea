"""The implementations under comparison.

Each has a module with `start()`, which starts the device and returns a `Setup`, and a `Trainer`.
A module is imported only in its backend's own process.
"""

from importlib.util import find_spec
from typing import Any, NamedTuple, Protocol

from benchmarks.hardware import DEVICES
from benchmarks.models import Array


class Backend(NamedTuple):
    title: str
    module: str
    requirement: str
    platforms: tuple[str, ...] = DEVICES


class Setup(NamedTuple):
    versions: str
    device: str
    """Its name, such as a card's."""
    platform: str
    """One of `DEVICES`."""


OURS = "ours"
BACKENDS = {
    OURS: Backend("tensorstream-jax", "benchmarks.backends.ours", "tensorstream_jax"),
    "jax": Backend("JAX", "benchmarks.backends.plain_jax", "optax"),
    "tensorflow": Backend(
        "TensorFlow", "benchmarks.backends.tensorflow_v1", "tensorflow", ("cpu", "gpu")
    ),
    "pytorch": Backend("PyTorch", "benchmarks.backends.pytorch", "torch", ("cpu", "gpu")),
}
PEERS = [name for name in BACKENDS if name != OURS]


def is_installed(backend: str) -> bool:
    return find_spec(BACKENDS[backend].requirement) is not None


class Trainer(Protocol):
    """A model in training, built from a `Model` and its initial weights."""

    def step(self, inputs: Any, labels: Any) -> object:
        """Take one step, and bring what the model fetches to the host."""

    def wait(self) -> None:
        """Return once all steps have really finished."""

    def loss(self, inputs: Any, labels: Any) -> float:
        """Evaluate one batch without training."""

    def predict(self, inputs: Array) -> Array:
        """A classifier's logits."""


class LoopTrainer(Trainer, Protocol):
    def run_steps(self, inputs: Array, labels: Array) -> object:
        """Take one step for each entry along the leading axis, in one call."""
