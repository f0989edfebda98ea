"""A program's own log."""

import functools
import logging
from collections import Counter
from collections.abc import Callable
from logging import DEBUG, ERROR, FATAL, INFO, WARN
from typing import Any

from tensorstream_jax._graph.nodes import users_line

__all__ = [
    "DEBUG", "ERROR", "FATAL", "INFO", "WARN", "debug", "error", "fatal", "get_verbosity", "info",
    "log", "log_every_n", "log_first_n", "log_if", "set_verbosity", "vlog", "warn", "warning",
]  # fmt: skip

_visits: Counter[tuple[str, int]] = Counter()


@functools.cache
def get_logger() -> logging.Logger:
    """It has TensorFlow's name, by which programs set its level and give it handlers."""
    logger = logging.getLogger("tensorflow")
    if not logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        logger.addHandler(handler)
    return logger


def _emit(level: int, msg: Any, args: tuple[Any, ...], stacklevel: int = 1, **kwargs: Any) -> None:
    get_logger().log(level, msg, *args, stacklevel=stacklevel + 2, **kwargs)


def _at(level: int) -> Callable[..., None]:
    return lambda msg, *args, **kwargs: _emit(level, msg, args, **kwargs)


debug, info, warning, error, fatal = map(_at, (DEBUG, INFO, WARN, ERROR, FATAL))
warn = warning


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    _emit(level, msg, args, **kwargs)


vlog = log


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    if condition:
        _emit(level, msg, args)


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    if _earlier_visits() % n == 0:
        _emit(level, msg, args)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    if _earlier_visits() < n:
        _emit(level, msg, args)


def _earlier_visits() -> int:
    line = users_line()
    _visits[line] += 1
    return _visits[line] - 1


def set_verbosity(v: int | str) -> None:
    get_logger().setLevel(v)


def get_verbosity() -> int:
    return get_logger().getEffectiveLevel()
