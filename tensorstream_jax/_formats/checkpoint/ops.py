"""The ops that the gem's Saver leaves in a graph. Loaders see that the filename is a feed."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, element_count, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.checkpoint.file import CheckpointFile, checkpoint_text
from tensorstream_jax._formats.checkpoint.matching import Matcher
from tensorstream_jax._graph.slots import Slot
from tensorstream_jax._ops.common.rules import always


def _one_filename(filename: Spec) -> None:
    if filename.dtype != Types.string or element_count(filename.dims) not in (None, 1):
        found = f"{filename.dtype} of shape {show(filename.dims)}"
        raise errors.ValueError(f"the filename must be one string, not {found}")


def _array(value: Any) -> HostArray:
    return np.asarray(value, object if isinstance(value, str | bytes) else None)


def _save(
    ctx: Lowering,
    filename: Value,
    *values: Value,
    keys: Sequence[str],
    slots: Sequence[tuple[str, Slot]],
) -> None:
    def write(name: Value, *current: Value) -> None:
        if jax.process_index() == 0:
            text = checkpoint_text(dict(zip(keys, map(_array, current))), dict(slots))
            disk.write_files({disk.as_path(_array(name).item()): text})

    ctx.effect(write, filename, *values)


def _restore(
    ctx: Lowering,
    *inputs: Value,
    keys: Sequence[str],
    slots: Sequence[tuple[str, Slot]],
    dtypes: Sequence[Types],
    shapes: Sequence[Dims],
) -> Value:
    def read(name: HostArray) -> tuple[HostArray, ...]:
        checkpoint = CheckpointFile(disk.as_path(name.item()))
        matcher = Matcher(checkpoint, keys, dict(slots), dict(zip(keys, keys)))
        return tuple(matcher.values(dtypes, shapes))

    return ctx.on_host(read, inputs[-1])


# Inputs: the filename, then the variables.
define(
    "save_ts",
    _save,
    dtype=always(None),
    shape=lambda *inputs, **_: _one_filename(inputs[0]),
    differentiable=(),
    has_effect=True,
    opaque=True,
)
# Inputs: the variables, then the filename. Files give the filename, then the variables' names.
define(
    "restore_ts",
    _restore,
    kind=Kind.STATEFUL,
    dtype=always(None),
    shape=lambda *inputs, **_: _one_filename(inputs[-1]),
    writes=None,
    overwrites=True,
    opaque=True,
)
