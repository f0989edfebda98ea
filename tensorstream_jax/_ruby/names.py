"""What Ruby can reach: the public modules and classes, and their public members."""

import functools
import importlib
import inspect
import keyword
from types import ModuleType
from typing import Any, NamedTuple

from tensorstream_jax import errors

_PACKAGE = "tensorstream_jax"
_ROOT = "TensorStream"


class NoSuchMember(Exception):
    """Ruby's `NoMethodError`."""


class Member(NamedTuple):
    """Ruby spells a call without arguments like a reader, so only this tells them apart."""

    name: str
    is_function: bool
    is_settable: bool


def _constants(module: ModuleType, path: str) -> dict[str, Any]:
    """By their paths in Ruby. Of several names for one thing, the gem's own comes first."""
    found: dict[str, Any] = {path: module}
    for name in sorted(module.__all__):
        value = getattr(module, name)
        if isinstance(value, type) and not issubclass(value, Exception):
            found[f"{path}::{name}"] = value
        elif isinstance(value, ModuleType) and value is not errors:
            if value not in found.values():
                found |= _constants(value, f"{path}::{name[0].upper()}{name[1:]}")
            elif name[0].isupper():  # No `Math` for `math`, which would hide Ruby's.
                found[f"{path}::{name}"] = value
    return found


CONSTANTS = _constants(importlib.import_module(_PACKAGE), _ROOT)
PATHS = {value: path for path, value in reversed(CONSTANTS.items())}


def outline() -> list[tuple[str, str, str | None]]:
    """For each constant: its path, what it is, and the parent class or the first name."""
    return [
        (path, "alias", PATHS[value])
        if PATHS[value] != path
        else (path, "class", _nearest(value.__mro__[1:]))
        if isinstance(value, type)
        else (path, "module", None)
        for path, value in CONSTANTS.items()
    ]


def methods() -> list[tuple[str, bool, list[str]]]:
    """Rows of a path, whether the members are static, and those that are not inherited."""
    rows = []
    for owner, path in PATHS.items():
        own = {name for name in _members(owner) if name.islower()}
        static = own
        if isinstance(owner, type):
            own = own.difference(*(_members(kind) for kind in owner.__mro__[1:] if kind in PATHS))
            static = {name for name in own if _is_static(owner, name)}
        rows += [(path, True, sorted(static)), (path, False, sorted(own - static))]
    return rows


def _is_static(kind: type, name: str) -> bool:
    return isinstance(inspect.getattr_static(kind, name), staticmethod | classmethod)


def class_path(value: object) -> str | None:
    return _nearest(type(value).__mro__)


@functools.cache
def _nearest(classes: tuple[type, ...]) -> str | None:
    return next((PATHS[kind] for kind in classes if kind in PATHS), None)


def member(target: Any, name: str) -> Member:
    """The public one that Ruby's spelling stands for."""
    is_namespace = isinstance(target, type | ModuleType)
    bare = name.rstrip("?!=")
    namespace: Any = target if is_namespace else type(target)
    public = _members(namespace)
    if bare in public:
        return public[bare]
    spellings = [
        *[f"{bare}_"] * keyword.iskeyword(bare),
        *[f"has_{bare}", f"is_{bare}"] * name.endswith("?"),
        *[f"__{bare.lower()}__"] * bare.isupper(),
    ]
    if spelling := next((item for item in spellings if item in public), None):
        return public[spelling]
    is_attribute = not is_namespace and bare in getattr(target, "__dict__", ())
    if is_attribute and _is_ours(type(target)) and not bare.startswith("_"):
        return Member(bare, is_function=False, is_settable=True)
    owner = PATHS.get(target, target) if is_namespace else class_path(target) or "this object"
    raise NoSuchMember(f"undefined method '{name}' for {owner}")


@functools.cache
def _members(namespace: type | ModuleType) -> dict[str, Member]:
    """Not what is inherited from elsewhere: `str.format` alone could read any attribute."""
    if isinstance(namespace, ModuleType):
        listed = namespace.__all__ if namespace in PATHS else ()
        found = {name: getattr(namespace, name) for name in listed if name != "errors"}
    else:
        own = [vars(kind) for kind in reversed(namespace.__mro__) if _is_ours(kind)]
        found = {name: item for body in own for name, item in body.items() if name[0] != "_"}
    return {
        name: Member(
            name,
            isinstance(item, classmethod) or (callable(item) and not isinstance(item, type)),
            isinstance(item, property) and item.fset is not None,
        )
        for name, item in found.items()
    }


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == _PACKAGE
