"""The models: sizes, initial weights and data, in NumPy, so that all backends start alike."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
T = TypeVar("T")

EPSILON = 1e-5  # Added to a variance.


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """One training step, fed an input and a label."""

    optimizer: Literal["sgd", "rmsprop", "adagrad", "adam"]
    learning_rate: float
    steps: int
    """The number of distinct batches, which is also the length of one `run_steps` call."""
    fetches_loss: bool = True
    serves: bool = False
    """Whether its forward pass is timed too."""

    def initial_weights(self) -> list[Array]:
        """The trainable arrays. The last is a bias, so it is cheap to fetch."""
        rng = np.random.default_rng(0)
        return [
            np.asarray(rng.normal(size=shape) / math.sqrt(math.prod(shape[:-1])), np.float32)
            if len(shape) > 1
            else np.full(shape, 0.01, np.float32)
            for shape in self.weight_shapes()
        ]

    def initial_state(self) -> Array | None:
        """What each step fetches and feeds to the next, if anything."""
        return None

    def data(self) -> tuple[Array, Array]:
        """Inputs and labels, with a leading step axis."""
        return self._draw_data(np.random.default_rng(1))

    @abstractmethod
    def weight_shapes(self) -> Iterator[Shape]: ...

    @abstractmethod
    def _draw_data(self, rng: np.random.Generator) -> tuple[Array, Array]: ...


@dataclass(frozen=True, kw_only=True)
class LinearRegression(Model):
    """`(x*w + b - y)²` on one pair of numbers."""

    def weight_shapes(self) -> Iterator[Shape]:
        yield from [(), ()]

    def _draw_data(self, rng: np.random.Generator) -> tuple[Array, Array]:
        x, noise = rng.random((2, self.steps), np.float32)
        return x, 2 * x + 1 + noise


@dataclass(frozen=True, kw_only=True)
class Perceptron(Model):
    """Dense layers under a softmax cross-entropy."""

    batch: int
    widths: Shape
    activation: Literal["relu", "sigmoid"] = "relu"

    def weight_shapes(self) -> Iterator[Shape]:
        return _dense_shapes(self.widths)

    def _draw_data(self, rng: np.random.Generator) -> tuple[Array, Array]:
        return _examples(rng, (self.steps, self.batch), self.widths[:1], self.widths[-1])


@dataclass(frozen=True, kw_only=True)
class Recurrent(Model):
    """An unrolled tanh cell that learns to echo a stream of bits."""

    batch: int
    state: int
    length: int

    def initial_state(self) -> Array:
        return np.zeros((self.batch, self.state), np.float32)

    def weight_shapes(self) -> Iterator[Shape]:
        yield from _dense_shapes((1 + self.state, self.state, 2))

    def _draw_data(self, rng: np.random.Generator) -> tuple[Array, Array]:
        bits = rng.integers(2, size=(self.steps, self.batch, self.length), dtype=np.int32)
        return bits.astype(np.float32), np.roll(bits, 1, axis=2)


@dataclass(frozen=True, kw_only=True)
class Lstm(Model):
    """An unrolled LSTM cell, and ten classes from its last output."""

    batch: int
    length: int
    inputs: int
    state: int

    def weight_shapes(self) -> Iterator[Shape]:
        yield from _dense_shapes((self.inputs + self.state, 4 * self.state))
        yield from _dense_shapes((self.state, 10))

    def _draw_data(self, rng: np.random.Generator) -> tuple[Array, Array]:
        return _examples(rng, (self.steps, self.batch), (self.length, self.inputs), 10)


@dataclass(frozen=True, kw_only=True)
class ConvNet(Model):
    """`SAME` convolutions on square images, then dense layers; ReLU throughout."""

    batch: int
    image: int
    channels: Shape
    """The image's channels, then each convolution's."""
    kernels: Shape
    strides: Shape
    widths: Shape
    pool: int = 1
    """The window and stride of the max pooling after each convolution."""

    def __post_init__(self) -> None:
        if not len(self.kernels) == len(self.strides) == len(self.channels) - 1:
            raise ValueError(
                "kernels and strides need one entry for each of channels but the first"
            )

    @property
    def features(self) -> int:
        """The size of the last convolution's output for one image."""
        size = self.image
        for stride in self.strides:
            size = math.ceil(size / stride) // self.pool
        return size**2 * self.channels[-1]

    def weight_shapes(self) -> Iterator[Shape]:
        for kernel, (inputs, outputs) in zip(self.kernels, pairwise(self.channels)):
            yield from [(kernel, kernel, inputs, outputs), (outputs,)]
        yield from _dense_shapes((self.features, *self.widths))

    def _draw_data(self, rng: np.random.Generator) -> tuple[Array, Array]:
        image = (self.image, self.image, self.channels[0])
        return _examples(rng, (self.steps, self.batch), image, self.widths[-1])


