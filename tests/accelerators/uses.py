"""A use of every op that runs on a device: those of the differential test, and the others."""

import jax.numpy as jnp
import numpy as np

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tensorstream_jax._graph.build import apply, outputs_of
from tests.differential.cases import CASES, Case, image
from tests.differential.inputs import ROWS, inputs
from tests.differential.running import build
from tests.differential.test_updates import RULES

_UNSTRIDED = {"strides": [1] * 4, "padding": "SAME"}
_POOL = {"ksize": [1, 1, 3, 1], **_UNSTRIDED}
_MANY = 2000  # Fewer elements would be made on the host.


def _whole(r):
    return ts.cast(r[:, 0], "int32")


def _square(r):
    return r[:6]


def _filter(r):
    return ts.reshape(r[0, :3], [1, 3, 1, 1])


def _sum(tensors):
    return ts.add_n([ts.reduce_sum(ts.cast(x, tensors[0].dtype)) for x in tensors])


def _through_array(m, r):
    array = m.TensorArray(r.dtype, ROWS).unstack(r)
    return array.stack() * array.read(_whole(r)[0])


def _stitched(m, r):
    labels = _whole(r)
    places, parts = (m.dynamic_partition(x, labels * 0, 2) for x in (m.range(ROWS), r))
    return m.dynamic_stitch(places, parts)


def _subscript_grad(m, r):
    bounds = m.constant(np.int32([1]))
    return apply("subscript_grad", r, bounds, bounds[:0], r[1:], pattern=["start::"])


def _sampled(sampler):
    return lambda m, r: sampler(_whole(r)[:, None] * 0, 1, 3, True, 9)[1]


def _checked(m, r):
    with m.control_dependencies([m.assert_equal(r[0], r[1])]):
        return m.check_numerics(r, "r")


def _printed(m, r):
    with m.control_dependencies([tf.print(r)]):
        return m.print(m.identity(tf.Print(r, [r])), [r])


