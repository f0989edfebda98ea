"""What checkpoints of all formats offer: entries by key, and their values for variables."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._core.names import abridged
from tensorstream_jax._formats.checkpoint.progress import Progress
from tensorstream_jax._formats.elements import converted
from tensorstream_jax._graph.slots import Slot

listed = functools.partial(abridged, shown=8)


class NotSaved(errors.KeyError, errors.ValueError):
    """A missing entry is both an unknown name and a file that does not fit."""


class Entry(NamedTuple):
    """One variable as a file holds it."""

    shape: tuple[int, ...]
    dtype: Types | None  # The gem does not record it.
    data: Any = None  # In a YAML file: base64 text or, in the oldest, the array itself.


class Checkpoint(ABC):
    """Saved variables. Values are unpacked when asked for.

    Attributes:
        slots: What the variables of optimizers were for, by key, if the file says.
        progress: Where the session that saved it was in its sequences.
        outdated_graph: The digest of a `model.yaml` that is not this checkpoint's graph.
    """

    def __init__(self, path: Path, keys: Iterable[str]) -> None:
        self.path, self._keys = path, dict.fromkeys(keys)
        self.slots: dict[str, Slot] = {}
        self.progress = Progress()
        self.outdated_graph: str | None = None

    @abstractmethod
    def _entry(self, key: str) -> Entry: ...

    @abstractmethod
    def _unpacked(self, key: str, entry: Entry, dtype: Types) -> HostArray: ...

    @property
    def keys(self) -> list[str]:
        return list(self._keys)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def why_missing(self, keys: Sequence[str]) -> str:
        held = listed(self.keys) or "none"
        return f"{self.path} has no variable named {listed(keys)}; it holds {held}"

    def entry(self, key: str) -> Entry:
        if key not in self._keys:
            raise NotSaved(f"{self.path} has no variable named {key!r}")
        try:
            return self._entry(key)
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
            return converted(self._unpacked(key, entry, saved), dtype)
        except (errors.ValueError, errors.NotImplementedError) as error:
            raise self._blame(key, error) from None
        except MemoryError:
            cause = errors.ResourceExhaustedError(f"no memory for shape {show(entry.shape)}")
            raise self._blame(key, cause) from None

    def _blame(self, key: str, error: Exception) -> Exception:
        return type(error)(f"{self.path}: variable {key!r}: {error}")


def _likely_dtype(declared: Types | None, wanted: Types) -> Types:
    """The gem's widths are not to be trusted, but a float's bytes are never an integer's."""
    return declared if declared and declared.is_floating != wanted.is_floating else wanted


def _converts(saved: Types, wanted: Types) -> bool:
    """Floats may change precision, and integers may widen."""
    if saved.is_integer and wanted.is_integer:
        return bool(np.can_cast(saved.as_numpy_dtype, wanted.as_numpy_dtype))
    return saved == wanted or (saved.is_floating and wanted.is_floating)
