"""Layers that shrink sequences or images."""

from typing import Any

from tensorstream_jax._layers.core import image_format
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.layers.base import Layer, function_of
from tensorstream_jax._v1.layers.convolution import checked_padding, per_axis
from tensorstream_jax._v1.nn.pooling import avg_pool, avg_pool1d, max_pool, max_pool1d

__all__ = [
    "AveragePooling1D", "AveragePooling2D", "MaxPooling1D", "MaxPooling2D", "average_pooling1d",
    "average_pooling2d", "max_pooling1d", "max_pooling2d",
]  # fmt: skip


class _Pooling(Layer):
    _rank: int
    _pool: Any

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size = per_axis(pool_size, self._rank, "pool_size")
        self.strides = per_axis(strides, self._rank, "strides")
        self.padding, self.data_format = checked_padding(padding), data_format

    def call(self, inputs: Any) -> Any:
        options = self.padding.upper(), image_format(self.data_format.lower())
        return self._pool(inputs, self.pool_size, self.strides, *options)


class AveragePooling1D(_Pooling):
    _rank, _pool = 1, staticmethod(op("Squeeze")(avg_pool1d))


class AveragePooling2D(_Pooling):
    _rank, _pool = 2, staticmethod(avg_pool)


class MaxPooling1D(_Pooling):
    _rank, _pool = 1, staticmethod(op("Squeeze")(max_pool1d))


class MaxPooling2D(_Pooling):
    _rank, _pool = 2, staticmethod(max_pool)


average_pooling1d = function_of(AveragePooling1D, "average_pooling1d", has_variables=False)
average_pooling2d = function_of(AveragePooling2D, "average_pooling2d", has_variables=False)
max_pooling1d = function_of(MaxPooling1D, "max_pooling1d", has_variables=False)
max_pooling2d = function_of(MaxPooling2D, "max_pooling2d", has_variables=False)
