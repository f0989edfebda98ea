"""The effects of a compiled loop, of which there is no knowing how many there will be."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import io_callback
from jax.sharding import make_single_device_sharding

from tensorstream_jax import errors
from tensorstream_jax._core.literals import to_result
from tensorstream_jax._core.registry import Value


def for_callback(
    action: Callable[..., object], values: Sequence[Value]
) -> tuple[Callable[..., None], list[Value]]:
    """`action(*values)` as a callback, and the traced arrays to give it.

    A callback's thread is outside `enable_x64`, so 64-bit elements travel as pairs of words.
    """
    _require_cpu_backend()
    dtypes = [value.dtype if isinstance(value, jax.Array) else None for value in values]
    untraced = [value if dtype is None else None for value, dtype in zip(values, dtypes)]

    def packed(value: Value) -> Value:
        wide = value.dtype.itemsize == 8
        return jax.lax.bitcast_convert_type(value, np.uint32) if wide else value

    def unpacked(array: Value, dtype: Any) -> Value:
        array = np.array(array, order="C")
        return to_result(array.view(dtype)[..., 0] if dtype.itemsize == 8 else array)

    def act(*arrays: Value) -> None:
        supply = iter(arrays)
        action(*(v if d is None else unpacked(next(supply), d) for v, d in zip(untraced, dtypes)))

    return act, [packed(value) for value in values if isinstance(value, jax.Array)]


def _require_cpu_backend() -> None:
    """JAX puts a callback's arguments there. It would find out only amid the run, and fail that."""
    try:
        jax.local_devices(backend="cpu")
    except RuntimeError:
        raise errors.FailedPreconditionError(
            "a print or breakpoint in a loop, or in a function from to_jax, needs JAX's CPU "
            "backend; add it to the end of JAX_PLATFORMS, as in JAX_PLATFORMS=cuda,cpu"
        ) from None


def call_back(action: Callable[..., object], values: Sequence[Value], inputs: Any) -> None:
    """Have a user's JAX program act at once, as no runtime of ours will do so after it.

    JAX can transform a debug callback in every way, but keeps its order only on one device.
    The program's `inputs` tell whether it runs on more.
    """
    act, traced = for_callback(action, values)
    if not _is_sharded(inputs):
        jax.debug.callback(act, *traced, ordered=True)
        return

    def acknowledge(*arrays: Value) -> Value:
        act(*arrays)
        return np.True_

    def in_order(*arrays: Value) -> Value:
        return io_callback(acknowledge, jax.ShapeDtypeStruct((), bool), *arrays, ordered=True)

    done = jax.custom_batching.sequential_vmap(in_order)(*jax.lax.stop_gradient(traced))
    # The derivative of a scan in JAX 0.10 drops an `io_callback` whose result nothing uses.
    jax.debug.callback(lambda _: None, done)


def _is_sharded(inputs: Any) -> bool:
    arrays = [leaf for leaf in jax.tree.leaves(inputs) if isinstance(leaf, jax.Array)]
    meshes = [jax.sharding.get_abstract_mesh(), *(jax.typeof(x).sharding.mesh for x in arrays)]
    return any(mesh.size > 1 for mesh in meshes)


class Journal(NamedTuple):
    """Collects effects while the program runs, to be played in turn with those outside the loop.

    Acting at once would repeat them in every stage, since each starts from the top.

    Attributes:
        recorders: The instructions that were traced to record here.
        hosts: See `Options`.
        muted: Whether a check has failed, after which nothing more may happen.
    """

    entries: list[Callable[[], None]]
    recorders: list[int]
    hosts: Sequence[Any]
    muted: Value = np.False_

    def open(self) -> None:
        self._in_each_process(self.entries.clear)

    def record(
        self,
        instruction: int,
        action: Callable[..., object],
        values: Sequence[Value],
        failed: Value,
    ) -> None:
        self.recorders.append(instruction)
        entries, (act, traced) = self.entries, for_callback(action, values)

        def keep(muted: Value, *arrays: Value) -> None:
            if not muted:
                entries.append(functools.partial(act, *map(np.array, arrays)))

        self._in_each_process(keep, self.muted | failed, *traced)

    def _in_each_process(self, function: Callable[..., None], *arrays: Value) -> None:
        """A callback runs on one device, by default the first, and so in only one process."""
        for device in self.hosts or [None]:
            sharding = device and make_single_device_sharding(device)
            io_callback(function, None, *arrays, sharding=sharding, ordered=True)

    def play(self, _: Value) -> None:
        jax.effects_barrier()
        for entry in self.entries:
            entry()
        self.entries.clear()
