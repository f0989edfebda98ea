import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_gradient, check_op

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 3, 4)), RANDOM.normal(size=(4, 3))


@pytest.mark.parametrize("equation", ["bij,jk->kbi", "bij, ji -> b", "...j,jk", "b...,ki->...k"])
def test_einsum(equation):
    check_op(lambda a, b: ts.einsum(equation, a, b), A, B, expected=np.einsum(equation, A, B))


def test_einsum_gradient():
    check_gradient(lambda a, b: ts.einsum("bij,jk,ji->bk", a, b, b), A, B)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij;jk", "not an equation"),
        ("bij", "takes 1 inputs"),
        ("ij,jk", "does not fit"),
        ("bij,ij", "label 'i' .* sizes 3 and 4"),
        ("bij,jk->z", "has a new one"),
    ],
)
def test_einsum_refuses(equation, message):
    with pytest.raises(ts.ValueError, match=message):
        ts.einsum(equation, A, B)


@pytest.mark.parametrize("axes", [0, 1, (1, -1), [[1, 2], [1, 0]]])
def test_tensordot(axes):
    check_op(lambda a, b: ts.tensordot(a, b, axes), A, B, expected=np.tensordot(A, B, axes))


@pytest.mark.parametrize("axes", [2, [[0], [0, 1]], [[2, 2], [0, 0]]])
def test_tensordot_refuses(axes):
    with pytest.raises(ts.ValueError, match=r"cannot pair|of one length"):
        ts.tensordot(A, B, axes)
