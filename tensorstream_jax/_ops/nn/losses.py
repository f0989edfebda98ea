"""Cross-entropies, computed stably from logits."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, composite, integers, operands, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import as_type
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.common.arithmetic import below_peak, log_softmax, softmax
from tensorstream_jax._ops.common.rules import as_indices, check_range, floating
from tensorstream_jax._ops.control.plumbing import stop_gradient
from tensorstream_jax._ops.math.binary import add, equal
from tensorstream_jax._ops.math.unary import exp, log1p


def _plain_cross_entropy(logits: Value, labels: Value, xp: Any = np) -> Value:
    # A class without weight costs nothing, even if its logit is `-inf`.
    logs = log_softmax(logits, xp=xp)
    return -(labels * xp.where((labels == 0) & (logs == -np.inf), 0, logs)).sum(-1)


@jax.custom_jvp
def _cross_entropy(logits: Value, labels: Value) -> Value:
    return _plain_cross_entropy(logits, labels, jnp)


def _cross_entropy_jvp(primals: Any, tangents: Any) -> tuple[Value, Value]:
    (logits, labels), (of_logits, of_labels) = primals, tangents
    terms = []
    if not isinstance(of_logits, SymbolicZero):
        # As in TensorFlow, the slope is `softmax - labels` even if the labels do not sum to 1.
        terms.append(of_logits * (softmax(logits) - labels))
    if not isinstance(of_labels, SymbolicZero):  # Zeros times a logit of `-inf` would be NaN.
        terms.append(of_labels * -log_softmax(logits))
    return _cross_entropy(logits, labels), functools.reduce(jnp.add, terms).sum(-1)


_cross_entropy.defjvp(_cross_entropy_jvp, symbolic_zeros=True)


def _loss_and_slope_shapes(dims: Dims) -> list[Dims]:
    if dims == ():
        raise errors.ValueError("logits need an axis of classes, but are a scalar")
    return [None if dims is None else dims[:-1], dims]


def _dense_shapes(logits: Spec, labels: Spec) -> list[Dims]:
    _loss_and_slope_shapes(logits.dims)
    if logits.dims and labels.dims and not shapes.compatible(logits.dims[-1:], labels.dims[-1:]):
        raise errors.ValueError(
            f"labels of {show(labels.dims)} do not fit logits of {show(logits.dims)}"
        )
    return _loss_and_slope_shapes(shapes.broadcast(logits.dims, labels.dims))


def _dense(ctx: Lowering, logits: Value, labels: Value) -> Value:
    pair = ctx.xp.broadcast_arrays(logits, labels)
    losses = _plain_cross_entropy(*pair) if ctx.xp is np else _cross_entropy(*pair)
    return losses, softmax(logits, xp=ctx.xp) - labels


def _sparse_shapes(logits: Spec, labels: Spec) -> list[Dims]:
    losses, slopes = _loss_and_slope_shapes(logits.dims)
    if not shapes.compatible(losses, labels.dims):
        raise errors.ValueError(
            f"logits of shape {show(logits.dims)} need labels of shape {show(losses)}, "
            f"not {show(labels.dims)}"
        )
    return [shapes.merge(losses, labels.dims), slopes]


def _sparse(ctx: Lowering, logits: Value, labels: Value) -> Value:
    xp, labels = ctx.xp, as_indices(labels)
    check_range(ctx, labels, 0, logits.shape[-1], "label")
    chosen = labels[..., None] == xp.arange(logits.shape[-1], dtype=np.int32)
    # Picking the logit before normalising leaves the derivative no sum to take.
    shifted = below_peak(logits, xp=xp)
    losses = xp.log(xp.exp(shifted).sum(-1)) - xp.where(chosen, shifted, 0).sum(-1)
    return losses, softmax(logits, xp=xp) - chosen


# Like the gem's and TensorFlow's, these ops give the loss and its slope in the logits.
define(
    "softmax_cross_entropy_with_logits_v2",
    _dense,
    dtype=floating,
    shape=_dense_shapes,
    multiple=True,
    approximates=True,
    widens=True,
    aliases=("softmax_cross_entropy_with_logits",),
)
define(
    "sparse_softmax_cross_entropy_with_logits",
    _sparse,
    dtype=floating,
    shape=_sparse_shapes,
    differentiable=(0,),
    multiple=True,
    approximates=True,
    widens=True,
)


def _logits(labels: Any, logits: Any) -> Tensor:
    if labels is None or logits is None:
        raise errors.ValueError("both labels and logits must be given")
    with composite(None, labels, logits):
        return operands(logits, default=Types.float32)[0]


def _dense_labels(labels: Any, logits: Tensor) -> Tensor:
    with composite(None, logits):
        return as_type(labels, value_dtype(logits))


def _loss(op: str, logits: Tensor, labels: Tensor, name: str | None) -> Tensor:
    with composite(name or op, logits):
        both = apply(op, logits, labels)
    return apply("output", both, index=0, name=name or op)


def softmax_cross_entropy_with_logits_v2(
    labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """`-sum(labels * log_softmax(logits))` along the last axis."""
    x = _logits(labels, logits)
    return _loss("softmax_cross_entropy_with_logits_v2", x, _dense_labels(labels, x), name)


def softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """`softmax_cross_entropy_with_logits_v2` without a gradient in the labels."""
    x = _logits(labels, logits)
    constant_labels = stop_gradient(_dense_labels(labels, x))
    name = name or "softmax_cross_entropy_with_logits"
    return softmax_cross_entropy_with_logits_v2(constant_labels, x, name)


def sparse_softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """`-log_softmax(logits)` at each label, a class number. One out of range fails the run."""
    x = _logits(labels, logits)
    if isinstance(labels, Tensor) and not value_dtype(labels).is_integer:
        raise errors.ValueError(
            f"sparse labels are class numbers, not {labels!r}; "
            "for one-hot labels use softmax_cross_entropy_with_logits"
        )
    return _loss("sparse_softmax_cross_entropy_with_logits", x, integers(labels, x), name)


def sigmoid_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """`-z * log(sigmoid(x)) - (1 - z) * log(1 - sigmoid(x))` for each logit `x` and label `z`."""
    x = _logits(labels, logits)
    z = _dense_labels(labels, x)
    if not x.shape.compatible_with(z.shape):
        raise errors.ValueError(f"labels and logits must have one shape, but are {z!r} and {x!r}")
    with composite(name or "logistic_loss", x):
        # Selecting, instead of `relu` and `abs`, gives the right slope at 0.
        positive = x >= 0
        weight, size = where(positive, 1 - z, -z), where(positive, x, -x)
        # An infinite logit on the side of its label costs nothing.
        certain = equal(weight, 0) & equal(size, np.inf)
        linear, tail = where(certain, 0, x) * weight, log1p(exp(-size))
    return add(linear, tail, name=name or "logistic_loss")
