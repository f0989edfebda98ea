import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, slope

LOGITS = np.float32([[1, 2, -1], [0.5, 0, 3]])
LABELS = np.float32([[0.2, 0.8, 0], [0, 0, 1]])
LOG_SOFTMAX = LOGITS - np.log(np.exp(LOGITS).sum(-1, keepdims=True))

dense = ts.nn.softmax_cross_entropy_with_logits
dense_v2 = ts.nn.softmax_cross_entropy_with_logits_v2
sparse = ts.nn.sparse_softmax_cross_entropy_with_logits
logistic = ts.nn.sigmoid_cross_entropy_with_logits


@pytest.mark.parametrize("loss", [dense, dense_v2])
def test_dense(loss):
    check_op(loss, LABELS, LOGITS, expected=-(LABELS * LOG_SOFTMAX).sum(-1))
    check_op(loss, [0, 1], [1000.0, 0.0], expected=np.float32(1000))
    check_op(
        slope(lambda x: loss(2 * LABELS, x)), LOGITS, expected=np.exp(LOG_SOFTMAX) - 2 * LABELS
    )
    check_error(loss, LABELS[:, :2], LOGITS, match="do not fit")
    check_error(loss, LABELS, 1.0, match="an axis of classes")


def test_only_v2_has_a_slope_in_the_labels():
    check_gradient(dense_v2, LABELS, LOGITS)
    check_op(slope(dense), LABELS, LOGITS, expected=np.zeros_like(LABELS))


def test_the_second_derivative_of_the_dense_loss():
    check_gradient(slope(lambda x: dense(LABELS, x)), LOGITS)


def test_sparse():
    check_op(sparse, np.uint8([1, 2]), LOGITS, expected=-LOG_SOFTMAX[[0, 1], [1, 2]])
    check_op(sparse, 0, [0.0, -np.inf], expected=np.float32(0))
    check_op(sparse, np.int32([]), LOGITS[:0], expected=np.float32([]))
    check_gradient(lambda x: sparse([[1, 2]], x), LOGITS[None])
    check_error(
        sparse, [0, 3], LOGITS, match=r"label 3 is not in \[0, 3\)", error=ts.InvalidArgumentError
    )
    check_error(sparse, [[0], [1]], LOGITS, match=r"need labels of shape \[2\]")
    check_error(sparse, 0, 1.0, match="an axis of classes")


def test_logistic():
    check_op(logistic, LABELS, LOGITS, expected=np.logaddexp(0, LOGITS) - LOGITS * LABELS)
    check_op(logistic, [0, 1], [1000.0, -1000.0], expected=np.float32([1000, 1000]))
    check_op(slope(lambda x: logistic([0, 1], x)), [0.0, 0.0], expected=np.float32([0.5, -0.5]))
    check_gradient(logistic, LABELS, LOGITS)
    check_error(lambda: logistic([[1.0], [0.0]], [1.0, 2.0]), match="must have one shape")


@pytest.mark.parametrize("loss", [dense, dense_v2, sparse, logistic])
def test_both_arguments_are_needed(loss):
    check_error(lambda: loss(logits=LOGITS), match="both labels and logits")


def test_one_hot_labels_are_pointed_to_the_dense_loss():
    with pytest.raises(ts.ValueError, match="for one-hot labels use softmax_cross_entropy"):
        sparse(ts.constant(LABELS), LOGITS)
