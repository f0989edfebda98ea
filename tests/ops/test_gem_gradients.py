import functools

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._graph.build import apply, outputs_of
from tests.checks import check_op, run

_RANDOM = np.random.default_rng(0)
X, G = _RANDOM.uniform(0.5, 2, (2, 2, 3)).astype(np.float32)


def op(name, **attrs):
    return functools.partial(apply, name, **attrs)


def pulled_back(function, x, g):
    """What JAX makes of the gradient that an op spells out."""
    x = ts.constant(x)
    return run(ts.gradients(function(x) * g, [x])[0])


def test_activations():
    check_op(op("tanh_grad"), X, expected=pulled_back(ts.tanh, X, 1.0))
    check_op(op("sigmoid_grad"), X, G, expected=pulled_back(ts.sigmoid, X, G))
    check_op(op("softmax_grad"), X, G, expected=pulled_back(ts.nn.softmax, X, G))
    check_op(op("rsqrt_grad"), X**-0.5, G, expected=pulled_back(ts.rsqrt, X, G))


def test_bias_add_grad():
    g = np.stack([X, G])
    check_op(op("bias_add_grad"), g, expected=g.sum((0, 1)))
    check_op(op("bias_add_grad", data_format="NCHW"), g, expected=g.sum((0, 2)))


@pytest.mark.parametrize(
    ("branch", "predicates", "chosen"),
    [(0, [True, True], 1), (1, [True, True], 0), (-1, [False], 1), (-1, [False, True], 0)],
)
def test_case_grad(branch, predicates, chosen):
    check_op(op("case_grad"), branch, predicates, 0.0, G, expected=G * chosen)


def test_gather_grad_adds_repeated_rows():
    expected = np.stack([0 * G[0], 0 * G[0], G.sum(0)])
    check_op(op("gather_grad"), G, [2, 2], [3, 3], expected=expected)
    with pytest.raises(ts.InvalidArgumentError, match="index 3"):
        run(apply("gather_grad", G, [0, 3], [3, 3]))


def test_strided_slice_grad_takes_a_shape_of_floats():
    expected = np.stack([0 * G[0], G[1], 0 * G[0], G[0]])
    check_op(op("strided_slice_grad"), [4.0, 3.0], [3], [0], [-2], G, expected=expected)


@pytest.mark.parametrize(("padding", "area"), [("SAME", (3, 4)), ("VALID", (2, 3))])
def test_conv2d_backprop(padding, area):
    shapes = (2, 5, 4, 2), (3, 2, 2, 3), (2, *area, 3)
    images, filter, g = (_RANDOM.uniform(size=shape).astype(np.float32) for shape in shapes)
    attrs = {"strides": [1, 2, 1, 1], "padding": padding}
    expected = pulled_back(lambda x: ts.nn.conv2d(x, filter, **attrs), images, g)
    check_op(op("conv2d_backprop_input", **attrs), shapes[0], filter, g, expected=expected)
    expected = pulled_back(lambda w: ts.nn.conv2d(images, w, **attrs), filter, g)
    check_op(op("conv2d_backprop_filter", **attrs), images, shapes[1], g, expected=expected)
    with pytest.raises(ts.ValueError, match="the gradient has shape"):
        apply("conv2d_backprop_input", shapes[0], filter, images, **attrs)


def test_ops_of_old_graphs():
    check_op(op("truncate"), X, [1, 2], expected=X[:1, :2])
    check_op(op("truncate"), 2.0, [1, 2], expected=np.float32(2))
    check_op(
        lambda a, b: outputs_of(apply("broadcast_transform", a, b), 2),
        X[:, :1],
        G[0],
        expected=list(np.broadcast_arrays(X[:, :1], G[0])),
    )
