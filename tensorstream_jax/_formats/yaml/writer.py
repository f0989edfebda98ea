"""Writing plain data as YAML that both Ruby's parser and ours read back exactly."""

import base64
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import yaml

from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats.yaml.reader import Symbol

_WIDTH = 100
_CHUNK = 65_536  # How many of an array's numbers are Python objects at a time.
_WITHOUT_DOT = re.compile(r"^(-?[0-9]+)e")


def write_document(document: Any) -> str:
    """The text for dicts, lists, tuples, arrays, symbols, strings, bytes, numbers and `None`."""

    def stream() -> Iterator[yaml.Event]:
        yield yaml.StreamStartEvent()
        yield yaml.DocumentStartEvent(explicit=True)
        yield from _events(document)
        yield yaml.DocumentEndEvent()
        yield yaml.StreamEndEvent()

    text: str = yaml.emit(stream(), Dumper=yaml.CDumper, width=_WIDTH, allow_unicode=True)
    return text


def _events(value: Any) -> Iterator[yaml.Event]:
    if isinstance(value, np.ndarray):
        small = value.size <= _CHUNK or value.dtype == object
        yield from _events(_shortest(value).tolist()) if small else _large_array(value)
    elif isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True, flow_style=False)
        for key, item in value.items():
            yield _scalar(key)
            yield from _events(item)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list | tuple):
        # Between brackets a symbol would be quoted, and so become a string.
        inline = set(map(type, value)) <= {bool, int, float, str, type(None)}
        yield yaml.SequenceStartEvent(None, None, True, flow_style=inline)
        if inline:
            yield from map(_scalar, value)
        else:
            for item in value:
                yield from _events(item)
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(value)


def _large_array(array: HostArray) -> Iterator[yaml.Event]:
    yield yaml.SequenceStartEvent(None, None, True, flow_style=array.ndim == 1)
    if array.ndim == 1:
        for start in range(0, len(array), _CHUNK):
            yield from map(_scalar, _shortest(array[start : start + _CHUNK]).tolist())
    else:
        for row in array:
            yield from _events(row)
    yield yaml.SequenceEndEvent()


def _shortest(array: HostArray) -> HostArray:
    """Narrow floats as the doubles that have the fewest digits and still round to them."""
    if array.dtype.kind in "biuO" or array.dtype == np.float64:
        return array
    exact = array.astype(np.float32)
    short = exact.astype(str).astype(np.float64)
    return np.where(short.astype(np.float32) == exact, short, exact)


def _scalar(value: Any) -> yaml.ScalarEvent:
    if isinstance(value, float):
        text = _float(value)
    elif isinstance(value, Symbol):
        text = str(value)
    elif isinstance(value, str):
        # Quoted, no text can be taken for a number, a symbol or a boolean.
        return yaml.ScalarEvent(None, None, (False, True), str(value), style='"')
    elif isinstance(value, bytes):
        encoded = base64.b64encode(value).decode()
        return yaml.ScalarEvent(None, "!binary", (False, False), encoded, style="|")
    else:
        text = "null" if value is None else str(value).lower()
    return yaml.ScalarEvent(None, None, (True, False), text)


def _float(number: float) -> str:
    if not math.isfinite(number):
        return ".nan" if math.isnan(number) else ".inf" if number > 0 else "-.inf"
    text = float.__repr__(number)
    return text if "." in text else _WITHOUT_DOT.sub(r"\1.0e", text)
