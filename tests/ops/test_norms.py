import numpy as np

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, slope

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
    check_gradient(lambda x, limit: ts.clip_by_norm(x, limit, 1), X, 1.0)
    check_op(slope(ts.clip_by_norm), [0.0, 0.0], 1.0, expected=np.float32([1, 1]))
