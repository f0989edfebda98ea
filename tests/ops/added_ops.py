"""Uses of the ops that the gem lacks. Each takes a module, this package or TensorFlow's `v1`."""

import numpy as np

_random = np.random.default_rng(0)


def normal(*shape):
    return _random.normal(size=shape).astype(np.float32)


X, MATRIX, IMAGES = normal(2, 3, 4), normal(4, 3), normal(2, 5, 6, 3)
TIES = np.float32([[1, 3, 3], [0, 0, -2]])
ODD = np.float32([1, np.nan, np.inf, -np.inf])
SQUARES = X[..., :3] / 2 + 3 * np.eye(3, dtype=np.float32)
FLAGS = np.array([[True, False], [True, True]])


def powers(m, x, w):
    body = lambda i, y: (i + 1, m.sin(y * w))  # noqa: E731
    return m.while_loop(lambda i, _: i < 3, body, [0, x], maximum_iterations=5)[1]


def clipped_together(m, a, b):
    (a, _, b), length = m.clip_by_global_norm([a, None, b], 2.0)
    return [a, b, length]


def products_of_factors(m, x):
    """Unlike the factors, these do not depend on a choice of signs."""
    (q, r), (s, u, v) = m.qr(x), m.svd(x)
    return [abs(q), m.matmul(q, r), s, m.matmul(u, v, transpose_b=True)]


def eigenpairs(m, x):
    values, vectors = m.self_adjoint_eig(x)
    return [values, abs(vectors)]


# Those of `CASES` that are also exchanged with TensorFlow as GraphDefs.
EXPORTED = {
    "sort": (lambda m, x: [m.sort(x), m.sort(x, 0, "DESCENDING")], TIES),
    "argsort": (lambda m, x: [m.argsort(x), m.argsort(x, 1, "DESCENDING")], TIES),
    "band_part": (lambda m, x, n: m.matrix_band_part(x, n, -1), X, np.int32(1)),
    "sequence_mask": (lambda m, n: m.sequence_mask(n, 3, "float32"), np.int32([[0, 2], [-1, 5]])),
    "hyperbolic": (
        lambda m, x: [m.sinh(x), m.cosh(x), m.asinh(x), m.acosh(x * x + 2), m.atanh(x / 9)],
        X,
    ),
    "special": (lambda m, x: [m.expm1(x), m.erfc(x), m.lgamma(x + 5), m.digamma(x + 5)], X),
    "atan2": (lambda m, y, x: m.atan2(y, x), X, MATRIX[:, 0]),
    "is_inf": (lambda m, x: m.is_inf(x), ODD),
    "global_norm": (lambda m, a, b: m.global_norm([a, None, b]), X, MATRIX),
    "scatter_nd": (lambda m, i, x: m.scatter_nd(i, x, [2, 3]), np.int64([[1], [1]]), TIES),
    "matrix_inverse": (lambda m, x: [m.matrix_inverse(x), m.matrix_inverse(x, True)], SQUARES),
    "matrix_determinant": (lambda m, x: m.matrix_determinant(x), SQUARES),
    "matrix_solve": (
        lambda m, a, b: [
            m.matrix_solve(a, b, True),
            m.matrix_triangular_solve(a, b),
            m.matrix_triangular_solve(a, b, False, True),
        ],
        SQUARES,
        X,
    ),
    "cholesky": (lambda m, x: m.cholesky(x), SQUARES),
    "qr, svd": (products_of_factors, MATRIX),
    "self_adjoint_eig": (eigenpairs, SQUARES),
    "broadcast_to": (lambda m, x: m.broadcast_to(x, [2, 4, 3]), MATRIX[:, :1]),
    "confusion_matrix": (
        lambda m, a, b, w: m.confusion_matrix(a, b, 3, "float32", weights=w),
        np.int32([0, 2, 2, 0]),
        np.int64([1, 2, 2, 0]),
        MATRIX[:, 0],
    ),
    "conv1d": (lambda m, x, w: m.nn.conv1d(x, w, 2, "SAME"), IMAGES[0], X),
    "conv1d dilated": (
        lambda m, x, w: m.nn.conv1d(x, w, 1, "VALID", dilations=4),
        IMAGES[0],
        X,
    ),
    "resize": (lambda m, x: [m.image.resize(x, [3, 8], method) for method in (0, 1)], IMAGES),
    "flips": (lambda m, x: [m.image.flip_left_right(x), m.image.flip_up_down(x[0])], IMAGES),
    "atrous_conv2d": (
        lambda m, x, w: m.nn.atrous_conv2d(x, w, 2, "SAME"),
        IMAGES,
        normal(3, 2, 3, 4),
    ),
    "separable_conv2d": (
        lambda m, x, w, v: m.nn.separable_conv2d(x, w, v, [1, 2, 2, 1], "SAME"),
        IMAGES,
        normal(3, 2, 3, 2),
        normal(1, 1, 6, 2),
    ),
    "lrn": (lambda m, x: m.nn.lrn(x, 1, 2, 0.5, 0.75), IMAGES),
}

