"""The values that a table's cells spell. Where that is in doubt, nothing is guessed."""

import re
import reprlib
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from tensorstream_jax._cli.tables import Table
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray, to_array

_TRUTHS = {"true": True, "false": False, "1": True, "0": False}
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_MINUS = "\N{MINUS SIGN}"
_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


class _Notation:
    """Numbers with one decimal mark. The other may group the thousands."""

    def __init__(self, mark: str, other: str) -> None:
        whole = rf"(\d+|[1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+)"
        digits = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)"
        self.fits = re.compile(rf"[+{_MINUS}-]?{digits}([eE][+-]?\d{{1,4}})?", re.ASCII).fullmatch
        self._plain = str.maketrans({mark: ".", _MINUS: "-", **dict.fromkeys(other + _GAPS)})

    def plain(self, cell: str) -> str:
        return cell.translate(self._plain)


_NOTATIONS = {".": _Notation(".", ","), ",": _Notation(",", ".")}


def is_number(cell: str) -> bool:
    return any(notation.fits(cell) for notation in _NOTATIONS.values())


def is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in _TRUTHS


def read_cells(table: Table, columns: Sequence[int], dtype: Types, mark: str = ".") -> HostArray:
    """A matrix with a row for each of the table's. `mark` is the decimal one."""
    notation = _NOTATIONS[mark]
    values = []
    for row, column, cell in _cells(table, columns):
        try:
            values.append(_value(cell, dtype, notation))
        except ValueError as error:
            cause = f"{reprlib.repr(cell)} {error}" if cell else "the cell is empty"
            raise table.error(row, column, cause) from None
    array = to_array(values, dtype).reshape(len(table.rows), len(columns))
    for row, position in np.argwhere(np.isinf(array)).tolist() if dtype.is_floating else ():
        if not _NOT_FINITE.fullmatch(cell := table.rows[row][columns[position]]):
            raise table.error(row, columns[position], f"{cell!r} does not fit in {dtype}")
    return array


def _cells(table: Table, columns: Sequence[int]) -> Iterator[tuple[int, int, str]]:
    for row, cells in enumerate(table.rows):
        for column in columns:
            yield row, column, cells[column]


def decimal_mark(table: Table, columns: Sequence[int]) -> str:
    """That of the first number which can be read in only one way. `1,234` is no such number."""
    # Semicolons come from the countries that write a thousand as 1.000.
    doubtful_marks = ".," if table.dialect.delimiter == ";" else ","
    doubt = None
    for row, column, cell in _cells(table, columns):
        if "." in cell or "," in cell:
            fitting = [mark for mark, notation in _NOTATIONS.items() if notation.fits(cell)]
            if len(fitting) == 1:
                return fitting[0]
            if fitting and not doubt and any(mark in cell for mark in doubtful_marks):
                cause = f"{cell!r} may be a fraction or thousands; give --decimal . or --decimal ,"
                doubt = table.error(row, column, cause)
    if doubt:
        raise doubt
    return "."


def _value(cell: str, dtype: Types, notation: _Notation) -> Any:
    if dtype == Types.string:
        return cell
    if dtype == Types.boolean:
        if cell.lower() not in _TRUTHS:
            raise ValueError("is neither true nor false")
        return _TRUTHS[cell.lower()]
    if not notation.fits(cell):
        if dtype.is_floating and _NOT_FINITE.fullmatch(cell):
            return float(cell)
        raise ValueError("has the other decimal mark" if is_number(cell) else "is not a number")
    if dtype.is_floating:
        return float(notation.plain(cell))
    number, limits = Decimal(notation.plain(cell)), np.iinfo(dtype.as_numpy_dtype)
    if not limits.min <= number <= limits.max or number != int(number):
        raise ValueError(f"does not fit in {dtype}")
    return int(number)
