"""Measurements other than training steps.

Every module here is found by its name and defines `measure(quick: bool) -> Iterable[Row]`. To add
one, add a module; `benchmarks.timing` has the means to take turns and compare.
"""

import importlib
import pkgutil

from benchmarks.hardware import EXCLUSIVE
from benchmarks.lineup import obstacle
from benchmarks.rows import Row

ACCELERATOR_ONLY = frozenset({"precision"})
_CPU_ONLY = {
    "efficiency": "it holds the CPU's kernels against the CPU's limit",
    "graph_size": "it measures work on the host",
    "memory": "it measures the host's memory",
    "ruby": "it measures the pipe to Ruby",
    "yaml_loading": "it measures work on the host",
}
_AGAINST_TENSORFLOW = frozenset({"ops", "tutorials", "waits"})


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def reason_to_skip(name: str, device: str) -> str | None:
    if device != "cpu" and name in _CPU_ONLY:
        return _CPU_ONLY[name]
    if device == EXCLUSIVE and name == "start_up":
        return "it needs the device in two processes at once"
    return obstacle("tensorflow", device) if name in _AGAINST_TENSORFLOW else None


def measure(name: str, quick: bool) -> list[Row]:
    return list(importlib.import_module(f"{__name__}.{name}").measure(quick))
