"""Measurements other than training steps.

Every module here is found by its name and defines `measure(quick: bool) -> Iterable[Row]`. To add
one, add a module; `benchmarks.timing` has the means to take turns and compare.
"""

import importlib
import pkgutil

from benchmarks.rows import Row


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def measure(name: str, quick: bool) -> list[Row]:
    return list(importlib.import_module(f"{__name__}.{name}").measure(quick))
