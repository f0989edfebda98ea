"""Recipes for variables' first values, which in TensorFlow are classes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from tensorstream_jax import errors
from tensorstream_jax._ops.array.filling import eye
from tensorstream_jax._ops.state import initializers
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.dtypes import as_dtype, float32
from tensorstream_jax._v1.ops import filling, random

__all__ = [
    "constant_initializer", "glorot_normal_initializer", "glorot_uniform_initializer",
    "ones_initializer", "orthogonal_initializer", "random_normal_initializer",
    "random_uniform_initializer", "truncated_normal_initializer",
    "uniform_unit_scaling_initializer", "variance_scaling_initializer", "zeros_initializer",
]  # fmt: skip


class Initializer:
    """Call it with a shape for a tensor. A subclass lists its options as fields."""

    dtype: Any

    def __post_init__(self) -> None:
        self.dtype = as_dtype(self.dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Any:
        return self._make(shape, dtype or self.dtype)

    def _make(self, shape: Any, dtype: Any) -> Any:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {**vars(self), "dtype": self.dtype.name}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**config)


def _named(default_name: str, recipe: Any, shape: Any, dtype: Any) -> Any:
    """What one of the engine's initializers gives."""
    return op(default_name)(lambda: recipe(unwrap(shape), dtype))()


@dataclass(eq=False)
class Zeros(Initializer):
    dtype: Any = float32

    def _make(self, shape: Any, dtype: Any) -> Any:
        return filling.zeros(shape, dtype)


@dataclass(eq=False)
class Ones(Initializer):
    dtype: Any = float32

    def _make(self, shape: Any, dtype: Any) -> Any:
        return filling.ones(shape, dtype)


@dataclass(eq=False)
class Constant(Initializer):
    value: Any = 0
    dtype: Any = float32
    verify_shape: bool = False

    def _make(self, shape: Any, dtype: Any) -> Any:
        recipe = initializers.constant_initializer(unwrap(self.value), None, self.verify_shape)
        return _named("Const", recipe, shape, dtype)


@dataclass(eq=False)
class RandomUniform(Initializer):
    minval: Any = 0.0
    maxval: Any = None
    seed: int | None = None
    dtype: Any = float32

    def _make(self, shape: Any, dtype: Any) -> Any:
        return random.random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


@dataclass(eq=False)
class RandomNormal(Initializer):
    mean: Any = 0.0
    stddev: Any = 1.0
    seed: int | None = None
    dtype: Any = float32

    def _make(self, shape: Any, dtype: Any) -> Any:
        return random.random_normal(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(RandomNormal):
    def _make(self, shape: Any, dtype: Any) -> Any:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


@dataclass(eq=False)
class UniformUnitScaling(Initializer):
    factor: float = 1.0
    seed: int | None = None
    dtype: Any = float32

    def _make(self, shape: Any, dtype: Any) -> Any:
        inputs = math.prod(map(int, shape[:-1]))
        bound = self.factor * math.sqrt(3 / max(inputs, 1))
        return random.random_uniform(shape, -bound, bound, dtype, self.seed)


@dataclass(eq=False)
class VarianceScaling(Initializer):
    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"
    seed: int | None = None
    dtype: Any = float32

    def __post_init__(self) -> None:
        super().__post_init__()
        self._recipe()  # Refuses bad options at once.

    def _recipe(self) -> Any:
        options = self.scale, self.mode, self.distribution, self.seed
        return initializers.variance_scaling_initializer(*options)

    def _make(self, shape: Any, dtype: Any) -> Any:
        names = {"uniform": "random_uniform", "untruncated_normal": "random_normal"}
        name = names.get(self.distribution.lower(), "truncated_normal")
        return _named(name, self._recipe(), shape, dtype)


@dataclass(eq=False)
class GlorotUniform(Initializer):
    seed: int | None = None
    dtype: Any = float32

    def _make(self, shape: Any, dtype: Any) -> Any:
        recipe = initializers.glorot_uniform_initializer(self.seed)
        return _named("random_uniform", recipe, shape, dtype)


class GlorotNormal(GlorotUniform):
    def _make(self, shape: Any, dtype: Any) -> Any:
        return VarianceScaling(1.0, "fan_avg", "truncated_normal", self.seed)(shape, dtype)


@dataclass(eq=False)
class Orthogonal(Initializer):
    gain: float = 1.0
    seed: int | None = None
    dtype: Any = float32

    def _make(self, shape: Any, dtype: Any) -> Any:
        recipe = initializers.orthogonal_initializer(self.gain, self.seed)
        return _named("mul", recipe, shape, dtype)


@dataclass(eq=False)
class Identity(Initializer):
    gain: float = 1.0
    dtype: Any = float32

    def _make(self, shape: Any, dtype: Any) -> Any:
        if len(shape) != 2:
            raise errors.ValueError(f"only a matrix can be the identity, not shape {shape}")
        return _named(
            "mul", lambda sizes, dtype: self.gain * eye(sizes[0], sizes[1], dtype), shape, dtype
        )


def he_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "truncated_normal", seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "uniform", seed)


constant_initializer = Constant
glorot_normal_initializer = GlorotNormal
glorot_uniform_initializer = GlorotUniform
ones_initializer = Ones
orthogonal_initializer = Orthogonal
random_normal_initializer = RandomNormal
random_uniform_initializer = RandomUniform
truncated_normal_initializer = TruncatedNormal
uniform_unit_scaling_initializer = UniformUnitScaling
variance_scaling_initializer = VarianceScaling
zeros_initializer = Zeros
