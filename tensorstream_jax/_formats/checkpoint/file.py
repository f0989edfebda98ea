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
from tensorstream_jax._formats.checkpoint.progress import Progress, read_progress
from tensorstream_jax._formats.disk import read_bytes
from tensorstream_jax._formats.elements import converted
from tensorstream_jax._formats.yaml.reader import read_document
from tensorstream_jax._formats.yaml.writer import require_unicode, write_document
from tensorstream_jax._graph.slots import Slot

FORMAT_VERSION = 1

_MAX_RANK = 64  # NumPy's.
_MAX_ELEMENTS = sys.maxsize // 16
_SLOT_FIELDS = {"optimizer": int, "name": str, "role": str, "of": str | None}
_LONG_DATA = re.compile(rb"^( +data: )([A-Za-z0-9+/=]{256,}+)", re.MULTILINE)


def checkpoint_text(
    values: Mapping[str, HostArray],
    slots: Mapping[str, Slot],
    progress: Progress | None = None,
    outdated_graph: str | None = None,
) -> Iterator[bytes]:
    """The content of a checkpoint, in pieces. The gem reads only `shape` and `data`."""
    yield f"---\nformat_version: {FORMAT_VERSION}\n".encode()
    if outdated_graph:
        yield f'outdated_graph: "{outdated_graph}"\n'.encode()
    if not slots.keys().isdisjoint(values):  # Ahead of the values, so that no cut loses only these.
        yield write_document({"slots": _slot_fields(slots)}).removeprefix("---\n").encode()
    if fields := progress and progress.as_fields():
        yield write_document({"progress": fields}).removeprefix("---\n").encode()
    yield f"variables:{'' if values else ' {}'}\n".encode()
    for name, array in values.items():
        try:
            key, data = _key(name), packing.pack(array)
        except errors.ValueError as error:
            raise errors.ValueError(f"cannot save the variable {name!r}: {error}") from None
        yield f"{key}\n    dtype: {as_dtype(array.dtype)}\n".encode()
        yield f"    shape: {list(array.shape)}\n    data: ".encode()
        yield from data
        yield b"\n"


def _key(name: str) -> str:
    key = yaml.safe_dump(require_unicode(str(name)), default_style='"', width=math.inf).strip()
    if name == "<<":  # Ruby would merge the entry into the mapping around it.
        key = f"!!str {key}"
    return f"  {key}:" if len(key) < 1000 else f"  ? {key}\n  :"  # YAML wants a long key announced.


def _slot_fields(slots: Mapping[str, Slot]) -> dict[str, dict[str, Any]]:
    numbers: dict[str, int] = {}
    return {
        key: dict(zip(_SLOT_FIELDS, (numbers.setdefault(optimizer, len(numbers)), *rest)))
        for key, (optimizer, *rest) in slots.items()
    }


class NotSaved(errors.KeyError, errors.ValueError):
    """A missing entry is both an unknown name and a file that does not fit."""


class Entry(NamedTuple):
    """One variable as a file holds it."""

    shape: tuple[int, ...]
    dtype: Types | None  # The gem does not record it.
    data: Bytes | HostArray  # Base64 text, or the elements themselves in the oldest files.


class Checkpoint:
    """A checkpoint of any version. Values are unpacked when asked for.

    Attributes:
        slots: What the variables of optimizers were for, by key, if the file says.
        progress: Where the session that saved it was in its sequences.
        outdated_graph: The digest of a `model.yaml` that is not this checkpoint's graph.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        outline, self._lifted = _lift_data(read_bytes(path))
        document = _parse(outline, path)
        try:
            self._entries = _variables_of(document)
            self.slots = _slots_of(document)
            self.progress = read_progress(document.get("progress", {}))
        except errors.ValueError as error:
            raise errors.ValueError(f"{path}: {error}") from None
        self.outdated_graph = document.get("outdated_graph")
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

    def value(self, key: str, dtype: Types, dims: Dims, declared: Types | None) -> HostArray:
        """An entry's value for a variable of that dtype and static shape.

        Where the entry has no dtype, its graph file may have `declared` one.
        """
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
            saved = entry.dtype or _likely_dtype(declared, dtype)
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


def _slots_of(document: Mapping[str, Any]) -> dict[str, Slot]:
    def slot(fields: Any) -> Slot:
        if not isinstance(fields, dict) or not all(
            isinstance(fields.get(key, ()), kind) for key, kind in _SLOT_FIELDS.items()
        ):
            raise errors.ValueError(f"its `slots` are damaged: {reprlib.repr(fields)}")
        optimizer, *rest = (fields[key] for key in _SLOT_FIELDS)
        return Slot(str(optimizer), *rest)

    slots = document.get("slots", {})
    if not isinstance(slots, dict):
        raise errors.ValueError("its `slots` are not a mapping")
    return {str(key): slot(fields) for key, fields in slots.items()}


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


def _likely_dtype(declared: Types | None, wanted: Types) -> Types:
    """The gem's widths are not to be trusted, but a float's bytes are never an integer's."""
    return declared if declared and declared.is_floating != wanted.is_floating else wanted


def _converts(saved: Types, wanted: Types) -> bool:
    """Floats may change precision, and integers may widen."""
    if saved.is_integer and wanted.is_integer:
        return bool(np.can_cast(saved.as_numpy_dtype, wanted.as_numpy_dtype))
    return saved == wanted or (saved.is_floating and wanted.is_floating)
