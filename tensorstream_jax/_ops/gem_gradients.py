"""The ops of the gem's hand-built gradient graphs. Only its files hold them.

`g` is the incoming gradient. TensorFlow's ops of similar names mostly take other inputs.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._ops.common.arithmetic import rounded, scaled
from tensorstream_jax._ops.common.rules import (
    broadcast,
    check_range,
    floating,
    ints,
    numeric,
    requested_shape,
)
from tensorstream_jax._ops.nn.activations import channel_axis
from tensorstream_jax._ops.nn.convolution import conv2d_shape, lower_conv2d


def _sigmoid_grad(ctx: Lowering, x: Value, g: Value) -> Value:
    s = jax.nn.sigmoid(x)
    return g * s * (1 - s)


def _softmax_grad(ctx: Lowering, x: Value, g: Value) -> Value:
    s = jax.nn.softmax(rounded(x))
    return s * (g - (g * s).sum(-1, keepdims=True))


def _rsqrt_grad(ctx: Lowering, y: Value, g: Value) -> Value:
    return scaled(*jnp.broadcast_arrays(g, -0.5 * y * y * y))


define("tanh_grad", lambda ctx, x: 1 - jnp.tanh(x) ** 2, dtype=floating, widens=True)
define("sigmoid_grad", _sigmoid_grad, dtype=floating, shape=broadcast, widens=True)
define("softmax_grad", _softmax_grad, dtype=floating, shape=broadcast, widens=True)
define("rsqrt_grad", _rsqrt_grad, dtype=floating, shape=broadcast, widens=True)


def _channels(g: Spec, data_format: str | None = None) -> Dims:
    axis = channel_axis(data_format)
    return (None,) if g.dims is None else (g.dims[shapes.normalize_axis(axis, len(g.dims))],)


def _bias_add_grad(ctx: Lowering, g: Value, data_format: str | None = None) -> Value:
    kept = channel_axis(data_format) % g.ndim
    return jnp.sum(g, [axis for axis in range(g.ndim) if axis != kept])


define("bias_add_grad", _bias_add_grad, dtype=numeric, shape=_channels, widens=True)


def _case_grad(ctx: Lowering, branch: Value, predicates: Value, _: Value, g: Value) -> Value:
    """`g` if that branch is the chosen one, where -1 is the default; else zeros."""
    chosen = ctx.xp.where(predicates.any(), predicates.ravel().argmax(), -1)
    return ctx.xp.where(chosen == branch.astype(np.int32), g, ctx.xp.zeros_like(g))


define(
    "case_grad",
    _case_grad,
    dtype=lambda branch, predicates, value, g: numeric(g),
    shape=lambda branch, predicates, value, g: g.dims,
    differentiable=(3,),
    folds=True,
)


def _gather_grad(ctx: Lowering, g: Value, indices: Value, shape: Value) -> Value:
    dims, indices = ints(shape), indices.astype(np.int32)
    check_range(ctx, indices, 0, dims[0])
    return jnp.zeros(dims, g.dtype).at[indices].add(g)


define(
    "gather_grad",
    _gather_grad,
    dtype=numeric,
    shape=lambda g, indices, shape: requested_shape(shape),
    static=(2,),
    widens=True,
    differentiable=(0,),
)


def _strided_slice_grad(ctx: Lowering, shape: Value, *others: Value) -> Value:
    *bounds, g = others
    return jnp.zeros(ints(shape), ctx.dtype).at[tuple(map(slice, *map(ints, bounds)))].set(g)


define(
    "strided_slice_grad",
    _strided_slice_grad,
    dtype=lambda shape, begin, end, strides, g: numeric(g),
    shape=requested_shape,
    static=(0, 1, 2, 3),
)


def _conv2d_backprop(op: str, position: int) -> None:
    """Define the gradient in the images or the filter. That input is given by its shape alone."""

    def shape(images: Spec, filter: Spec, g: Spec, **attrs: Any) -> Dims:
        operands = [images, filter]
        operands[position] = Spec(g.dtype, requested_shape(operands[position]))
        expected = conv2d_shape(operands[0], operands[1], **attrs)
        if not shapes.compatible(expected, g.dims):
            raise errors.ValueError(f"the gradient has shape {show(g.dims)}, not {show(expected)}")
        return operands[position].dims

    def lower(ctx: Lowering, images: Value, filter: Value, g: Value, **attrs: Any) -> Value:
        def convolve(x: Value) -> Value:
            return lower_conv2d(ctx, *((images, x) if position else (x, filter)), **attrs)

        zeros = jnp.zeros(ints(filter if position else images), ctx.dtype)
        return jax.vjp(convolve, zeros)[1](jnp.asarray(g))[0]

    define(
        op,
        lower,
        dtype=lambda _, __, g, **___: floating(g),
        shape=shape,
        static=(position,),
        is_product=True,
        slow_in_cpu_loops=True,
    )


_conv2d_backprop("conv2d_backprop_input", 0)
_conv2d_backprop("conv2d_backprop_filter", 1)

define(
    "broadcast_transform",
    lambda ctx, a, b: tuple(ctx.xp.broadcast_arrays(a, b)),
    shape=lambda a, b: [broadcast(a, b)] * 2,
    multiple=True,
    folds=True,
    widens=True,
)


def _corner_shape(x: Spec, shape: Spec) -> Dims:
    limits = shape.sizes()
    if not x.dims or limits is None:
        return shapes.unknown(x.rank)
    if len(limits) > len(x.dims):
        raise errors.ValueError(f"cannot truncate shape {show(x.dims)} to {show(limits)}")
    sizes = [None if m is None or n is None else len(range(m)[:n]) for m, n in zip(x.dims, limits)]
    return (*sizes, *x.dims[len(sizes) :])


define(
    "truncate",
    lambda ctx, x, shape: x[tuple(map(slice, ints(shape)))] if x.ndim else x,
    shape=_corner_shape,
    static=(1,),
    folds=True,
)
