"""A checkpoint file: a YAML mapping of variable names to shapes and packed elements."""

import json
import math
import re
import reprlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.literals import HostArray, natural_dtype, to_array
from tensorstream_jax._formats.checkpoint import packing
from tensorstream_jax._formats.checkpoint.packing import Bytes
from tensorstream_jax._formats.disk import read_bytes
from tensorstream_jax._formats.elements import converted
from tensorstream_jax._formats.yaml.reader import read_document

FORMAT_VERSION = 1

_MAX_RANK = 64  # NumPy's.
_MAX_ELEMENTS = sys.maxsize // 16
_LONG_DATA = re.compile(rb"^( +data: )([A-Za-z0-9+/=]{256,}+)", re.MULTILINE)


def checkpoint_text(values: Mapping[str, HostArray]) -> Iterator[bytes]:
    """The content of a checkpoint, in pieces. The gem ignores `format_version` and `dtype`."""
    yield f"---\nformat_version: {FORMAT_VERSION}\nvariables:{'' if values else ' {}'}\n".encode()
    for name, array in values.items():
        key = yaml.safe_dump(str(name), default_style='"', width=math.inf).strip()
        # YAML wants a long key announced.
        yield (f"  {key}:\n" if len(key) < 1000 else f"  ? {key}\n  :\n").encode()
        yield f"    dtype: {as_dtype(array.dtype)}\n    shape: {list(array.shape)}\n".encode()
        yield b"    data: "
        yield from packing.pack(array)
        yield b"\n"


class NotSaved(errors.KeyError, errors.ValueError):
    """A missing entry is both an unknown name and a file that does not fit."""


class Entry(NamedTuple):
    """One variable as a file holds it."""

    shape: tuple[int, ...]
    dtype: Types | None  # The gem does not record it.
    data: Bytes | HostArray  # Base64 text, or the elements themselves in the oldest files.


class Checkpoint:
    """A checkpoint of any version. Values are unpacked when asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        outline, self._lifted = _lift_data(read_bytes(path))
        document = _parse(outline, path)
        try:
            self._entries = _variables_of(document)
        except errors.ValueError as error:
            raise errors.ValueError(f"{path}: {error}") from None
        self._deflated = "format_version" in document or all(
            packing.is_deflated(self._text(item["data"]))
            for item in self._entries.values()
            if isinstance(item, dict) and isinstance(item.get("data"), str)
        )

    @property
    def keys(self) -> list[str]:
        return list(self._entries)

    def entry(self, key: str) -> Entry:
        if key not in self._entries:
            raise NotSaved(f"{self.path} has no variable named {key!r}")
        try:
            return self._entry(self._entries[key])
        except errors.ValueError as error:
            raise self._blame(key, error) from None

    def value(self, key: str, dtype: Types, dims: Dims) -> HostArray:
        """An entry's value for a variable of that dtype and static shape."""
        entry = self.entry(key)
        try:
            if not shapes.compatible(dims, entry.shape):
                raise errors.ValueError(
                    f"it was saved with shape {show(entry.shape)}, but now has {show(dims)}"
                )
            if isinstance(entry.data, np.ndarray):
                if entry.data.dtype == object and dtype != Types.string:
                    raise errors.ValueError(f"it holds text, but is now {dtype}")
                if dtype.is_floating and entry.data.dtype != bool:
                    return converted(entry.data, dtype)
                return to_array(entry.data, dtype, exact=True)
            saved = entry.dtype or dtype
            if not _converts(saved, dtype):
                raise errors.ValueError(f"it was saved as {saved}, but is now {dtype}")
            array = packing.unpack(entry.data, entry.shape, saved, deflated=self._deflated)
            return converted(array, dtype)
        except errors.ValueError as error:
            raise self._blame(key, error) from None
        except MemoryError:
            cause = errors.ResourceExhaustedError(f"no memory for shape {show(entry.shape)}")
            raise self._blame(key, cause) from None

    def _blame(self, key: str, error: Exception) -> Exception:
        return type(error)(f"{self.path}: variable {key!r}: {error}")

    def _entry(self, item: Any) -> Entry:
        if not isinstance(item, dict):
            array = to_array(item, _widest(item))
            return Entry(array.shape, None, array)
        if not isinstance(item.get("data"), str):
            raise errors.ValueError("it has no base64 `data`")
        dtype = item.get("dtype")
        if not isinstance(dtype, str | None):
            raise errors.ValueError(f"{reprlib.repr(dtype)} is not a dtype")
        saved = as_dtype(dtype) if dtype else None
        return Entry(_shape(item.get("shape")), saved, self._text(item["data"]))

    def _text(self, data: str) -> Bytes:
        lines = [self._lifted.get(line) or line.encode(errors="replace") for line in data.split()]
        return lines[0] if len(lines) == 1 else b"".join(lines)


def _lift_data(content: bytes) -> tuple[bytes, dict[str, memoryview]]:
    """The content with a short label for each long run of base64, and the runs by label.

    Parsing them as YAML would take most of the time of a restore, and make two more copies.
    """
    lifted: dict[str, memoryview] = {}

    def label(match: re.Match[bytes]) -> bytes:
        name = f"lifted-{len(lifted)}"
        lifted[name] = memoryview(content)[match.start(2) : match.end(2)]
        return match[1] + name.encode()

    return _LONG_DATA.sub(label, content), lifted


def _parse(content: bytes, path: Path) -> Any:
    try:
        return json.loads(content)  # The oldest files are JSON, whose `1e-8` is text in YAML.
    except (ValueError, RecursionError):
        return read_document(content, str(path))


def _variables_of(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise errors.ValueError("it is empty" if document is None else "it is not a checkpoint")
    _require_known_version(document)
    if not isinstance(document.get("variables"), dict):
        raise errors.ValueError("it is not a checkpoint: it has no mapping of `variables`")
    return {str(key): item for key, item in document["variables"].items()}


def _require_known_version(document: Mapping[str, Any]) -> None:
    version = document.get("format_version", FORMAT_VERSION)
    if type(version) is not int or version < 1:
        raise errors.ValueError(f"{reprlib.repr(version)} is not a format version")
    if version > FORMAT_VERSION:
        raise errors.ValueError(
            f"it has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade tensorstream-jax"
        )


def _shape(sizes: Any) -> tuple[int, ...]:
    if not (isinstance(sizes, list) and all(type(size) is int and size >= 0 for size in sizes)):
        raise errors.ValueError(f"its shape must be a list of sizes, not {reprlib.repr(sizes)}")
    if len(sizes) > _MAX_RANK or math.prod(filter(None, sizes)) > _MAX_ELEMENTS:
        raise errors.ValueError(f"shape {reprlib.repr(sizes)} is too large")
    return tuple(sizes)


def _widest(elements: Any) -> Types:
    dtype = natural_dtype(elements)
    return Types.float64 if dtype.is_floating else dtype


def _converts(saved: Types, wanted: Types) -> bool:
    """Floats may change precision, and integers may widen."""
    if saved.is_integer and wanted.is_integer:
        return bool(np.can_cast(saved.as_numpy_dtype, wanted.as_numpy_dtype))
    return saved == wanted or (saved.is_floating and wanted.is_floating)
