import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, sampled

TABLE = np.arange(14.0).reshape(7, 2)
SHARDS = {"mod": [TABLE[0::3], TABLE[1::3], TABLE[2::3]], "div": np.array_split(TABLE, 3)}

lookup = ts.nn.embedding_lookup


def test_one_table():
    check_op(lookup, TABLE, [[6, 0], [1, 1]], expected=TABLE[[[6, 0], [1, 1]]])
    check_op(lambda ids: lookup([[1, 2], [3, 4]], ids), 1, expected=np.int32([3, 4]))
    check_gradient(lambda table: lookup(table, [3, 3, 0]), TABLE)


@pytest.mark.parametrize("strategy", SHARDS)
def test_shards(strategy):
    def sharded(ids, *shards):
        return lookup(shards, ids, strategy)

    check_op(sharded, np.uint8([6, 5, 4, 3, 2, 1, 0]), *SHARDS[strategy], expected=TABLE[::-1])
    check_gradient(lambda *shards: sharded([4, 6, 4], *shards), *SHARDS[strategy])
    for outside in (-1, 7):
        check_error(
            sharded, [outside], *SHARDS[strategy], match="is not in", error=ts.InvalidArgumentError
        )


@pytest.mark.parametrize("strategy", sampled(SHARDS, 2))
def test_an_empty_shard(strategy):
    def sharded(ids, *shards):
        return lookup(shards, ids, strategy)

    shards = TABLE[:1], TABLE[1:2], TABLE[:0]
    check_op(sharded, [1, 0], *shards, expected=TABLE[[1, 0]])
    check_error(sharded, [2], *shards, match="is not in", error=ts.InvalidArgumentError)


def test_max_norm():
    table = [[3.0, 4.0], [0.3, 0.4]]
    check_op(
        lambda t, ids: lookup(t, ids, max_norm=1),
        table,
        [[0, 1]],
        expected=np.float32([[[0.6, 0.8], [0.3, 0.4]]]),
    )


def test_errors():
    check_error(lambda: lookup(TABLE, [0], "hash"), match="'mod' or 'div'")
    check_error(lambda: lookup([], [0]), match="at least one table")
