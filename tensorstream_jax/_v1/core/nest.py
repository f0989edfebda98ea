"""Nested lists, tuples and dicts. Unlike in JAX's trees, `None` is a leaf, and keys keep order."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._v1.core.conversion import rebuilt

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]

_CONTAINERS = (list, tuple, Mapping)


def _keys(structure: Any) -> Any:
    return sorted(structure) if isinstance(structure, Mapping) else range(len(structure))


def leaves(structure: Any, containers: tuple[type, ...] = _CONTAINERS) -> list[Any]:
    if not isinstance(structure, containers):
        return [structure]
    nested: Any = structure
    return [leaf for key in _keys(nested) for leaf in leaves(nested[key], containers)]


def leaves_like(
    template: Any, value: Any, containers: tuple[type, ...] = _CONTAINERS
) -> list[Any] | None:
    """The parts of `value` at the leaves of `template`; None if it is not nested like that."""
    if not isinstance(template, containers):
        return [value]
    nested: Any = template
    kinds = Mapping if isinstance(template, Mapping) else (list, tuple)
    if not isinstance(value, kinds) or _keys(value) != _keys(nested):
        return None
    parts = [leaves_like(nested[key], value[key], containers) for key in _keys(nested)]
    return None if None in parts else [leaf for part in parts for leaf in part or ()]


def packed(template: Any, items: Iterable[Any], containers: tuple[type, ...] = _CONTAINERS) -> Any:
    """`template` with `items` in place of its leaves."""

    def fill(part: Any, remaining: Iterator[Any]) -> Any:
        if not isinstance(part, containers):
            return next(remaining)
        nested: Any = part
        filled = {key: fill(nested[key], remaining) for key in _keys(nested)}
        if not isinstance(nested, Mapping):
            return rebuilt(nested, list(filled.values()))
        factory = [nested.default_factory] if isinstance(nested, defaultdict) else []
        kind: Any = type(nested)
        return kind(*factory, {key: filled[key] for key in nested})

    return fill(template, iter(items))


def is_nested(seq: Any) -> bool:
    return isinstance(seq, _CONTAINERS)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    return leaves(structure)


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    if not is_nested(flat_sequence) and not hasattr(flat_sequence, "shape"):
        raise errors.TypeError(f"flat_sequence must be a sequence, not {flat_sequence!r}")
    if len(flat_sequence) != (count := len(leaves(structure))):
        raise errors.ValueError(f"{len(flat_sequence)} items cannot fill {count} leaves")
    return packed(structure, flat_sequence)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    if not (is_nested(nest1) or is_nested(nest2)):
        return
    kind: type[Exception] = errors.ValueError
    if is_nested(nest1) and is_nested(nest2):
        if check_types and _family(nest1) != _family(nest2):
            kind = errors.TypeError
        elif _keys(nest1) == _keys(nest2):
            for key in _keys(nest1):
                assert_same_structure(nest1[key], nest2[key], check_types)
            return
    raise kind(f"{nest1!r} and {nest2!r} are not nested alike")


def _family(structure: Any) -> Any:
    if isinstance(structure, tuple):
        fields = getattr(structure, "_fields", None)
        return fields and (type(structure).__name__, fields)
    return Mapping if isinstance(structure, Mapping) else list


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    if not callable(func):
        raise errors.TypeError(f"func must be a function, not {func!r}")
    if unknown := kwargs.keys() - {"check_types", "expand_composites"}:
        raise errors.ValueError(f"map_structure takes no argument named {min(unknown)}")
    if not structure:
        raise errors.ValueError("map_structure needs at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, **kwargs)
    return packed(structure[0], [func(*parts) for parts in zip(*map(leaves, structure))])
