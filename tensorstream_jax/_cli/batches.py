"""Running a table's rows through a model, a batch at a time."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._cli.table_feeds import TableFeeds
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.support import reworded
from tensorstream_jax._graph.nodes import Operation, ancestry
from tensorstream_jax._graph.tensor import dims_of, spec_of
from tensorstream_jax._runtime.session import Session

DEFAULT_BATCH_SIZE = 256


class Batches:
    """Making this refuses what can be known not to give one result for each row."""

    def __init__(
        self, feeds: TableFeeds, fetches: Mapping[str, Operation], size: int | None
    ) -> None:
        self._feeds, self._fetches = feeds, fetches
        fixed = _fixed_size(feeds.values.keys(), size)
        self._size, self._pads = fixed or size or DEFAULT_BATCH_SIZE, fixed is not None
        for name, node in fetches.items():
            is_fed = not ancestry([node]).isdisjoint(feeds.values)
            if node.dtype is None or spec_of(node).outputs or dims_of(node) == () or not is_fed:
                raise errors.ValueError(f"{name!r} has no value for each row of {feeds.table.path}")
            if name in feeds.kept:
                raise errors.ValueError(f"{name!r} is both fetched and kept")

    def run(self, session: Session, constants: Mapping[Operation, Any]) -> dict[str, HostArray]:
        """The kept columns and the fetches. Every batch is fed the `constants`."""
        table, parts = self._feeds.table, {name: list[HostArray]() for name in self._fetches}
        for start in range(0, len(table.rows), self._size):
            lines = table.lines[start : start + self._size]
            # A placeholder of a fixed size is filled up with the last row.
            count = self._size if self._pads else len(lines)
            rows = np.minimum(np.arange(start, start + count), len(table.rows) - 1)
            batch = {node: values[rows] for node, values in self._feeds.values.items()}
            try:
                results = session.run(dict(self._fetches), feed_dict={**constants, **batch})
                for name, value in results.items():
                    _require_rows(name, np.shape(value), count, parts[name])
                    parts[name].append(value[: len(lines)])
            except errors.TensorStreamError as error:
                where = f"{table.path}, lines {lines[0]} to {lines[-1]}"
                raise reworded(error, f"{where}: {error}") from None
        return {**self._feeds.kept, **{name: np.concatenate(own) for name, own in parts.items()}}


def _fixed_size(placeholders: Collection[Operation], asked: int | None) -> int | None:
    fixed = None
    for placeholder in placeholders:
        if own := (dims_of(placeholder) or (None,))[0]:
            if (other := fixed or asked or own) != own:
                raise errors.ValueError(f"{placeholder.name!r} takes batches of {own}, not {other}")
            fixed = own
    return fixed


def _require_rows(name: str, shape: tuple[int, ...], count: int, before: list[HostArray]) -> None:
    expected = (count, *(before[0].shape if before else shape)[1:])
    if shape != expected:
        raise errors.ValueError(
            f"{name!r} has shape {show(shape)}, but a value for each row would be {show(expected)}"
        )
