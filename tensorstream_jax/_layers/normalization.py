"""Layers that bring their input to mean 0 and variance 1, then scale and shift it."""

from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import element_count, normalize_axis
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import operands, value_dtype
from tensorstream_jax._graph.defaults import add_to_collection
from tensorstream_jax._graph.graph import GraphKeys, runs_in_order
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._graph.variable import Initializer, Variable
from tensorstream_jax._layers.weights import known_size, layer_scope, weight
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.measuring import size
from tensorstream_jax._ops.array.reshaping import reshape
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._ops.common.rules import floating
from tensorstream_jax._ops.math import statistics
from tensorstream_jax._ops.math.binary import maximum
from tensorstream_jax._ops.state.initializers import ones_initializer, zeros_initializer


class Features:
    """An input, and the axes along which a layer has parameters.

    Half-precision inputs are normalised in float32, with variables of that type.
    """

    def __init__(self, inputs: Any, axis: Any) -> None:
        (x,) = operands(inputs, default=Types.float32)
        self._dtype = floating(spec_of(x))
        self.x = x if self._dtype == Types.float64 else cast(x, Types.float32)
        if not x.rank:
            raise errors.ValueError(f"the layer needs a known rank of 1 or more, but got {x!r}")
        self.axes = sorted({normalize_axis(item, x.rank) for item in wholes(axis, "axis")})
        self.others = [item for item in range(x.rank) if item not in self.axes]
        self._shape = [known_size(x, item) for item in self.axes]
        self._spread = [known_size(x, i) if i in self.axes else 1 for i in range(x.rank)]

    def variable(self, name: str, given: Any, default: Initializer, trainable: bool) -> Variable:
        return weight(name, self._shape, self.x, default if given is None else given, trainable)

    def affine(self, wanted: Sequence[bool], starts: Sequence[Any], trainable: bool) -> list[Any]:
        """`gamma` and `beta`, each None unless `wanted`."""
        kinds = zip(("gamma", "beta"), starts, (ones_initializer(), zeros_initializer()), wanted)
        return [
            self.variable(name, start, default, trainable) if is_wanted else None
            for name, start, default, is_wanted in kinds
        ]

    def spread(self, parameter: Tensor) -> Tensor:
        """A parameter in the shape that broadcasts against the input."""
        return reshape(parameter, self._spread)

    def moments(
        self, moving: Sequence[Tensor], training: Any, momentum: Any, unbiased: bool
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The mean and variance to normalise by, and what to subtract from their `moving` averages.

        The latter is empty if `training` is plainly false. With `unbiased`, the average of the
        variance moves towards the sample's.
        """
        if not (isinstance(training, Tensor) or training):
            return list(map(self.spread, moving)), []
        x = self.x
        if not element_count(dims_of(x)):  # An empty batch has no moments to learn from.
            training = (size(x) > 0) & training if isinstance(training, Tensor) else size(x) > 0
        mean, variance = statistics.moments(x, self.others, keepdims=moving[0].rank == x.rank)
        used = [self.spread(_while(training, *pair)) for pair in zip((mean, variance), moving)]
        if unbiased:
            count = cast(size(x) // size(mean), value_dtype(x))
            variance = variance * (count / maximum(count - 1, 1))
        share = as_type(1 - momentum, value_dtype(x))
        pairs = zip(moving, (mean, variance))
        return used, [_while(training, (average - latest) * share, 0) for average, latest in pairs]

    def normalized(
        self, mean: Tensor, variance: Tensor, affine: Sequence[Any], epsilon: Any
    ) -> Tensor:
        gamma, beta = (None if item is None else self.spread(item) for item in affine)
        y = statistics.batch_normalization(self.x, mean, variance, beta, gamma, epsilon)
        return cast(y, self._dtype)


def batch_normalization(
    inputs: Any,
    axis: Any = -1,
    momentum: Any = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = None,
    gamma_initializer: Any = None,
    moving_mean_initializer: Any = None,
    moving_variance_initializer: Any = None,
    *,
    training: Any = False,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> Tensor:
    """Normalise each feature along `axis`: by the batch while `training`, else by moving averages.

    `training` is a bool or a tensor. The ops that move the averages, by `1 - momentum` of the
    way, go to `GraphKeys.UPDATE_OPS` and must be run with the training op; eagerly and in a
    `function` they act at once. `center` adds the variable `beta`, and `scale` multiplies by
    `gamma`. Without `trainable`, neither those nor the averages change.
    """
    features = Features(inputs, axis)
    x = features.x
    with layer_scope(x, name, "batch_normalization", reuse):
        affine = features.affine((scale, center), (gamma_initializer, beta_initializer), trainable)
        moving = [
            features.variable("moving_mean", moving_mean_initializer, zeros_initializer(), False),
            features.variable(
                "moving_variance", moving_variance_initializer, ones_initializer(), False
            ),
        ]
        # For images, and only for them, TensorFlow averages the unbiased variance.
        unbiased = x.rank == 4 and features.axes in ([1], [3])
        (mean, variance), steps = features.moments(moving, training, momentum, unbiased)
        for average, step in zip(moving, steps) if trainable else ():
            update = average.assign_sub(step)
            if not runs_in_order():
                add_to_collection(GraphKeys.UPDATE_OPS, update)
        return features.normalized(mean, variance, affine, epsilon)


def _while(training: Any, value: Tensor, otherwise: Any) -> Tensor:
    """Selecting, unlike branching around an update, keeps a step in one compiled stage."""
    return where(training, value, otherwise) if isinstance(training, Tensor) else value


def layer_normalization(
    inputs: Any,
    axis: Any = -1,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = None,
    gamma_initializer: Any = None,
    *,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> Tensor:
    """Normalise each example over `axis`. `center` adds `beta`; `scale` multiplies by `gamma`."""
    features = Features(inputs, axis)
    with layer_scope(features.x, name, "layer_normalization", reuse):
        affine = features.affine((scale, center), (gamma_initializer, beta_initializer), trainable)
        mean, variance = statistics.moments(features.x, features.axes, keepdims=True)
        return features.normalized(mean, variance, affine, epsilon)
