"""The lengths of tensors, and limiting them."""

from collections.abc import Iterator
from typing import Any

from tensorstream_jax._ops.math import norms
from tensorstream_jax._v1.core.calls import alike, either, op

__all__ = ["clip_by_global_norm", "clip_by_norm", "clip_by_value", "global_norm", "norm"]

global_norm = op("global_norm", result="global_norm")(norms.global_norm)


@op("norm", result="Squeeze")
def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: Any = None,
    keep_dims: bool | None = None,
) -> Any:
    return norms.norm(tensor, ord, axis, either("keepdims", keepdims, "keep_dims", keep_dims))


@op("clip_by_value")
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: Any = None) -> Any:
    x, low, high = alike(t, clip_value_min, clip_value_max)
    return norms.clip_by_value(x, low, high)


@op("clip_by_norm")
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: Any = None) -> Any:
    return norms.clip_by_norm(t, clip_norm, axes)


def clip_by_global_norm(t_list: Any, clip_norm: Any, use_norm: Any = None, name: Any = None) -> Any:
    t_list = list(t_list) if isinstance(t_list, Iterator) else t_list
    length = global_norm(t_list, name) if use_norm is None else use_norm
    return _clipped(t_list, clip_norm, length, name), length


@op("clip_by_global_norm", result="mul")
def _clipped(t_list: Any, clip_norm: Any, length: Any, name: Any) -> Any:
    return norms.clip_by_global_norm(t_list, clip_norm, length)[0]
