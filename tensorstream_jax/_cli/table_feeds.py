"""Which columns of a table go to which placeholder, and in what shape."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._cli.cells import decimal_mark, is_value, read_cells
from tensorstream_jax._cli.tables import Dialect, Table, read_table
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.dtypes import Types, is_number
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import dims_of

TABLE_SUFFIXES = (".csv", ".tsv")
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


class TableFeeds(NamedTuple):
    """Values with one row for each of `table`'s, which is the first that is fed.

    Attributes:
        kept: The text of the columns to copy to the output, by name.
    """

    table: Table
    values: Mapping[Operation, HostArray]
    kept: Mapping[str, HostArray]


def names_a_table(placeholder: Operation, text: str) -> bool:
    """Without `--columns`. A string placeholder may want a file's name."""
    return Path(text).suffix.lower() in TABLE_SUFFIXES and placeholder.dtype != Types.string


def read_table_feeds(
    paths: Mapping[Operation, Path],
    wanted: Mapping[Operation, Sequence[str]],
    keep: Sequence[str],
    dialect: Dialect,
) -> TableFeeds:
    read = {path: read_table(path, dialect) for path in dict.fromkeys(paths.values())}
    first, *others = read.values()
    for other in others:
        if len(other.rows) != len(first.rows):
            counts = f"{first.path} has {len(first.rows)} rows, but {other.path} {len(other.rows)}"
            raise errors.ValueError(counts)
    kept, values = first.pick(keep), {}
    for path, table in read.items():
        placeholders = [placeholder for placeholder in paths if paths[placeholder] == path]
        picked = _columns(table, placeholders, wanted, kept if table is first else [])
        values.update(_values(table, picked))
        if _TOTAL.fullmatch(next(filter(None, table.rows[-1]), "")):
            where = f"{path}, line {table.lines[-1]}"
            warnings.warn(f"{where} looks like a total, but is fed like any row", stacklevel=1)
    texts = {first.names[i]: read_cells(first, [i], Types.string)[:, 0] for i in kept}
    return TableFeeds(first, values, texts)


def _columns(
    table: Table,
    placeholders: Sequence[Operation],
    wanted: Mapping[Operation, Sequence[str]],
    kept: Sequence[int],
) -> dict[Operation, list[int]]:
    picked = {
        node: table.pick(wanted.get(node, [node.name]))
        for node in placeholders
        if node in wanted or table.named(node.name)
    }
    rest = [placeholder for placeholder in placeholders if placeholder not in picked]
    if len(rest) > 1:
        both = f"{rest[0].name!r} and {rest[1].name!r}"
        raise errors.ValueError(f"{table.path} feeds {both}; give --columns for each")
    taken = set(kept).union(*picked.values())
    return picked | {placeholder: _remaining(table, taken) for placeholder in rest}


def _values(table: Table, picked: Mapping[Operation, list[int]]) -> dict[Operation, HostArray]:
    shapes = {node: (len(table.rows), *_row_shape(node, table, picked[node])) for node in picked}
    numeric = [column for node in picked if is_number(node.dtype) for column in picked[node]]
    mark = table.dialect.decimal or decimal_mark(table, numeric)
    return {
        node: read_cells(table, columns, value_dtype(node), mark).reshape(shapes[node])
        for node, columns in picked.items()
    }


def _remaining(table: Table, taken: set[int]) -> list[int]:
    """No name vouches for these, so the header must look like one."""
    columns = [
        column
        for column, name in enumerate(table.names)
        if column not in taken and (name or any(row[column] for row in table.rows))
    ]
    for column in columns if table.dialect.has_header else ():
        if is_value(name := table.names[column]):
            raise errors.ValueError(
                f"{table.path}: the header has {name!r}, which looks like data; "
                "give --no-header if it is, or else --columns"
            )
        if not name:
            raise errors.ValueError(
                f"{table.path}: column {column + 1} has no name; give --columns, "
                "or --first-line if the table starts further down"
            )
    return columns


def _row_shape(placeholder: Operation, table: Table, columns: Sequence[int]) -> list[int]:
    dims = dims_of(placeholder)
    inner = [-1] if dims is None else [-1 if size is None else size for size in dims[1:]]
    try:
        np.empty(len(columns)).reshape(inner)
        fits = bool(columns) and dims != ()
    except ValueError:
        fits = False
    if not fits:
        raise errors.ValueError(
            f"{table.path}: a row of {len(columns)} columns ({table.listed(columns)}) is not a row "
            f"of {placeholder.name!r}, of shape {show(dims)}; "
            f"choose them with --columns {placeholder.name}=NAME,..."
        )
    return inner
