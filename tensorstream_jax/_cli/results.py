"""Fetched values as JSON or as CSV."""

import base64
import csv
import io
import json
import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._cli.cells import is_number
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.dtypes import as_dtype

_FORMULA_STARTS = ("=", "+", "-", "@")


def _json_text(values: Mapping[str, Any]) -> str:
    return json.dumps({name: _as_json(value) for name, value in values.items()}, allow_nan=False)


def _as_json(value: Any) -> Any:
    if isinstance(value, list | np.ndarray):
        return [_as_json(item) for item in value]
    plain = _plain(value)
    if isinstance(plain, bytes):
        return {"base64": base64.b64encode(plain).decode()}
    return str(plain) if isinstance(plain, float) and not math.isfinite(plain) else plain


def _plain(element: Any) -> Any:
    """Python's own value. Bytes stay only if they are not text."""
    if isinstance(element, bytes):
        try:
            return element.decode()
        except UnicodeError:
            return element
    if isinstance(element, str | None):
        return element
    # Through text, for the digits of the value's own precision: 0.1, not 0.10000000149011612.
    return float(str(element)) if as_dtype(element.dtype).is_floating else element.item()


def _csv_text(values: Mapping[str, Any]) -> str:
    """A row for each index of the values' first axis, and a column for each element of that."""
    for name, value in values.items():
        if not isinstance(value, np.ndarray):
            raise errors.ValueError(f"{name!r} has no rows to write as CSV")
    if len({len(value) for value in values.values()}) > 1:
        shapes = ", ".join(f"{name!r} is {show(value.shape)}" for name, value in values.items())
        raise errors.ValueError(f"a CSV file takes values with equally many rows, but {shapes}")
    header = [column for name, value in values.items() for column in _columns(name, value.shape)]
    for name, count in Counter(header).items():
        if count > 1:
            raise errors.ValueError(f"{count} columns of the output would be named {name!r}")
    text = io.StringIO()
    # Quoted, text stays in one cell whichever delimiter a spreadsheet expects.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_as_cell, header))
    for parts in zip(*(value[:, None] for value in values.values())):
        writer.writerow(_as_cell(element) for part in parts for element in part.flat)
    return text.getvalue().removesuffix("\n")


def _columns(name: str, shape: tuple[int, ...]) -> list[str]:
    if math.prod(shape[1:]) == 1:
        return [name]
    return ["_".join(map(str, (name, *index))) for index in np.ndindex(shape[1:])]


def _as_cell(element: Any) -> Any:
    plain = _plain(element)
    if isinstance(plain, bytes):
        plain = base64.b64encode(plain).decode()
    could_run = isinstance(plain, str) and plain.lstrip().startswith(_FORMULA_STARTS)
    return f"'{plain}" if could_run and not is_number(plain) else plain


FORMATS: dict[str, Callable[[Mapping[str, Any]], str]] = {"json": _json_text, "csv": _csv_text}
