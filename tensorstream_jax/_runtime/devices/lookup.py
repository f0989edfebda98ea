"""Which devices there are, and what device strings mean."""

import re
from typing import Any, NamedTuple, TypeAlias

import jax

from tensorstream_jax import errors
from tensorstream_jax._runtime.devices import process

JaxDevice: TypeAlias = Any

_ACCELERATOR = "accelerator"
_SPELLING = re.compile(
    r"(?:device:|ts:ruby:|ts:jax:)?(?P<kind>cpu|gpu|tpu|cuda|rocm)(?::(?P<number>\d+))?"
    r"|ts:opencl(?::[^:]*(?::(?P<accelerator>\d+))?)?",
    re.IGNORECASE,
)


class Device(NamedTuple):
    """A device of this machine.

    Attributes:
        name: A device string: `"cpu"` for the first of its type, then `"cpu:1"` and so on.
        type: `"cpu"` or `"gpu"`.
    """

    name: str
    type: str


def local_devices() -> list[JaxDevice]:
    """This process's CPU devices, then its accelerators."""
    process.note_start()
    default = jax.local_devices()
    try:
        return list(dict.fromkeys([*jax.local_devices(backend="cpu"), *default]))
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out.
        return list(default)


def default_device() -> JaxDevice:
    """JAX's own, which `jax.default_device` gives as a device or as the name of a platform."""
    process.note_start()
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def memory_of(device: JaxDevice) -> dict[str, int]:
    """Such as `bytes_limit` and `bytes_in_use`. The CPU tells nothing."""
    return device.memory_stats() or {}


def _number(device: JaxDevice) -> int:
    return list(jax.local_devices(device.process_index, device.platform)).index(device)


def full_name(device: JaxDevice) -> str:
    local = device.process_index == jax.process_index()
    job = "job:localhost" if local else f"job:worker/task:{device.process_index}"
    return f"{job}/ts:jax:{device.platform}:{_number(device)}"


def describe(device: JaxDevice) -> Device:
    number = _number(device)
    return Device(f"{device.platform}:{number}" if number else device.platform, device.platform)


def list_local_devices() -> list[str]:
    """The device strings of this machine, such as `"job:localhost/ts:jax:cpu:0"`."""
    return [full_name(device) for device in local_devices()]


def resolve(spelling: str, *, soft: bool = False) -> JaxDevice | None:
    """The device that a string names, or None if it names none.

    Too large a number means the last device of its kind. An absent kind is an error, unless `soft`.
    """
    matches = [_SPELLING.fullmatch(part.strip()) for part in str(spelling).split("/")]
    match = next(filter(None, reversed(matches)), None)
    if match is None:
        return None
    kind = (match["kind"] or _ACCELERATOR).lower()
    kind = "gpu" if kind in ("cuda", "rocm") else kind
    present = [
        device
        for device in local_devices()
        if device.platform == kind or (kind == _ACCELERATOR and device.platform != "cpu")
    ]
    if present:
        return present[min(int(match["number"] or match["accelerator"] or 0), len(present) - 1)]
    if soft:
        return None
    hidden = ", as JAX_PLATFORMS leaves it out" if kind == "cpu" else ""
    raise errors.InvalidArgumentError(
        f"there is no device {spelling!r}{hidden}; "
        f"this machine has {', '.join(list_local_devices())}. "
        "A session made with allow_soft_placement=True uses its default device instead"
    )


def select(devices: Any, *, soft: bool) -> tuple[JaxDevice, ...]:
    """The devices for a session's `devices` argument."""
    default = default_device()
    if devices is None:
        return (default,)
    if devices == "all":
        return tuple(jax.devices(default.platform))
    chosen = []
    for item in [devices] if isinstance(devices, str | Device) else devices:
        spelling = item.name if isinstance(item, Device) else str(item)
        if not any(_SPELLING.fullmatch(part.strip()) for part in spelling.split("/")):
            known = ", ".join(list_local_devices())
            raise errors.ValueError(f"{spelling!r} names no device; use 'all' or any of {known}")
        chosen.append(resolve(spelling, soft=soft) or default)
    if len({device.platform for device in chosen}) != 1:
        raise errors.ValueError(f"a session needs devices of one kind, not {devices!r}")
    return tuple(dict.fromkeys(chosen))
