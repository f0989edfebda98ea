import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, run


def test_branches_are_callables_tensors_or_plain_values():
    check_op(lambda p, x: ts.cond(p, lambda: x + 1, x), True, [1.0], expected=np.float32([2]))
    check_op(lambda p, x: ts.cond(p, x, 0), False, 1.5, expected=np.float32(0))
    check_op(lambda p: ts.cond(p, "yes", "no"), False, expected="no")


def test_branches_may_return_structures():
    x, p = ts.constant(2.0), ts.placeholder("boolean")
    result = ts.cond(p, lambda: {"a": x, "b": (x * 2, 1)}, lambda: {"a": -x, "b": (x, 0)})
    assert run(result, feed_dict={p: False}) == {"a": -2, "b": (2, 0)}
    check_error(lambda: ts.cond(p, lambda: (x, x), lambda: (x,)), match="the same structure")


@pytest.mark.parametrize(("x", "expected"), [(20, 1), (5, 2), (0, 3)])
def test_case_takes_the_first_true_predicate(x, expected):
    check_op(lambda x: ts.case({x > 10: 1, x > 1: lambda: 2}, default=3), x, expected=expected)


def test_gradient():
    check_gradient(lambda x: ts.cond(x[0] > 0, lambda: x * x, lambda: ts.exp(x)), [-1.0, 2.0])


def test_errors():
    check_error(lambda p: ts.case([(p, 1), (p, 2)], 3, exclusive=True), True, match="more than one")
    check_error(
        lambda p: ts.case([(p, 1)]), False, match="no default", error=ts.InvalidArgumentError
    )
    check_error(lambda p: ts.cond(p, 1, 2), [True, False], match="one boolean")
    check_error(lambda p: ts.cond(p, 1, 2), 1, match="expected a boolean")
    check_error(lambda p: ts.cond(p, 1, None), True, match="both branches")
    check_error(lambda p: ts.case([p, 1]), True, match="pairs of predicate and branch")