@dataclass(frozen=True, kw_only=True)
class Blocks(Model):
    """Blocks that keep the shape of their input, and ten classes from the mean over positions."""

    batch: int
    blocks: int
    width: int

    @property
    @abstractmethod
    def example_shape(self) -> Shape: ...

    @property
    @abstractmethod
    def block_shapes(self) -> list[Shape]: ...

    def by_block(self, weights: Sequence[T]) -> list[Sequence[T]]:
        """All weights but the head's two."""
        count = len(self.block_shapes)
        return [weights[start : start + count] for start in range(0, count * self.blocks, count)]

    def weight_shapes(self) -> Iterator[Shape]:
        yield from self.block_shapes * self.blocks
        yield from _dense_shapes((self.width, 10))

    def _draw_data(self, rng: np.random.Generator) -> tuple[Array, Array]:
        return _examples(rng, (self.steps, self.batch), self.example_shape, 10)


@dataclass(frozen=True, kw_only=True)
class ImageBlocks(Blocks):
    image: int
    kernel: int = 3

    @property
    def example_shape(self) -> Shape:
        return self.image, self.image, self.width


@dataclass(frozen=True, kw_only=True)
class ResNet(ImageBlocks):
    """Two convolutions, each normalised by the batch's moments, added to their input."""

    @property
    def block_shapes(self) -> list[Shape]:
        return [(self.kernel, self.kernel, self.width, self.width), *_norm_shapes(self.width)] * 2


@dataclass(frozen=True, kw_only=True)
class Separable(ImageBlocks):
    """A depthwise convolution, a pointwise one, a bias and ReLU."""

    @property
    def block_shapes(self) -> list[Shape]:
        width = self.width
        return [(self.kernel, self.kernel, width, 1), (1, 1, width, width), (width,)]


@dataclass(frozen=True, kw_only=True)
class Attention(Blocks):
    """Self-attention and a perceptron four times as wide, each after a layer normalisation."""

    length: int
    heads: int

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")

    @property
    def example_shape(self) -> Shape:
        return self.length, self.width

    @property
    def block_shapes(self) -> list[Shape]:
        width, norm = self.width, _norm_shapes(self.width)
        return [*norm, *[(width, width)] * 4, *norm, *_dense_shapes((width, 4 * width, width))]


@dataclass(frozen=True, kw_only=True)
class Embedding(Model):
    """Rows of a table under a linear head and a squared error."""

    batch: int
    rows: int
    width: int

    def initial_weights(self) -> list[Array]:
        # Rows of unit scale: a table's length is no fan-in.
        table, *head = super().initial_weights()
        return [table * math.sqrt(self.rows), *head]

    def weight_shapes(self) -> Iterator[Shape]:
        yield (self.rows, self.width)
        yield from _dense_shapes((self.width, 1))

    def _draw_data(self, rng: np.random.Generator) -> tuple[Array, Array]:
        ids = rng.integers(self.rows, size=(self.steps, self.batch), dtype=np.int32)
        return ids, rng.random((*ids.shape, 1), np.float32)