# These are factorisations, whose steps JAX takes in full precision.
FACTORS = {
    "cholesky": lambda m, r: m.cholesky(_square(r)),
    "matrix_determinant": lambda m, r: m.matrix_determinant(_square(r)),
    "small determinant": lambda m, r: m.matrix_determinant(r[:3, :3]),
    "matrix_inverse": lambda m, r: m.matrix_inverse(_square(r)),
    "matrix_solve": lambda m, r, p: m.matrix_solve(_square(r), _square(p)),
    "matrix_triangular_solve": lambda m, r, p: m.matrix_triangular_solve(_square(r), _square(p)),
    "self_adjoint_eig": lambda m, r: _sum(m.self_adjoint_eig(_square(r))),
    "qr": lambda m, r: _sum(m.qr(r)),
    "svd": lambda m, r: _sum(m.svd(r)),
    "spectral_norm": lambda m, r: m.norm(r, 2, (0, 1)),
}
_OTHERS = {
    "lgamma": lambda m, x: m.lgamma(x),
    "digamma": lambda m, x: m.digamma(x),
    "eye": lambda m, s: m.eye(_MANY, dtype=s.dtype) * s,
    "range": lambda m, s: m.cast(m.range(_MANY), s.dtype) * s,
    "zeros, ones": lambda m, s: m.zeros([_MANY], s.dtype) + m.ones([_MANY], s.dtype) * s,
    "invert_permutation": lambda m, r: m.invert_permutation(_whole(r)),
    "scatter_nd": lambda m, r: m.scatter_nd(_whole(r)[:, None], r, [ROWS, 6]),
    "TensorArray": _through_array,
    "cond of several": lambda m, r, s: _sum(m.cond(s > 0, lambda: [r, s], lambda: [r * s, -s])),
    "ensure_shape": lambda m, r: apply("ensure_shape", r, shape=(ROWS, None)),
    "checks": _checked,
    "prints": _printed,
    "from_jax": lambda m, r: m.from_jax(jnp.sinc)(r),
    "truncating_cast": lambda m, x: apply(
        "truncating_cast", m.cast(x, "float32"), data_type=m.Types.bfloat16
    ),
    "truncate": lambda m, r: apply("truncate", r, m.constant([2, 2])),
    "broadcast_transform": lambda m, r, s: outputs_of(apply("broadcast_transform", r, s), 2)[1],
    "case_grad": lambda m, r: apply("case_grad", m.constant(0), r[0] > 0, r, r),
    "strided_slice_grad": lambda m, r: apply(
        "strided_slice_grad", *map(m.constant, ([2 * ROWS, 6], [0], [2 * ROWS], [2])), r
    ),
    "subscript_grad": _subscript_grad,
    "max_pool_grad": lambda m, r, p: apply("max_pool_grad", image(r), image(p), **_POOL),
    "avg_pool_grad": lambda m, r, p: apply("avg_pool_grad", image(r), image(p), **_POOL),
    "conv2d_backprop_input": lambda m, r: apply(
        "conv2d_backprop_input", m.shape(image(r)), _filter(r), image(r), **_UNSTRIDED
    ),
    "conv2d_backprop_filter": lambda m, r: apply(
        "conv2d_backprop_filter", image(r), m.shape(_filter(r)), image(r), **_UNSTRIDED
    ),
    "depthwise_conv2d_input_grad": lambda m, r: apply(
        "depthwise_conv2d_input_grad", image(r), _filter(r), image(r), **_UNSTRIDED
    ),
    "depthwise_conv2d_filter_grad": lambda m, r: apply(
        "depthwise_conv2d_filter_grad", image(r), _filter(r), image(r), **_UNSTRIDED
    ),
    "random_uniform": lambda m, s: m.random_uniform([3], dtype=s.dtype) * s,
    "whole random_uniform": lambda m, s: m.random_uniform([3], dtype="int32", maxval=9),
    "random_normal": lambda m, s: m.random_normal([3], s.dtype) * s,
    "truncated_normal": lambda m, s: m.truncated_normal([3], s.dtype) * s,
    "glorot_uniform": lambda m, s: apply("glorot_uniform", m.constant([3]), data_type=s.dtype) * s,
    "multinomial": lambda m, r: m.multinomial(r, 2, output_dtype="int32"),
    "random_shuffle": lambda m, r: m.random_shuffle(r),
}
# The sizes of their results depend on data, so the host has a part.
CUTTING = {
    "dynamic_partition, dynamic_stitch": _stitched,
    "setdiff1d": lambda m, r: m.setdiff1d(r[15], r[15, :1])[0],
}
# A TPU refuses these whatever their dtype, and so each needs a run of its own.
SAMPLERS = {
    "uniform_candidate_sampler": _sampled(ts.nn.uniform_candidate_sampler),
    "log_uniform_candidate_sampler": _sampled(ts.nn.log_uniform_candidate_sampler),
}
USES = CASES | {
    name: Case(use, None) for name, use in (FACTORS | _OTHERS | CUTTING | SAMPLERS).items()
}
PRODUCTS = ["matmul", "einsum", "tensordot", *(n for n in USES if "conv2d" in n)]


def uses(names, dtype="float32"):
    """The fetches for the values and gradients of these uses, and their feed."""
    arrays = inputs(dtype, "small")
    ordinary = arrays._replace(r=np.resize(arrays.r[15], arrays.r.shape))  # It passes the checks.
    return build(ts, {name: USES[name] for name in names}, ordinary)


def updates(dtype="float32"):
    """Every way to write a variable, with whole gradients and with rows; and their feed."""
    g, rows = ts.placeholder(dtype, [ROWS]), ts.placeholder("int32", [2])
    step = ts.variable(np.int64(1), trainable=False)
    dense = [update for update, _ in RULES.values()]
    dense += [ts.assign, lambda w, g: ts.scatter_update(w, rows, g[:2])]
    fetches = [update(ts.variable(ts.ones([ROWS], dtype)), g) for update in dense]
    for optimizer in [
        tf.train.GradientDescentOptimizer(0.5),
        tf.train.MomentumOptimizer(0.5, 0.5),
        tf.train.AdadeltaOptimizer(),
        tf.train.AdagradOptimizer(0.5),
        tf.train.RMSPropOptimizer(0.5),
        tf.train.RMSPropOptimizer(0.5, centered=True),
        tf.train.FtrlOptimizer(0.5),
        tf.train.AdagradDAOptimizer(0.5, step),
        tf.train.ProximalAdagradOptimizer(0.5),
        tf.train.ProximalGradientDescentOptimizer(0.5),
    ]:
        weights, table = (tf.Variable(tf.ones([ROWS], dtype)) for _ in range(2))
        loss = tf.reduce_sum(weights * g) + tf.reduce_sum(tf.gather(table, rows))
        fetches.append(ts.group([optimizer.minimize(loss, var_list=[weights, table])]))
    return fetches, {g: np.ones(ROWS), rows: [0, 1]}
