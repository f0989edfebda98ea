import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_gradient, check_op, run, slope


def test_identity():
    check_op(ts.identity, ["a"], expected=["a"])
    check_gradient(ts.identity, [1.0, 2.0])


def test_stop_gradient():
    check_op(ts.stop_gradient, [1, 2], expected=np.int32([1, 2]))
    check_op(slope(lambda x: x * ts.stop_gradient(x)), 3.0, expected=np.float32(3))


@pytest.mark.parametrize(
    "arrange", [list, lambda ops: [ops[0], [None, ops[1]]], lambda ops: dict(enumerate(ops))]
)
def test_a_group_runs_its_ops_in_order_and_has_no_value(arrange):
    v = ts.variable(1.0)
    assert run(ts.group(arrange([v.assign(5.0), v.assign_add(1.0)]))) is None
    assert v.read_value() == 6


def test_a_group_may_be_empty_or_hold_plain_values():
    assert run(ts.group([]), ts.group([np.array(1.0), b"bytes"])) == [None, None]


def test_group_asks_for_a_list():
    with pytest.raises(ts.TypeError, match="one list of ops"):
        ts.group(ts.no_op(), ts.no_op())
