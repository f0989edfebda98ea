"""The ops of TensorFlow's gradient graphs, such as `MaxPoolGrad`. Only its files hold them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.registry import OPS, Lowering, Spec, Value, define
from tensorstream_jax._ops.array import indexing  # noqa: F401
from tensorstream_jax._ops.common.rules import always, floating, ints
from tensorstream_jax._ops.nn import convolution, pooling  # noqa: F401


def _define(name: str, forward: str, position: int) -> None:
    """Define an op that takes the inputs and attrs of `forward`, and last its result's gradient.

    It gives the gradient in the input at `position`.
    """
    op = OPS[forward]

    def shape(*inputs: Spec, **attrs: Any) -> Dims:
        shapes.merge(op.shape(*inputs[:-1], **attrs), inputs[-1].dims)
        return inputs[position].dims

    def lower(ctx: Lowering, *inputs: Value, **attrs: Any) -> Value:
        def function(x: Value) -> Value:
            return op.lower(ctx, *inputs[:position], x, *inputs[position + 1 : -1], **attrs)

        result, pull_back = jax.vjp(function, jnp.asarray(inputs[position]))
        return pull_back(jnp.asarray(inputs[-1], result.dtype))[0]  # A mean of halves is wider.

    define(
        name,
        lower,
        dtype=floating,
        shape=shape,
        static=op.static,
        is_product=op.is_product,
        slow_in_cpu_loops=op.slow_in_cpu_loops,
    )


_define("subscript_grad", "subscript", 0)
_define("max_pool_grad", "max_pool", 0)
_define("avg_pool_grad", "avg_pool", 0)
_define("depthwise_conv2d_input_grad", "depthwise_conv2d", 0)
_define("depthwise_conv2d_filter_grad", "depthwise_conv2d", 1)


def _unit_axes(ctx: Lowering, a: Value, b: Value) -> tuple[Value, ...]:
    """Unlike the gem, TensorFlow also lists an axis where both of two unequal shapes are 1."""
    rank = len(shapes.broadcast(ints(a), ints(b)) or ())
    padded = [np.array((1,) * (rank - sizes.size) + ints(sizes)) for sizes in (a, b)]
    differ = ints(a) != ints(b)
    return tuple(np.flatnonzero((sizes == 1) & differ).astype(ctx.dtype) for sizes in padded)


define(
    "unit_axes",
    _unit_axes,
    shape=always([(None,), (None,)]),
    static=(0, 1),
    multiple=True,
    folds=True,
)
