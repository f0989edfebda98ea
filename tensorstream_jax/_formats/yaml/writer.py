"""Writing plain data as YAML that both Ruby's parser and ours read back exactly."""

import base64
import math
import re
import reprlib
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import yaml

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats.yaml.bulk import base64_of, listed_numbers
from tensorstream_jax._formats.yaml.reader import Symbol

_WIDTH = 100
_LARGEST_LAID_OUT = 256  # An array of more numbers is not for people to read.
_WITHOUT_DOT = re.compile(r"^(-?[0-9]+)e")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Binary:
    """Bytes that are made only while they are written."""

    pieces: Callable[[], Iterator[bytes]]


class Document:
    """The text for dicts, lists, tuples, arrays, symbols, strings, bytes, numbers and `None`.

    Iterating gives it as UTF-8, in pieces, so that large values are never all text at once.
    What cannot be written is refused before that, on construction.
    """

    def __init__(self, content: Any) -> None:
        self._large: list[HostArray | Binary] = []
        self._gap = f"gap{secrets.token_hex(16)}"  # Stands for each of those in the emitter's text.
        emitter = getattr(yaml, "CDumper", yaml.Dumper)  # PyYAML may be built without libyaml.
        text = yaml.emit(self._stream(content), Dumper=emitter, width=_WIDTH, allow_unicode=True)
        self._around: list[bytes] = text.encode().split(self._gap.encode())

    def __iter__(self) -> Iterator[bytes]:
        for before, value in zip(self._around, self._large):
            yield before
            if isinstance(value, Binary):
                yield b"!binary "
                yield from base64_of(value.pieces())
            else:
                yield from listed_numbers(value)
        yield self._around[-1]

    def _stream(self, content: Any) -> Iterator[yaml.Event]:
        yield yaml.StreamStartEvent()
        yield yaml.DocumentStartEvent(explicit=True)
        yield from self._events(content)
        yield yaml.DocumentEndEvent()
        yield yaml.StreamEndEvent()

    def _events(self, value: Any) -> Iterator[yaml.Event]:
        if isinstance(value, np.ndarray) and (
            value.size <= _LARGEST_LAID_OUT or value.dtype == object
        ):
            yield from self._events(_shortest(value).tolist())
        elif isinstance(value, np.ndarray | Binary):
            self._large.append(value)
            yield yaml.ScalarEvent(None, None, (True, False), self._gap)
        elif isinstance(value, dict):
            yield yaml.MappingStartEvent(None, None, True, flow_style=False)
            for key, item in value.items():
                yield _scalar(key)
                yield from self._events(item)
            yield yaml.MappingEndEvent()
        elif isinstance(value, list | tuple):
            # Between brackets a symbol would be quoted, and so become a string.
            inline = set(map(type, value)) <= {bool, int, float, str, type(None)}
            yield yaml.SequenceStartEvent(None, None, True, flow_style=inline)
            if inline:
                yield from map(_scalar, value)
            else:
                for item in value:
                    yield from self._events(item)
            yield yaml.SequenceEndEvent()
        else:
            yield _scalar(value)


def write_document(content: Any) -> str:
    return b"".join(Document(content)).decode()


def require_unicode(text: str) -> str:
    """`text`, unless it holds half of a UTF-16 pair, which no YAML parser need accept."""
    if found := _SURROGATE.search(text):
        cause = f"it holds the lone surrogate {found[0]!r}"
        raise errors.ValueError(f"{reprlib.repr(text)} is not Unicode text: {cause}")
    return text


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
        return yaml.ScalarEvent(None, None, (False, True), require_unicode(str(value)), style='"')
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
