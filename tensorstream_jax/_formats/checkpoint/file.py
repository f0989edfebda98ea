"""A checkpoint file: a YAML mapping of variable names to shapes and packed elements."""

import json
import math
import re
import reprlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.literals import HostArray, natural_dtype, to_array
from tensorstream_jax._formats.checkpoint import packing
from tensorstream_jax._formats.checkpoint.entries import Checkpoint, Entry
from tensorstream_jax._formats.checkpoint.packing import Bytes
from tensorstream_jax._formats.checkpoint.progress import Progress, read_progress
from tensorstream_jax._formats.disk import read_bytes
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


class CheckpointFile(Checkpoint):
    """A file of any version."""

    def __init__(self, path: Path) -> None:
        outline, self._lifted = _lift_data(read_bytes(path))
        document = _parse(outline, path)
        try:
            self._entries = _variables_of(document)
            super().__init__(path, self._entries)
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

    def _unpacked(self, key: str, entry: Entry, dtype: Types) -> HostArray:
        return packing.unpack(entry.data, entry.shape, dtype, deflated=self._deflated)

    def _entry(self, key: str) -> Entry:
        item = self._entries[key]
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
