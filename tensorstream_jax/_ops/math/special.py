"""Element-wise functions that are needed less often: hyperbolic, gamma and the like."""

from typing import Any

import numpy as np
import scipy
from jax import lax

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import define
from tensorstream_jax._graph.build import apply, operands
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.rules import broadcast, floating
from tensorstream_jax._ops.math.unary import unary

sinh = unary("sinh", "The hyperbolic sine of each element.", lax.sinh, on_host=np.sinh)
cosh = unary("cosh", "The hyperbolic cosine of each element.", lax.cosh, on_host=np.cosh)
asinh = unary("asinh", "The inverse of `sinh` for each element.", lax.asinh, on_host=np.arcsinh)
acosh = unary("acosh", "The inverse of `cosh` for each element.", lax.acosh, on_host=np.arccosh)
atanh = unary("atanh", "The inverse of `tanh` for each element.", lax.atanh, on_host=np.arctanh)
expm1 = unary(
    "expm1", "`exp(x) - 1` of each element, accurate near 0.", lax.expm1, on_host=np.expm1
)
erfc = unary(
    "erfc",
    "`1 - erf(x)` of each element, accurate where that is tiny.",
    lax.erfc,
    on_host=lambda x: scipy.special.erfc(x),
)
lgamma = unary("lgamma", "The logarithm of the gamma function's magnitude.", lax.lgamma)
digamma = unary("digamma", "The derivative of `lgamma`.", lax.digamma)

define(
    "atan2",
    lambda ctx, y, x: ctx.xp.arctan2(y, x),
    dtype=floating,
    shape=broadcast,
    approximates=True,
    widens=True,
    elementwise=True,
)


def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """The angle of each point `(x, y)`, from `-pi` to `pi`."""
    return apply("atan2", *operands(y, x, default=Types.float32), name=name)
