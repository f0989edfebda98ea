"""Abseil's command-line flags, with TensorFlow's two allowances for older programs."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from absl import flags
from absl.flags import (
    DEFINE_alias,
    DEFINE_enum,
    DEFINE_list,
    DEFINE_multi_enum,
    DEFINE_multi_float,
    DEFINE_multi_integer,
    DEFINE_multi_string,
    DEFINE_spaceseplist,
    DuplicateFlagError,
    Error,
    FlagValues,
    IllegalFlagValueError,
    UnrecognizedFlagError,
    ValidationError,
    mark_flag_as_required,
    mark_flags_as_required,
    register_validator,
)

__all__ = [
    "FLAGS", "DEFINE_alias", "DEFINE_bool", "DEFINE_boolean", "DEFINE_enum", "DEFINE_float",
    "DEFINE_integer", "DEFINE_list", "DEFINE_multi_enum", "DEFINE_multi_float",
    "DEFINE_multi_integer", "DEFINE_multi_string", "DEFINE_spaceseplist", "DEFINE_string",
    "DuplicateFlagError", "Error", "FlagValues", "IllegalFlagValueError", "UnrecognizedFlagError",
    "ValidationError", "mark_flag_as_required", "mark_flags_as_required", "register_validator",
]  # fmt: skip

flags.disclaim_key_flags()  # So that --help lists a flag under the module that asked for it.

_NEW_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def call(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_NEW_KEYWORDS.get(key, key): kwargs[key] for key in kwargs})

    return call


DEFINE_bool = DEFINE_boolean = _with_old_keywords(flags.DEFINE_boolean)
DEFINE_float = _with_old_keywords(flags.DEFINE_float)
DEFINE_integer = _with_old_keywords(flags.DEFINE_integer)
DEFINE_string = _with_old_keywords(flags.DEFINE_string)


class _ParsedOnDemand:
    """Abseil's `FLAGS`, but to read a flag parses the command line if nothing has yet."""

    def __getattr__(self, name: str) -> Any:
        if name in flags.FLAGS and not flags.FLAGS.is_parsed():
            flags.FLAGS(sys.argv)
        return getattr(flags.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(flags.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(flags.FLAGS, name)

    def __getitem__(self, name: str) -> Any:
        return flags.FLAGS[name]

    def __setitem__(self, name: str, flag: Any) -> None:
        flags.FLAGS[name] = flag

    def __call__(self, argv: Any, known_only: bool = False) -> list[str]:
        return flags.FLAGS(argv, known_only)

    def __iter__(self) -> Iterator[str]:
        return iter(flags.FLAGS)

    def __len__(self) -> int:
        return len(flags.FLAGS)

    def __dir__(self) -> list[str]:
        return dir(flags.FLAGS)

    def __str__(self) -> str:
        return str(flags.FLAGS)


FLAGS = _ParsedOnDemand()