# By name, a function of the module and some tensors, and then the values of those.
CASES = {
    "reduce_max": (lambda m, x: m.reduce_max(x, [0, -1], keepdims=True), X),
    "reduce_max of ties": (lambda m, x: m.reduce_max(x, 1), TIES),
    "reduce_max of nothing": (lambda m, x: m.reduce_max(x, 0), X[:0]),
    "reduce_min": (lambda m, x: m.reduce_min(x), X),
    "reduce_min of no integers": (lambda m, x: m.reduce_min(x), np.int32([])),
    "reduce_any": (lambda m, x: m.reduce_any(x, 0), ~FLAGS),
    "reduce_all": (lambda m, x: m.reduce_all(x, 1), FLAGS),
    "reduce_logsumexp": (lambda m, x: m.reduce_logsumexp(x * 100, 1), X),
    "cumsum": (lambda m, x: m.cumsum(x, 1, exclusive=True, reverse=True), X),
    "norm": (lambda m, x: m.norm(x), X),
    **{
        f"norm {order} of {axis}": (lambda m, x, o=order, a=axis: m.norm(x, o, a, True), X)
        for order, axis in [(1, 0), (3, 1), (np.inf, -1), ("fro", (0, 1))]
        + [(order, (2, 1)) for order in (1, 2, np.inf)]
    },
    "einsum": (lambda m, a, b: m.einsum("bij,jk->kbi", a, b), X, MATRIX),
    "einsum implicit": (lambda m, a, b: m.einsum("...j,jk", a, b), X, MATRIX),
    "einsum trace": (lambda m, a: m.einsum("ii", a), MATRIX[:3]),
    "tensordot": (lambda m, a, b: m.tensordot(a, b, 1), X, MATRIX),
    "tensordot paired": (lambda m, a, b: m.tensordot(a, b, [[1, 2], [1, 0]]), X, MATRIX),
    "erf": (lambda m, x: m.erf(x), X),
    "is_nan, is_finite": (lambda m, x: [m.is_nan(x), m.is_finite(x)], ODD),
    "logical": (lambda m, x: m.logical_or(m.logical_not(x), x[0]), FLAGS),
    "one_hot": (lambda m, i: m.one_hot(i, 3), np.int32([[0, 2], [-1, 3]])),
    "one_hot with values": (lambda m, i: m.one_hot(i, 3, 5, -1, axis=0), np.uint8([0, 2])),
    "clip_by_value": (lambda m, x, low: m.clip_by_value(x, low, 1.0), TIES, np.float32(0)),
    "clip_by_global_norm": (clipped_together, X, MATRIX),
    "gather_nd": (lambda m, x, i: m.gather_nd(x, i), X, np.int32([[[1, 2], [0, 0], [1, 2]]])),
    "gather_nd batched": (lambda m, x, i: m.gather_nd(x, i, batch_dims=1), X, np.int32([[2], [0]])),
    "reverse": (lambda m, x: m.reverse(x, [0, -1]), X),
    "linspace": (lambda m, a, b: m.linspace(a, b, 5), np.float32(-1), np.float32(2)),
    "unsorted_segment_sum": (
        lambda m, x, i: m.unsorted_segment_sum(x, i, 3),
        MATRIX,
        np.int32([2, -1, 0, 2]),
    ),
    "while_loop": (powers, MATRIX, np.float32(0.7)),
    "scan": (lambda m, x, h: m.scan(lambda h, x: m.tanh(h * x), x, h), MATRIX, MATRIX[0]),
    "scan reversed": (lambda m, x: m.scan(lambda a, x: a * x, x, reverse=True), MATRIX),
    "placeholder_with_default": (lambda m, x: m.placeholder_with_default(x * x, [None, 3]), MATRIX),
    "basic indexing": (lambda m, x: x[:, 1:, None, ::-2], X),
    "max_pool": (lambda m, x: m.nn.max_pool(x, [1, 3, 2, 1], [1, 2, 1, 1], "SAME"), IMAGES),
    "max_pool of ties": (lambda m, x: m.nn.max_pool(x, 2, 2, "VALID"), IMAGES.round()),
    "avg_pool": (lambda m, x: m.nn.avg_pool(x, 3, 2, "SAME"), IMAGES),
    "avg_pool valid": (lambda m, x: m.nn.avg_pool(x, [2, 3], [2, 1], "VALID"), IMAGES),
    "conv2d_transpose": (
        lambda m, x, w: m.nn.conv2d_transpose(x, w, [2, 9, 12, 4], 2),
        IMAGES,
        normal(3, 2, 4, 3),
    ),
    "conv2d_transpose valid": (
        lambda m, x, w: m.nn.conv2d_transpose(x, w, [2, 12, 7, 4], [1, 2, 1, 1], "VALID"),
        IMAGES,
        normal(3, 2, 4, 3),
    ),
    "depthwise_conv2d": (
        lambda m, x, w: m.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
        IMAGES,
        normal(3, 2, 3, 2),
    ),
    "depthwise_conv2d dilated": (
        lambda m, x, w: m.nn.depthwise_conv2d(x, w, [1] * 4, "SAME", [2, 2]),
        IMAGES,
        normal(2, 3, 3, 1),
    ),
    "moments": (lambda m, x: list(m.nn.moments(x, [0, 2])), X),
    "batch_normalization": (
        lambda m, x, p: m.nn.batch_normalization(x, p[0], p[1] ** 2, p[2], p[3], 0.1),
        IMAGES,
        MATRIX,
    ),
    "l2_loss": (lambda m, x: m.nn.l2_loss(x), X),
    "leaky_relu": (lambda m, x: m.nn.leaky_relu(x), TIES),
    "elu": (lambda m, x: m.nn.elu(x), TIES),
    "softplus": (lambda m, x: m.nn.softplus(x * 50), X),
    "gelu": (lambda m, x: [m.nn.gelu(x), m.nn.gelu(x, approximate=True)], X),
    "top_k": (lambda m, x: list(m.nn.top_k(x, 2)), TIES),
    "in_top_k": (
        lambda m, x, i: m.nn.in_top_k(x, i, 1),
        np.float32([*TIES, *TIES, ODD[:3]]),
        np.int32([2, 2, 3, 1, 2]),
    ),
    **EXPORTED,
}
