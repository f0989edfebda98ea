"""Starting a program that has flags."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from absl import app, flags

__all__ = ["run"]


def run(main: Callable[..., Any] | None = None, argv: list[str] | None = None) -> None:
    """Call `main` with the arguments that are no known flags, and exit with its result."""
    parse = functools.partial(flags.FLAGS, known_only=True)
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=parse)
