"""A CSV file as named columns of text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._core.names import abridged
from tensorstream_jax._formats.disk import read_bytes

_DELIMITERS = ",;\t|"
_DELIMITER_HINT = re.compile(r'"?sep=(.)"?\s*')  # A first line that Excel obeys.
_ROWS_SAMPLED = 100
_NAMES_SHOWN = 12


class Dialect(NamedTuple):
    """What the options say of a file. What is `None` is taken from the file, if that is certain."""

    encoding: str
    delimiter: str | None
    decimal: str | None
    first_line: int
    has_header: bool


class _Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True, eq=False)
class Table:
    """At least one row, each with a cell for every name.

    Attributes:
        names: Without a header, the columns' numbers from 1.
        lines: Where in the file each row starts.
    """

    path: Path
    dialect: Dialect
    names: Sequence[str]
    rows: Sequence[Sequence[str]]
    lines: Sequence[int]

    def named(self, name: str) -> list[int]:
        """The columns of exactly that name, or else of that name in another case."""
        exact = [column for column, own in enumerate(self.names) if own == name]
        return exact or [i for i, own in enumerate(self.names) if _folded(own) == _folded(name)]

    def pick(self, wanted: Sequence[str]) -> list[int]:
        """The columns for names, and for ranges `FIRST:LAST`."""
        columns: list[int] = []
        for name in wanted:
            first, colon, last = name.partition(":")
            ends = (first, last) if colon and not self.named(name) else (name, name)
            start, stop = (self._only(end.strip()) for end in ends)
            if start > stop:
                raise errors.ValueError(f"{self.path}: {last!r} comes before {first!r}")
            columns += range(start, stop + 1)
        return columns

    def _only(self, name: str) -> int:
        found = self.named(name)
        if len(found) > 1:
            raise errors.ValueError(f"{self.path} has {len(found)} columns named {name!r}")
        if not found:
            raise errors.ValueError(
                f"{self.path} has no column {name!r}, only {self.listed(range(len(self.names)))}; "
                "if those are not its header, give --first-line or --no-header"
            )
        return found[0]

    def listed(self, columns: Sequence[int]) -> str:
        return abridged([self.names[column] for column in columns], _NAMES_SHOWN)

    def error(self, row: int, column: int, cause: str) -> Exception:
        where = f"{self.path}, line {self.lines[row]}, column {self.names[column] or column + 1!r}"
        return errors.ValueError(f"{where}: {cause}")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def read_table(path: Path, dialect: Dialect) -> Table:
    lines = io.StringIO(_text(path, dialect.encoding), newline=None).readlines()
    skipped = dialect.first_line - 1
    delimiter = dialect.delimiter
    if hint := _DELIMITER_HINT.fullmatch("".join(lines[skipped : skipped + 1])):
        delimiter, skipped = delimiter or hint[1], skipped + 1
    delimiter = delimiter or _delimiter(path, lines, skipped)
    rows = list(_rows(path, lines, skipped, delimiter))
    filled = [row for row in rows if any(row.cells)]
    if len(filled) <= dialect.has_header:
        raise errors.ValueError(f"{path} has no rows" + " below its header" * bool(filled))
    first, names = filled[0], _names(filled, dialect.has_header)
    body = filled[dialect.has_header :]
    if len(names) == 1:
        # Here an empty row may be a missing value, and dropping it would shift the others.
        end = max(row.line for row in rows if row.cells)
        start = first.line + dialect.has_header
        body = [_Row(line, cells or [""]) for line, cells in rows if start <= line <= end]
    elif dialect.has_header and (again := [row for row in body if row.cells == first.cells]):
        raise errors.ValueError(f"{path}, line {again[0].line}: the header is there again")
    _require_regular(path, first, body, len(names))
    cells, starts = [row.cells for row in body], [row.line for row in body]
    return Table(path, dialect._replace(delimiter=delimiter), names, cells, starts)


def _text(path: Path, encoding: str) -> str:
    try:
        return read_bytes(path).decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise errors.ValueError(
            f"{path}, line {line}: the text is not {encoding}; "
            "save it as UTF-8, or give --encoding, such as cp1252 or utf-16"
        ) from None
    except (LookupError, UnicodeError) as error:
        raise errors.ValueError(f"cannot read {path}: {error}") from None


def _rows(
    path: Path, lines: Sequence[str], skipped: int, delimiter: str, strict: bool = True
) -> Iterator[_Row]:
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = skipped + 1
    try:
        for cells in reader:
            is_blank = len(cells) == 1 and lines[line - 1].isspace()
            yield _Row(line, [] if is_blank else [cell.strip() for cell in cells])
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise errors.ValueError(f"{path}, line {line}: {error}; check the quotes") from None


def _delimiter(path: Path, lines: Sequence[str], skipped: int) -> str:
    """The one that splits the first row; of several, the one that splits the next rows alike."""
    widths = {}
    for delimiter in _DELIMITERS:
        rows = (row for row in _rows(path, lines, skipped, delimiter, False) if any(row.cells))
        counts = [len(row.cells) for row in islice(rows, _ROWS_SAMPLED)]
        if counts and counts[0] > 1:
            widths[delimiter] = set(counts)
    regular = [delimiter for delimiter, counts in widths.items() if len(counts) == 1]
    fitting = regular or list(widths) or [","]
    if len(fitting) > 1:
        choices = " or by ".join(map(repr, fitting))
        raise errors.ValueError(f"{path} may be divided by {choices}; give --delimiter")
    return fitting[0]


def _names(rows: Sequence[_Row], has_header: bool) -> list[str]:
    """Less the empty columns that spreadsheets leave at the end."""
    names = list(rows[0].cells)
    while not any(any(row.cells[len(names) - 1 : len(names)]) for row in rows):
        names.pop()
    return names if has_header else [str(number + 1) for number in range(len(names))]


def _require_regular(path: Path, first: _Row, body: Sequence[_Row], width: int) -> None:
    # Spare empty cells in only some rows may have been pushed there by a stray delimiter.
    are_alike = len({len(row.cells) for row in body}) == 1
    for line, cells in body:
        may_be_longer = are_alike or len(cells) == len(first.cells)
        if len(cells) < width or any(cells[width:]) or (len(cells) > width and not may_be_longer):
            raise errors.ValueError(
                f"{path}, line {line} has {len(cells)} cells, but line {first.line} has {width}; "
                "if the table starts further down, give --first-line"
            )
