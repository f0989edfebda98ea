"""Which backends can compete on a device, and their workers."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

from benchmarks import hardware
from benchmarks.backends import BACKENDS, OURS, is_installed
from benchmarks.worker import Bench, Worker


@cache
def obstacle(backend: str, device: str | None) -> str | None:
    """Why a backend cannot run on the device that was chosen, if it cannot."""
    own = BACKENDS[backend]
    if not is_installed(backend):
        return f"{own.requirement} is not installed"
    if device is None:
        return None
    if device not in own.platforms:
        return f"this benchmark has no {own.title} for a {device.upper()}"
    with Worker(backend) as worker:
        found = worker.call(Bench.describe).platform
    if found != device:
        return f"this build of {own.title} would use the {found.upper()}, not the {device.upper()}"
    return None


def start(stack: ExitStack, peers: Sequence[str], device: str | None) -> dict[str, Worker]:
    """Our worker and the peers', each in its own process if the device allows that."""
    ours = stack.enter_context(Worker(OURS))
    beside = ours if device == hardware.EXCLUSIVE else None
    return {OURS: ours} | {name: stack.enter_context(Worker(name, beside)) for name in peers}
