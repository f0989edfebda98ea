"""Looking up rows in a table that may be split into shards."""

from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types, promote
from tensorstream_jax._core.literals import nested_shape
from tensorstream_jax._graph.build import composite, integers, operands, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array import filling
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.gathering import gather, where
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.array.measuring import rank, shape
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import add_n, maximum, minimum
from tensorstream_jax._ops.math.norms import clip_by_norm


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Tensor:
    """The rows of a table at `ids`. An id out of range always fails the run.

    Args:
        params: The table, or a list of its shards.
        ids: Row numbers, in any shape.
        partition_strategy: How rows are dealt to `n` shards: `"mod"` puts row `i` in shard
            `i % n`, and `"div"` in consecutive runs.
        name: The result's name.
        validate_indices: Has no effect.
        max_norm: Longer rows are scaled down to this length.
    """
    if partition_strategy not in ("mod", "div"):
        raise errors.ValueError(f"partition_strategy is 'mod' or 'div', not {partition_strategy!r}")
    with composite(name or "embedding_lookup", params, ids):
        shards, wanted = operands(*_shards(params)), integers(ids)
        if len(shards) == 1:
            rows = gather(shards[0], wanted)
        else:
            homes, places = _locate(shards, wanted, partition_strategy)
            for number, shard in enumerate(shards):
                here = homes == number
                found = _rows_of(shard, here, places)
                rows = where(here, found, rows) if number else found
        if max_norm is not None:
            rows = clip_by_norm(rows, max_norm, filling.range(0, rank(rows))[rank(wanted) :])
    return identity(rows, name=name or "embedding_lookup")


def _shards(params: Any) -> Sequence[Any]:
    """A list of tensors or matrices is a list of shards; a list of rows is one table."""
    if not isinstance(params, list | tuple):
        return [params]
    if not params:
        raise errors.ValueError("embedding_lookup needs at least one table")
    first = params[0]
    return params if hasattr(first, "dtype") or len(nested_shape(first)) > 1 else [params]


def _rows_of(shard: Tensor, here: Tensor, places: Tensor) -> Tensor:
    """The rows at `places` for the ids that are `here`, and any row for the others."""
    dims = dims_of(shard)
    if not (dims and dims[0]):
        # An empty shard is lent a row, which no id of its own may reach.
        sizes = shape(shard)
        lent = concat([maximum(1 - sizes[:1], 0), sizes[1:]], 0)
        shard = concat([shard, filling.zeros(lent, value_dtype(shard))], 0)
        places = where(sizes[0] > 0, places, -1)
    return gather(shard, where(here, places, 0))


def _locate(shards: Sequence[Tensor], ids: Tensor, strategy: str) -> tuple[Tensor, Tensor]:
    """Each id's shard, and its row there. An id out of range gets a row out of range."""
    count = len(shards)
    ids = cast(ids, promote(value_dtype(ids), Types.int32))  # Narrow ids would wrap around.
    if strategy == "mod":
        return ids % count, ids // count
    total = add_n([shape(shard, out_type=value_dtype(ids))[0] for shard in shards])
    short, longer_shards = total // count, total % count
    homes = maximum(ids // (short + 1), (ids - longer_shards) // maximum(short, 1))
    homes = minimum(maximum(homes, 0), count - 1)
    return homes, ids - homes * short - minimum(homes, longer_shards)
