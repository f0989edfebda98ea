"""Uses of every op, each with what NumPy makes of it.

A use takes a module, this package or TensorFlow's `v1`, and those of the `Inputs` that it names.
Its reference takes the same as arrays of at least 32 bits.
"""

import inspect
import math
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tensorstream_jax._graph.build import apply
from tests.differential.inputs import ROWS


class Case(NamedTuple):
    use: Callable
    reference: Callable
    ulps: int = 0  # How many roundings the value may be off.
    floor: float = 0.0  # See `disagreement`.

    @property
    def takes(self):
        return list(inspect.signature(self.use).parameters)[1:]

    def tolerance(self, key):
        """The `ulps` and `floor` of the value, or of a gradient, in which terms may cancel."""
        return (self.ulps, self.floor) if key == "value" else (1000, 1.0)


def unary(name, reference, ulps=0, floor=0.0):
    return {name: Case(lambda m, x: attrgetter(name)(m)(x), reference, ulps, floor)}


def binary(name, reference, ulps=0):
    return {name: Case(lambda m, x, y: attrgetter(name)(m)(x, y), reference, ulps)}


def summing(use, reference, floor=0.0):
    return Case(use, reference, 200, floor)


def erf(x):
    return np.vectorize(math.erf, otypes=[x.dtype])(x)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(r):
    shifted = r - r.max(-1, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def softmax(r):
    return np.exp(log_softmax(r))


def length(r):
    return np.sqrt((r * r).sum(-1, keepdims=True))


def windows(r):
    return sliding_window_view(r, 3, 1)


def image(r):
    return r[:, None, :, None]


def first_of(extreme):
    return lambda r: np.argmax(r == extreme.reduce(r, 1, keepdims=True), 1)


def sigmoid_cross_entropy(x):
    return np.stack([np.logaddexp(0, x), np.logaddexp(0, -x)])


def sigmoid_losses(m, x):
    labels = m.zeros_like(x), m.ones_like(x)
    return m.stack([m.nn.sigmoid_cross_entropy_with_logits(labels=z, logits=x) for z in labels])


def powers_of_two(m, r):
    """Factors whose products are exact, so that only their order could matter."""
    return m.where(m.equal(r, 2), r, m.sign(r))


def squared_twice(m, x):
    return m.while_loop(
        lambda i, _: i < 2, lambda i, y: (i + 1, y * x), [0, x], maximum_iterations=2
    )[1]


def resizing(method, factor, reference):
    """Of a row of eighths, so that the result is exact although these ops work in float32."""

    def use(m, r):
        size = [1, int(r.shape.as_list()[1] * factor)]
        row = m.cast(m.image.resize(image(r[15:]), size, method)[:, 0, :, 0], r.dtype)
        return m.stop_gradient(row) if method == "area" else row  # TensorFlow has no gradient.

    return Case(use, lambda r: reference(r[15:]))


def halfway(weights):
    """Each pixel, and then the weighted sum of those around the point between it and the next."""

    def reference(r):
        margin = len(weights) // 2
        padded = np.pad(r, [(0, 0), (margin - 1, margin)], "edge")
        between = sliding_window_view(padded, len(weights), 1) @ weights
        return np.stack([r, between], -1).reshape(len(r), -1)

    return reference


def factored(m, r):
    q, triangle = m.qr(m.transpose(r[15:]))
    return m.transpose(m.matmul(q, triangle))


def unless_initialized(m, x):
    return m.where(apply("is_variable_initialized", m.variable(0.0)), x, -x)


ELEMENTWISE = {
    **unary("abs", np.abs),
    **unary("negative", np.negative),
    **unary("sign", np.sign),
    **unary("square", np.square),
    **unary("sqrt", np.sqrt),
    **unary("rsqrt", lambda x: 1 / np.sqrt(x), 4),
    **unary("reciprocal", np.reciprocal),
    **unary("exp", np.exp, 4),
    **unary("log", np.log, 4),
    **unary("log1p", np.log1p, 200),
    **unary("sin", np.sin, 4),
    **unary("cos", np.cos, 4),
    **unary("tan", np.tan, 4),
    **unary("asin", np.arcsin, 8),
    **unary("acos", np.arccos, 8),
    **unary("atan", np.arctan, 8),
    **unary("tanh", np.tanh, 8),
    **unary("sigmoid", sigmoid, 8),
    **unary("erf", erf, 8),
    **unary("erfc", lambda x: np.vectorize(math.erfc, otypes=[x.dtype])(x), 64),
    **unary("expm1", np.expm1, 8),
    **unary("sinh", np.sinh, 64),
    **unary("cosh", np.cosh, 64),
    **unary("asinh", np.arcsinh, 200),
    **unary("acosh", np.arccosh, 200),
    **unary("atanh", np.arctanh, 200),
    **binary("atan2", np.arctan2, 8),
    **unary("is_inf", np.isinf),
    **unary("floor", np.floor),
    **unary("ceil", np.ceil),
    **unary("round", np.round),
    **unary("is_nan", np.isnan),
    **unary("is_finite", np.isfinite),
    **unary("nn.relu", lambda x: np.maximum(x, 0)),
    **unary("nn.relu6", lambda x: np.clip(x, 0, 6)),
    "leaky_relu": Case(lambda m, x: m.nn.leaky_relu(x, 0.25), lambda x: np.where(x > 0, x, x / 4)),
    **unary("nn.elu", lambda x: np.where(x > 0, x, np.expm1(x)), 8),
    **unary("nn.softplus", lambda x: np.logaddexp(x, 0), 200),
    **unary("nn.gelu", lambda x: x * (0.5 + 0.5 * erf(x * 0.5**0.5)), 16, 1),
    **binary("add", np.add),
    **binary("subtract", np.subtract),
    **binary("multiply", np.multiply),
    **binary("div", np.divide),
    **binary("mod", np.mod),
    **binary("pow", np.power, 4),
    **binary("squared_difference", lambda x, y: np.square(x - y)),
    **binary("maximum", np.maximum),
    **binary("minimum", np.minimum),
    **binary("equal", np.equal),
    **binary("not_equal", np.not_equal),
    **binary("less", np.less),
    **binary("less_equal", np.less_equal),
    **binary("greater", np.greater),
    **binary("greater_equal", np.greater_equal),
    "logical": Case(
        lambda m, x, y: m.logical_or(m.logical_and(x > 0, y > 0), m.logical_not(m.is_finite(y))),
        lambda x, y: (x > 0) & (y > 0) | ~np.isfinite(y),
    ),
    "add_n": Case(lambda m, x, y: m.add_n([x, y]), np.add),
    "division by a constant": Case(lambda m, x: x / 41.0, lambda x: x / 41),
    "division by a fed scalar": Case(lambda m, x, s: x / s, np.divide),
    "division of a filling": Case(lambda m, x, s: m.fill(m.shape(x), s) / s, lambda x, s: x**0),
    "floor_div": Case(lambda m, r, s: m.floor_div(r, s), lambda r, s: np.floor(r / s)),
    "mod by a fed scalar": Case(lambda m, x, s: x % s, np.mod),
    "cube": Case(lambda m, x: x**3, lambda x: x**3, 2),
    "product with a mask": Case(
        lambda m, x, y: x * m.cast(y > 0, x.dtype), lambda x, y: x * (y > 0)
    ),
    "clip_by_value": Case(lambda m, x: m.clip_by_value(x, -1.0, 2.0), lambda x: x.clip(-1, 2)),
    "guarded sqrt": Case(
        lambda m, x: m.where(x > 0, m.sqrt(x), x), lambda x: np.where(x > 0, np.sqrt(x), x)
    ),
    "guarded rsqrt": Case(
        lambda m, x: m.where(x > 0, m.rsqrt(x), x), lambda x: np.where(x > 0, x**-0.5, x), 4
    ),
    "guarded reciprocal": Case(
        lambda m, x: m.where(x > 0, m.reciprocal(x), x), lambda x: np.where(x > 0, 1 / x, x)
    ),
    "sigmoid cross-entropy": Case(sigmoid_losses, sigmoid_cross_entropy, 200),
    "cond": Case(lambda m, x, s: m.cond(s > 0, lambda: x / s, lambda: x), np.divide),
    "while_loop": Case(squared_twice, lambda x: x * x * x, 2),
}

ALONG_ROWS = {
    "reduce_sum": summing(lambda m, r: m.reduce_sum(r, 1), lambda r: r.sum(1)),
    "reduce_mean": summing(lambda m, r: m.reduce_mean(r, 1), lambda r: r.sum(1) / r.shape[1]),
    "reduce_max": Case(lambda m, r: m.reduce_max(r, 1), lambda r: r.max(1, initial=-np.inf)),
    "reduce_min": Case(lambda m, r: m.reduce_min(r, 0), lambda r: r.min(0)),
    "reduce_max of all": Case(lambda m, x: m.reduce_max(x), lambda x: x.max(initial=-np.inf)),
    "reduce_any": Case(lambda m, r: m.reduce_any(r > 2, 1), lambda r: (r > 2).any(1)),
    "reduce_all": Case(lambda m, r: m.reduce_all(r > 0, 1), lambda r: (r > 0).all(1)),
    "reduce_prod": Case(
        lambda m, r: m.reduce_prod(powers_of_two(m, r), 1), lambda r: powers_of_two(np, r).prod(1)
    ),
    "cumprod": Case(
        lambda m, r: m.cumprod(powers_of_two(m, r), 1), lambda r: powers_of_two(np, r).cumprod(1)
    ),
    "cumsum": summing(lambda m, r: m.cumsum(r, 1), lambda r: np.longdouble(r).cumsum(1)),
    "reduce_logsumexp": summing(
        lambda m, r: m.reduce_logsumexp(r, 1), lambda r: np.logaddexp.reduce(np.longdouble(r), 1)
    ),
    "softmax": summing(lambda m, r: m.nn.softmax(r), softmax),
    "log_softmax": summing(lambda m, r: m.nn.log_softmax(r), log_softmax),
    "cross-entropy": summing(
        lambda m, r, p: m.nn.softmax_cross_entropy_with_logits_v2(labels=p, logits=r),
        lambda r, p: -np.where(p == 0, 0, p * log_softmax(r)).sum(1),
    ),
    "norm": summing(lambda m, r: m.norm(r, axis=1, keepdims=True), length),
    "norm 1": summing(lambda m, r: m.norm(r, 1, 1), lambda r: abs(r).sum(1)),
    "l2_normalize": summing(
        lambda m, r: m.nn.l2_normalize(r, 1), lambda r: r / np.maximum(length(r), 1e-6)
    ),
    "l2_loss": summing(lambda m, r: m.nn.l2_loss(r[15]), lambda r: (r[15] ** 2).sum() / 2),
    "clip_by_norm": summing(
        lambda m, r: m.clip_by_norm(r, 2.0, [1]), lambda r: r * (2 / np.maximum(length(r), 2))
    ),
    "matmul": summing(
        lambda m, r, p: m.matmul(r, p, transpose_b=True), lambda r, p: (r[:, None] * p).sum(-1), 1
    ),
    "einsum": summing(lambda m, r, p: m.einsum("ij,ij->i", r, p), lambda r, p: (r * p).sum(1), 1),
    "tensordot": summing(
        lambda m, r, p: m.tensordot(r, p[0], 1), lambda r, p: (r * p[0]).sum(1), 1
    ),
    "bias_add": Case(lambda m, r, p: m.nn.bias_add(r, p[0]), lambda r, p: r + p[0]),
    "unsorted_segment_sum": summing(
        lambda m, r: m.unsorted_segment_sum(r[15], m.zeros_like(r[15], "int32"), 1),
        lambda r: r[15].sum(keepdims=True),
    ),
    "scan": Case(lambda m, r: m.scan(m.maximum, r[::-1]), lambda r: np.maximum.accumulate(r[::-1])),
    "recompute_grad": Case(lambda m, r: m.recompute_grad(m.negative)(r), np.negative),
}

# These refuse empty rows.
CHOOSING = {
    "argmax": Case(lambda m, r: m.argmax(r, 1), first_of(np.fmax)),
    "argmin": Case(lambda m, r: m.argmin(r, 1), first_of(np.fmin)),
    "top_k": Case(lambda m, r: m.nn.top_k(r, 2)[0], lambda r: np.sort(r)[:, :-3:-1]),
    "in_top_k": Case(
        lambda m, r: m.nn.in_top_k(r, [1] * ROWS, 2),
        lambda r: ((r > r[:, 1:2]).sum(1) < 2) & np.isfinite(r).all(1),
    ),
    "sparse cross-entropy": summing(
        lambda m, r: m.nn.sparse_softmax_cross_entropy_with_logits(labels=[1] * ROWS, logits=r),
        lambda r: -log_softmax(r)[:, 1],
    ),
    "moments": summing(lambda m, r: m.nn.moments(r[5:], [1])[1], lambda r: r[5:].var(1)),
    "max_pool": Case(
        lambda m, r: m.nn.max_pool(image(r), [1, 3], 1, "VALID"), lambda r: image(windows(r).max(2))
    ),
    "wide max_pool": Case(
        lambda m, r: m.nn.max_pool(r[None, :, :, None], [ROWS // 2, 3], [ROWS // 2, 3], "VALID"),
        lambda r: r.reshape(1, 2, ROWS // 2, -1, 3, 1).max((2, 4)),
    ),
    "avg_pool": summing(
        lambda m, r: m.nn.avg_pool(image(r), [1, 3], 1, "VALID"),
        lambda r: image(windows(r).mean(2)),
    ),
    "conv2d": summing(
        lambda m, r: m.nn.conv2d(image(r), m.ones([1, 3, 1, 1], r.dtype), [1] * 4, "VALID"),
        lambda r: image(windows(r).sum(2)),
    ),
    "depthwise_conv2d": summing(
        lambda m, r: m.nn.depthwise_conv2d(
            image(r), m.ones([1, 3, 1, 1], r.dtype), [1] * 4, "VALID"
        ),
        lambda r: image(windows(r).sum(2)),
    ),
    "conv2d_transpose": summing(
        lambda m, r: m.nn.conv2d_transpose(
            image(r), m.ones([1, 3, 1, 1], r.dtype), m.shape(image(r)), [1] * 4, "SAME"
        ),
        lambda r: image(windows(np.pad(r, [(0, 0), (1, 1)])).sum(2)),
    ),
    "resize_bilinear": resizing("bilinear", 2, halfway([0.5, 0.5])),
    "resize_nearest_neighbor": resizing("nearest", 2, lambda r: r.repeat(2, 1)),
    "resize_bicubic": resizing("bicubic", 2, halfway(np.divide([-3, 19, 19, -3], 32))),
    "resize_area": resizing("area", 0.5, lambda r: (r[:, ::2] + r[:, 1::2]) / 2),
}

MOVING = {
    "gather": Case(lambda m, r: m.gather(r, [7, 0, 7]), lambda r: r[[7, 0, 7]]),
    "gather_nd": Case(lambda m, r: m.gather_nd(r, [[8], [8]]), lambda r: r[[8, 8]]),
    "slices": Case(
        lambda m, r: m.strided_slice(m.slice(r, [1, 0], [9, -1]), [0], [9], [2]),
        lambda r: r[1:10:2],
    ),
    "split, concat": Case(
        lambda m, r: m.concat(m.split(r, 2)[::-1], 0), lambda r: np.roll(r, 8, 0)
    ),
    "unstack, stack": Case(lambda m, r: m.stack(m.unstack(r)[:2], 1), lambda r: r[:2].T),
    "reshaping": Case(
        lambda m, r: m.squeeze(m.expand_dims(m.reshape(m.transpose(r), [-1]), 0), [0]),
        lambda r: r.T.ravel(),
    ),
    "tile": Case(lambda m, r: m.tile(r, [2, 1]), lambda r: np.tile(r, [2, 1])),
    "pad, reverse": Case(
        lambda m, r: m.reverse(m.pad(r, [[1, 0], [0, 2]]), [0]),
        lambda r: np.pad(r, [(1, 0), (0, 2)])[::-1],
    ),
    "one_hot": Case(lambda m, s: m.one_hot([1], 2, s, -s), lambda s: [[-s, s]]),
    "linspace": Case(lambda m, s: m.linspace(-s, s, 5), lambda s: np.linspace(-s, s, 5), 1),
    "sort": Case(lambda m, r: m.sort(r), np.sort),
    "argsort": Case(lambda m, r: m.argsort(r, 0), lambda r: np.argsort(r, 0, "stable")),
    "band_part": Case(lambda m, r: m.matrix_band_part(r, 9, 0), lambda r: np.tril(np.triu(r, -9))),
    "broadcast_to": Case(lambda m, r, s: m.broadcast_to(s, m.shape(r)), np.full_like),
    "stop_gradient": Case(lambda m, r: m.identity(m.stop_gradient(r)), lambda r: r),
}

# TensorFlow has no functions for these.
OURS_ALONE = {
    **unary("sec", lambda x: 1 / np.cos(x), 4),
    "truncate_mod": Case(lambda m, x, y: apply("truncate_mod", x, y), np.fmod),
    "qr": summing(factored, lambda r: r[15:], 1),
    "is_variable_initialized": Case(unless_initialized, np.negative),
    "tanh_grad": Case(lambda m, x: apply("tanh_grad", x), lambda x: 1 - np.tanh(x) ** 2, 16, 1),
    "sigmoid_grad": Case(
        lambda m, x, s: apply("sigmoid_grad", x, s),
        lambda x, s: s * sigmoid(x) * (1 - sigmoid(x)),
        8,
        41,
    ),
    "rsqrt_grad": Case(
        lambda m, x, s: apply("rsqrt_grad", x, s), lambda x, s: -0.5 * x**3 * s, 4, 1e-20
    ),
    "softmax_grad": summing(
        lambda m, r, p: apply("softmax_grad", r, p),
        lambda r, p: softmax(r) * (p - (p * softmax(r)).sum(1, keepdims=True)),
        1,
    ),
    "bias_add_grad": summing(
        lambda m, r: apply("bias_add_grad", m.transpose(r)), lambda r: r.sum(1)
    ),
    "gather_grad": summing(
        lambda m, r: apply("gather_grad", r[15], m.zeros_like(r[15], "int32"), m.constant([1])),
        lambda r: r[15].sum(keepdims=True),
    ),
}

CASES = {**ELEMENTWISE, **ALONG_ROWS, **CHOOSING, **MOVING, **OURS_ALONE}
