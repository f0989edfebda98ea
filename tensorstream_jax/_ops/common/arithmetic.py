"""Pieces of float arithmetic that XLA's rewrites and JAX's derivatives leave as they are meant."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from tensorstream_jax._core.registry import Value


def _elementwise(name: str, function: Callable[..., Value]) -> Primitive:
    """`function`, of operands of one shape and dtype, as a step that JAX does not look into."""
    primitive = Primitive(name)

    def batched(operands: Sequence[Value], axes: Sequence[int | None]) -> tuple[Value, int]:
        if len(operands) == 1 and axes[0] is not None:
            return primitive.bind(*operands), axes[0]
        leading = (
            x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(operands, axes)
        )
        return primitive.bind(*jnp.broadcast_arrays(*leading)), 0

    primitive.def_impl(jax.jit(function))
    primitive.def_abstract_eval(lambda first, *_: first)
    mlir.register_lowering(primitive, mlir.lower_fun(function, multiple_results=False))
    batching.primitive_batchers[primitive] = batched
    return primitive


_rounded = _elementwise("rounded", lambda x: lax.select(x != x, lax.full_like(x, np.nan), x))
ad.defjvp(_rounded, lambda tangent, _: tangent)


def _is_traced_float(x: Value) -> bool:
    return isinstance(x, jax.Array) and jnp.issubdtype(x.dtype, jnp.floating)


def rounded(x: Value) -> Value:
    """`x`, which may be a product, so that no multiply-add can use it unrounded.

    No stage of the compiler sees through replacing NaN by NaN.
    """
    return _rounded.bind(x) if _is_traced_float(x) else x


def unmerged(x: Value) -> Value:
    """`x`, whose op XLA must not merge with the next as if floats were real numbers.

    Unlike `rounded`, this leaves no code behind, and never parts a costly op from its kernel.
    """
    if not _is_traced_float(x):
        return x
    bits = jnp.finfo(x.dtype)  # type: ignore[no-untyped-call]
    return lax.reduce_precision(x, bits.nexp, bits.nmant)


_scaled = _elementwise("scaled", lambda a, b: jnp.where((a == 0) | (b == 0), 0, a * b))
ad.defbilinear(_scaled, lambda g, _, b: _scaled.bind(g, b), lambda g, a, _: _scaled.bind(a, g))


def scaled(tangent: Value, slope: Value) -> Value:
    """The product of two arrays of one shape, in which zero wins over infinity and NaN.

    So does a zero gradient on the way back, which `where` in a derivative's rule cannot say.
    """
    return _scaled.bind(jnp.asarray(tangent), jnp.asarray(slope))


@jax.custom_jvp
def _quotient(a: Value, b: Value) -> Value:
    # XLA would multiply by the reciprocal of a constant or broadcast divisor, so the divisor is
    # made to depend on `a`. The barrier hides that `a` may be broadcast too; only the CPU's
    # compiler drops it before it forms kernels.
    if a.ndim:
        a = lax.platform_dependent(a, cpu=lax.optimization_barrier, default=lambda a: a)
    total = a + b  # Where this is NaN, so is the quotient.
    return unmerged(a / jnp.where(total != total, total, b))


def _quotient_jvp(primals: Any, tangents: Any) -> tuple[Value, Value]:
    (a, b), (da, db) = primals, tangents
    result = _quotient(a, b)
    if isinstance(db, SymbolicZero):
        return result, jnp.broadcast_to(da, result.shape) / b
    # JAX's own rule squares the divisor, which overflows long before the slope does.
    through_divisor = db * -_quotient(result, b)
    return result, through_divisor if isinstance(da, SymbolicZero) else da / b + through_divisor


_quotient.defjvp(_quotient_jvp, symbolic_zeros=True)


def quotient(a: Value, b: Value, xp: Any = jnp) -> Value:
    """`a / b` of floats, by a true division."""
    return np.divide(a, b) if xp is np else _quotient(jnp.asarray(a), jnp.asarray(b, a.dtype))


def below_peak(x: Value, axis: int = -1, xp: Any = jnp) -> Value:
    """`x` less its maximum, which counts as a constant. Its exponential cannot overflow."""
    peak = xp.max(x, axis, keepdims=True, initial=-np.inf)
    return x - (peak if xp is np else lax.stop_gradient(peak))


def softmax(x: Value, axis: int = -1, xp: Any = jnp) -> Value:
    powers = xp.exp(below_peak(x, axis, xp))
    return powers / powers.sum(axis, keepdims=True)


def log_softmax(x: Value, axis: int = -1, xp: Any = jnp) -> Value:
    shifted = below_peak(x, axis, xp)
    return shifted - xp.log(xp.exp(shifted).sum(axis, keepdims=True))
