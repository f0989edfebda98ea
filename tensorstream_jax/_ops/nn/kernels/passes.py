"""A convolution's three passes as JAX primitives, so that each can have a kernel of its own.

Each pass gives one of the images, the filter and the output from the other two, and is linear in
both. So the derivatives of each, of any order, are again passes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from tensorstream_jax._ops.nn.kernels import choice
from tensorstream_jax._ops.nn.kernels.layer import Layer

Pass: TypeAlias = Callable[[Layer, Array, Array], Array]

_IMAGES, _FILTER, _OUTPUT = _ROLES = range(3)
_PLAIN: Sequence[Pass] = (Layer.input_gradient, Layer.filter_gradient, Layer.forward)
_FOR_CPU: Sequence[Pass] = (choice.input_gradient, choice.filter_gradient, choice.forward)

# Its operands are the two roles that are not `wanted`, in order.
_pass = Primitive("convolution_pass")


def _apply(wanted: int, layer: Layer, first: Array, second: Array) -> Array:
    sizes = (*layer.images, *layer.filter)
    # Open sizes give nothing to choose by, and only JAX's own primitives know about meshes.
    is_open = any(map(jax.export.is_symbolic_dim, sizes))
    if is_open or not jax.sharding.get_abstract_mesh().empty or 0 in (*sizes, *layer.output):
        return _PLAIN[wanted](layer, first, second)
    result: Array = _pass.bind(jnp.asarray(first), jnp.asarray(second), layer=layer, wanted=wanted)
    return result


input_gradient, filter_gradient, forward = (partial(_apply, role) for role in _ROLES)


def _plain(first: Array, second: Array, layer: Layer, wanted: int) -> Array:
    return _PLAIN[wanted](layer, first, second)


def _for_cpu(first: Array, second: Array, layer: Layer, wanted: int) -> Array:
    wide = jnp.promote_types(first.dtype, jnp.float32)  # As XLA computes half precision too.
    return _FOR_CPU[wanted](layer, first.astype(wide), second.astype(wide)).astype(first.dtype)


def _result(first: Any, _: Any, layer: Layer, wanted: int) -> Any:
    shape = (layer.images, layer.filter, layer.output)[wanted]
    return jax.core.ShapedArray(shape, first.dtype)


def _pull_back(position: int, cotangent: Array, *operands: Any, layer: Layer, wanted: int) -> Array:
    roles = [role for role in _ROLES if role != wanted]
    known = {wanted: cotangent, roles[1 - position]: operands[1 - position]}
    return _apply(roles[position], layer, *(known[role] for role in sorted(known)))


def _batched(
    operands: Sequence[Array], axes: Sequence[int | None], layer: Layer, wanted: int
) -> tuple[Array, int]:
    """Mapped images are a larger batch. Mapped filters are left to XLA."""
    mapped = {_OUTPUT: 0, _IMAGES: 1}.get(wanted)
    if mapped is None or axes[1 - mapped] is not None:
        return jax.vmap(partial(_PLAIN[wanted], layer), tuple(axes))(*operands), 0
    merged = list(operands)
    stacked = jnp.moveaxis(merged[mapped], axes[mapped] or 0, 0)
    merged[mapped] = jax.lax.collapse(stacked, 0, 2)
    larger = layer._replace(images=(merged[mapped].shape[0], *layer.images[1:]))
    result = _apply(wanted, larger, *merged)
    return result.reshape(*stacked.shape[:2], *result.shape[1:]), 0


_pass.def_impl(jax.jit(_pass.bind, static_argnames=("layer", "wanted")))
_pass.def_abstract_eval(_result)
mlir.register_lowering(_pass, mlir.lower_fun(_plain, multiple_results=False))
mlir.register_lowering(_pass, mlir.lower_fun(_for_cpu, multiple_results=False), platform="cpu")
ad.defbilinear(_pass, partial(_pull_back, 0), partial(_pull_back, 1))
batching.primitive_batchers[_pass] = _batched
