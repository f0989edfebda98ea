"""Whatever its dtype, an op that we export runs in TensorFlow with our result."""

from contextlib import suppress

import numpy as np
import pytest

import tensorstream_jax as ts
from compat_tests.tensorflow.dtype_programs import ON_INDICES, ON_VALUES
from compat_tests.tensorflow.peer import Peer, assert_agree

# These can be built for strings, but not run.
NOT_FOR_TEXT = {"cast", "Cast", "ones_like", "constant fills", "scatter_update"}


def matrices(dtype):
    numpy = dtype.as_numpy_dtype
    if dtype == ts.string:
        return np.array([[["a", "", "c", "d"], list("efgh")], [list("cbad"), list("hgfe")]], object)
    if not dtype.is_integer:
        a, b = [[0.5, -1.5, 2, 0], [-3.5, 4, 0.25, 7]], [[3, -2, 0.75, 5], [7, 1, 100, 2.5]]
        return np.array([a, b]).astype(numpy)
    low, high = np.iinfo(numpy).min, np.iinfo(numpy).max
    a = [[high, low, 3, 0], [high - 1, low + 7, 100, 1]]
    return np.array([a, [[-3 if low else 3, 2, high, 5], [7, 1, 100, 2]]], numpy)


# Of each family, the dtype that lacks the most kernels.
@pytest.mark.parametrize("dtype", [ts.float16, ts.int8, ts.uint16, ts.boolean, ts.string], ids=str)
def test_every_op(dtype, sess):
    a, b = (ts.placeholder(dtype, [2, 4], name) for name in "ab")
    fetches = {}
    for name, program in (ON_VALUES | (ON_INDICES if dtype == ts.int8 else {})).items():
        if dtype != ts.string or name not in NOT_FOR_TEXT:
            with suppress(ts.ValueError, ts.TypeError):  # The op does not take this dtype.
                result = program(a, b)
                results = result if isinstance(result, list | tuple) else [result]
                fetches[name] = [ts.identity(y) if y.dtype else y for y in results]
    assert len(fetches) > 25
    values = matrices(dtype)
    feed = dict(zip((a, b), values))
    sess.run(ts.global_variables_initializer(), feed_dict=feed)
    ours = sess.run(fetches, feed_dict=feed)

    names = [y.name for results in fetches.values() for y in results]
    peer, feed = Peer(ts.Pbtext().get_string(a.graph, graph_keys=names)), dict(zip("ab", values))
    peer.run(["init"], feed)
    theirs = iter(peer.run(names, feed))
    for name, results in ours.items():
        try:
            assert_agree(results, [next(theirs) for _ in results], 4e-3)
        except AssertionError as error:
            raise AssertionError(name) from error


def test_coordinates_of_a_scalar(sess):
    cells = [ts.where(flag) for flag in (True, False)]
    assert_agree(sess.run(cells), Peer(cells[0].graph.as_graph_def()).run([y.name for y in cells]))
