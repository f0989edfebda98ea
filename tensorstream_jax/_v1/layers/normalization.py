"""Batch normalisation."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import normalize_axis
from tensorstream_jax._layers.normalization import Features
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._v1.core.calls import op, op_scope, unsupported
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.shapes import TensorShape
from tensorstream_jax._v1.layers.base import Layer
from tensorstream_jax._v1.layers.core import as_switch, feature_count
from tensorstream_jax._v1.layers.options import ONES, ZEROS, WeightOptions
from tensorstream_jax._v1.ops.ordering import group

__all__ = ["BatchNormalization", "batch_normalization"]


@op("AssignMovingAvg")
def _moved(average: Any, step: Any) -> Any:
    return group(average.assign_sub(step))


class BatchNormalization(Layer):
    def __init__(
        self,
        axis: Any = -1,
        momentum: Any = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = ZEROS,
        gamma_initializer: Any = ONES,
        moving_mean_initializer: Any = ZEROS,
        moving_variance_initializer: Any = ONES,
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        beta_constraint: Any = None,
        gamma_constraint: Any = None,
        renorm: bool = False,
        renorm_clipping: Any = None,
        renorm_momentum: float = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Any = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        others = {"virtual_batch_size": virtual_batch_size, "adjustment": adjustment}
        unsupported("batch_normalization", renorm=renorm, **others)
        super().__init__(trainable, name, **kwargs)
        self.axis, self.momentum, self.epsilon, self.fused = axis, momentum, epsilon, fused
        self.center, self.scale = center, scale
        self._gamma = WeightOptions(gamma_initializer, gamma_regularizer, gamma_constraint)
        self._beta = WeightOptions(beta_initializer, beta_regularizer, beta_constraint)
        self._mean = WeightOptions(moving_mean_initializer)
        self._variance = WeightOptions(moving_variance_initializer)

    def build(self, input_shape: Any) -> None:
        given = TensorShape(input_shape)
        if (rank := given.ndims) is None:
            raise errors.ValueError(f"layer {self.name!r} needs to know the rank of its input")
        axes = [normalize_axis(axis, rank) for axis in wholes(self.axis, "axis")]
        sizes = [feature_count(self, given, axis) if axis in axes else 1 for axis in range(rank)]
        shape = sizes if len(axes) > 1 else [sizes[axes[0]]]
        dtype = "float64" if self.dtype == "float64" else "float32"

        def add(name: str, options: WeightOptions, trainable: bool = True) -> Any:
            return self.add_weight(name, shape, dtype, trainable=trainable, **vars(options))

        self.gamma = add("gamma", self._gamma) if self.scale else None
        self.beta = add("beta", self._beta) if self.center else None
        self.moving_mean = add("moving_mean", self._mean, trainable=False)
        self.moving_variance = add("moving_variance", self._variance, trainable=False)
        # Where TensorFlow has a fused kernel, it averages the unbiased variance.
        has_kernel = rank in (4, 5) and axes in ([1], [rank - 1]) and dtype == "float32"
        self.fused = has_kernel and self.fused in (None, True)
        self.built = True

    def call(self, inputs: Any, training: Any = False) -> Any:
        switch, moving = as_switch(training), [self.moving_mean, self.moving_variance]
        with op_scope(None, "moments", inputs):
            features = Features(unwrap(inputs), self.axis)
            used, steps = features.moments(*unwrap([moving, switch, self.momentum, self.fused]))
        for average, step in zip(moving, steps) if self.trainable else ():
            self.add_update(_moved(average, step))
        fused_label = "FusedBatchNormV3" if isinstance(switch, bool) else "cond/Merge"
        normalized = op(fused_label if self.fused else "batchnorm/add_1")(features.normalized)
        return normalized(*used, [self.gamma, self.beta], self.epsilon)


def batch_normalization(
    inputs: Any,
    axis: Any = -1,
    momentum: Any = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = ZEROS,
    gamma_initializer: Any = ONES,
    moving_mean_initializer: Any = ZEROS,
    moving_variance_initializer: Any = ONES,
    beta_regularizer: Any = None,
    gamma_regularizer: Any = None,
    beta_constraint: Any = None,
    gamma_constraint: Any = None,
    training: Any = False,
    trainable: bool = True,
    name: Any = None,
    reuse: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_momentum: float = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: Any = None,
) -> Any:
    options = dict(locals())
    del options["inputs"], options["training"], options["reuse"]
    return BatchNormalization(**options, _scope=name, _reuse=reuse)(inputs, training=training)
