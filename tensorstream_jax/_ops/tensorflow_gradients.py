"""The ops behind TensorFlow's gradient kernels, such as `MaxPoolGrad`, which JAX derives."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.registry import OPS, Lowering, Spec, Value, define
from tensorstream_jax._ops.common.rules import floating


def define_pull_back(name: str, forward: str, position: int) -> None:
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

        _, pull_back = jax.vjp(function, jnp.asarray(inputs[position]))
        return pull_back(jnp.asarray(inputs[-1]))[0]

    define(
        name,
        lower,
        dtype=floating,
        shape=shape,
        static=op.static,
        slow_in_cpu_loops=op.slow_in_cpu_loops,
    )