_LARGER: dict[str, Any] = {"optimizer": "adam", "learning_rate": 0.001, "steps": 4, "serves": True}
MODELS: dict[str, Model] = {
    "linreg": LinearRegression(
        optimizer="sgd", learning_rate=0.01, steps=10_000, fetches_loss=False
    ),
    "iris": Perceptron(
        batch=1,
        widths=(4, 256, 3),
        activation="sigmoid",
        optimizer="rmsprop",
        learning_rate=0.001,
        steps=1000,
        fetches_loss=False,
    ),
    "rnn": Recurrent(
        batch=5, state=4, length=15, optimizer="adagrad", learning_rate=0.3, steps=200
    ),
    "mlp": Perceptron(
        batch=128, widths=(784, 256, 256, 10), optimizer="adam", learning_rate=0.001, steps=32
    ),
    "cnn": ConvNet(
        batch=100,
        image=28,
        channels=(1, 4, 8, 12),
        kernels=(6, 5, 4),
        strides=(1, 2, 2),
        widths=(200, 10),
        optimizer="adam",
        learning_rate=0.001,
        steps=16,
    ),
    "embed": Embedding(
        batch=256, rows=200_000, width=64, optimizer="sgd", learning_rate=0.05, steps=500
    ),
    "convnet": ConvNet(
        batch=50,
        image=28,
        channels=(1, 32, 64),
        kernels=(5, 5),
        strides=(1, 1),
        pool=2,
        widths=(1024, 10),
        **_LARGER,
    ),
    "resnet": ResNet(batch=32, image=16, width=64, blocks=2, **_LARGER),
    "separable": Separable(batch=16, image=32, width=64, blocks=3, **_LARGER),
    "lstm": Lstm(batch=128, length=28, inputs=28, state=128, **_LARGER),
    "attention": Attention(batch=16, length=64, width=128, heads=4, blocks=2, **_LARGER),
    "large": Perceptron(
        batch=4096,
        widths=(1024, 4096, 4096, 4096, 4096, 100),
        optimizer="adam",
        learning_rate=0.0001,
        steps=8,
    ),
}
ACCELERATOR_ONLY = frozenset({"large"})


def parse_model(text: str) -> Model:
    """Look up `NAME`, or resize it with `NAME:SIZE=VALUE,...`, as in `mlp:widths=784x64x10`."""
    name, _, changes = text.partition(":")
    if name not in MODELS:
        raise ValueError(f"unknown model {name!r}; choose from {', '.join(MODELS)}")
    model = MODELS[name]
    sizes = [field.name for field in fields(model) if field.type in (int, Shape)]
    resized: dict[str, Any] = {}
    for change in filter(None, changes.split(",")):
        size, _, value = change.partition("=")
        if size not in sizes:
            raise ValueError(f"{name} has no size {size!r}; choose from {', '.join(sizes)}")
        is_list = isinstance(getattr(model, size), tuple)
        parts = value.split("x") if is_list else [value]
        if not all(part.isdecimal() and int(part) > 0 for part in parts):
            expected = "positive integers joined by x" if is_list else "a positive integer"
            raise ValueError(f"{size} takes {expected}, not {value!r}")
        resized[size] = tuple(map(int, parts)) if is_list else int(value)
    return replace(model, **resized)


def _dense_shapes(widths: Shape) -> Iterator[Shape]:
    for inputs, outputs in pairwise(widths):
        yield from [(inputs, outputs), (outputs,)]


def _norm_shapes(width: int) -> list[Shape]:
    """A gain, to which 1 is added, and an offset."""
    return [(width,), (width,)]


def _examples(
    rng: np.random.Generator, rows: Shape, shape: Shape, classes: int
) -> tuple[Array, Array]:
    """Inputs and one-hot labels."""
    inputs = rng.random((*rows, *shape), np.float32)
    return inputs, np.eye(classes, dtype=np.float32)[rng.integers(classes, size=rows)]
