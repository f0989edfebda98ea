import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_gradient, check_op, run, slope

X = np.float32([[3, 4], [0.3, 0.4]])


def test_l2_normalize():
    check_op(ts.math.l2_normalize, X, expected=X / np.linalg.norm(X))
    check_op(ts.nn.l2_normalize, X, -1, expected=np.float32([[0.6, 0.8]] * 2))
    check_op(ts.nn.l2_normalize, [0.0, 0.0], expected=np.float32([0, 0]))
    check_op(lambda x: ts.nn.l2_normalize(x, epsilon=4.0), [1.0], expected=np.float32([0.5]))
    check_error(ts.nn.l2_normalize, [1], match="expected a floating-point")
    check_gradient(lambda x: ts.nn.l2_normalize(x, 1), X)


def test_clip_by_norm():
    check_op(ts.clip_by_norm, X, 1.0, [1], expected=np.float32([[0.6, 0.8], [0.3, 0.4]]))
    check_op(ts.clip_by_norm, X, 10.0, expected=X)
    check_op(ts.clip_by_norm, X, np.inf, expected=X)
    check_op(slope(ts.clip_by_norm), X, np.inf, expected=np.ones_like(X))
    check_op(ts.clip_by_norm, X, [[1.0], [np.inf]], [1], expected=X / np.float32([[5], [1]]))
    check_op(ts.clip_by_norm, X, [5.0, 2.5], [1], expected=np.float32([[3, 2], [0.3, 0.4]]))
    check_gradient(lambda x, limit: ts.clip_by_norm(x, limit, 1), X, 1.0)
    check_op(slope(ts.clip_by_norm), [0.0, 0.0], 1.0, expected=np.float32([1, 1]))


@pytest.mark.parametrize(
    ("order", "axis"),
    [
        (2, 0),
        (1, 1),
        (3, -1),
        (np.inf, 0),
        ("fro", (0, 1)),
        (1, (1, 0)),
        (2, (0, 1)),
        (np.inf, (0, 1)),
    ],
)
def test_norm(order, axis):
    check_op(lambda x: ts.norm(x, order, axis), -X, expected=np.linalg.norm(X, order, axis))


def test_norm_of_everything_and_its_refusals():
    check_op(lambda x: ts.norm(x, 1, keepdims=True), X, expected=X.sum(keepdims=True))
    for options in ({"ord": "fro"}, {"ord": 0}, {"ord": 3, "axis": (0, 1)}, {"axis": (1, 1)}):
        with pytest.raises(ts.ValueError, match=r"ord is|two different"):
            ts.norm(X, **options)


def test_l2_loss():
    check_op(ts.nn.l2_loss, X, expected=np.sum(X**2) / 2)


def test_clip_by_value():
    check_op(ts.clip_by_value, X, 0.35, [1.0, 5.0], expected=np.float32([[1, 4], [0.35, 0.4]]))


@pytest.mark.parametrize(("size", "scale"), [(1, 0.5), (0.1, 1), (0, 1), (np.inf, np.nan)])
def test_clip_by_global_norm(size, scale):
    a, b = X[0] * np.float32(size)
    (first, absent, second), length = ts.clip_by_global_norm([a, None, ts.constant([b])], 2.5)
    assert absent is None
    assert_same(run(first, second, length), [a * scale, np.float32([b * scale]), 5 * size])
