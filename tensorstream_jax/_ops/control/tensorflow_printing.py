"""Printing in the two formats of TensorFlow, for `compat.v1`."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Lowering, Value, define
from tensorstream_jax._core.rows import dense
from tensorstream_jax._ops.control.plumbing import NO_VALUE

_times_printed = Counter[str]()  # By the `tally` of the ops that print only at first.


def _element(item: Any) -> str:
    if isinstance(item, str | bytes):
        return item if isinstance(item, str) else item.decode(errors="backslashreplace")
    if isinstance(item, np.integer | np.bool_):
        return str(int(item))
    short, long = (15, 17) if item.dtype == np.float64 else (6, 9)
    text = f"{float(item):.{short}g}"
    return text if type(item)(float(text)) == item else f"{float(item):.{long}g}"


def _first_elements(array: HostArray, limit: int) -> str:
    """As in `[[1 2][3...]...]`."""

    def within(part: HostArray, left: int) -> str:
        if part.ndim < 2:
            cut = "..." * (part.size > left and array.ndim > 1)
            return " ".join(map(_element, part.ravel()[:left])) + cut
        step = part.size // len(part) if part.size else 1
        return "".join(f"[{within(row, left - at)}]" for row, at in zip(part, range(0, left, step)))

    return (
        f"[{within(array, array.size if limit < 0 else limit)}{'...' * (array.size > limit >= 0)}]"
    )


def _edges(array: HostArray, limit: int, depth: int = 1) -> str:
    """As NumPy would, but without aligning."""

    def part(item: Any) -> str:
        return _edges(_as_array(item), limit, depth + 1)

    if not array.ndim:
        return f'"{_element(array[()])}"' if array.dtype == object else _element(array[()])
    if limit < 0 or len(array) <= 2 * limit:
        parts = list(map(part, array))
    else:
        parts = [*map(part, array[:limit]), "...", *map(part, array[len(array) - limit :])]
    gap = "\n" * (array.ndim - 1) + " " * (depth if array.ndim > 1 else 1)
    return f"[{gap.join(parts)}]"


def _as_array(value: Any) -> HostArray:
    return np.asarray(value, object if isinstance(value, str | bytes) else None)


def _print_data(
    ctx: Lowering, x: Value, *data: Value, message: str, summarize: int, first_n: int, tally: str
) -> Value:
    def write(*values: Value) -> None:
        _times_printed[tally] += 1
        if first_n < 0 or _times_printed[tally] <= first_n:
            shown = (_first_elements(_as_array(value), summarize) for value in values)
            sys.stderr.write(f"{message}{''.join(shown)}\n")

    ctx.effect(write, *dense(data))
    return x


define("print_data", _print_data, differentiable=(0,), has_effect=True, opaque=True)


def _print_text(
    ctx: Lowering, *data: Value, pieces: Sequence[str], summarize: int, to_stdout: bool
) -> None:
    """The values go between the `pieces`."""

    def write(*values: Value) -> None:
        shown = [*(_edges(_as_array(value), summarize) for value in values), ""]
        if len(values) == 1 and not pieces[0] and isinstance(values[0], str | bytes):
            shown[0] = _element(values[0])  # A line of text alone needs no quotes.
        text = "".join(piece + value for piece, value in zip(pieces, shown))
        (sys.stdout if to_stdout else sys.stderr).write(text)

    ctx.effect(write, *dense(data))


define("print_text", _print_text, has_effect=True, opaque=True, **NO_VALUE)
