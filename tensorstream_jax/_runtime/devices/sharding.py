"""Which axes of a variable are split over which devices: `mesh` and `shard_variables`."""

import glob
import math
from collections.abc import Mapping
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any, TypeAlias

from jax.sharding import PartitionSpec

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, element_count, show
from tensorstream_jax._core.registry import SMALL
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation, blame, warn
from tensorstream_jax._graph.tensor import dims_of, node_def
from tensorstream_jax._graph.variable import Variable, as_variable, variables_of

Axes: TypeAlias = tuple[tuple[str, int], ...]  # The name and size of each axis of a mesh.
Rule: TypeAlias = bool | int | str | PartitionSpec
# By patterns of names. Each rule has its type beside it, as axis 1 would equal `True`.
Rules: TypeAlias = tuple[tuple[str, Rule, type], ...]

WHOLE = PartitionSpec()
_EVERY_NAME = "*"


def mesh_axes(mesh: Any, device_count: int) -> Axes:
    if mesh is None:
        return (("batch", device_count),)
    if not (isinstance(mesh, Mapping) and mesh and all(map(_is_axis, mesh.items()))):
        raise errors.ValueError(
            f"mesh maps names to sizes, as in {{'batch': 2, 'model': 4}}, but is {mesh!r}"
        )
    if (needed := math.prod(mesh.values())) != device_count:
        raise errors.ValueError(
            f"the mesh {dict(mesh)} is of {needed} devices, but the session has {device_count}"
        )
    return tuple((name, int(size)) for name, size in mesh.items())


def _is_axis(item: tuple[Any, Any]) -> bool:
    name, size = item
    return isinstance(name, str) and name != "" and isinstance(size, Integral) and int(size) > 0


def sharding_rules(given: Any, axes: Axes) -> Rules:
    if given is None or given is False:
        return ()
    if given is True or isinstance(given, str):
        given = {_EVERY_NAME: given}
    if not isinstance(given, Mapping):
        raise errors.TypeError(
            "shard_variables is True, the name of an axis of the mesh, or a dict such as "
            f"{{'embedding': 0}}, not {given!r}"
        )
    rules = ((_pattern(key), _checked(rule, dict(axes))) for key, rule in given.items())
    return tuple((pattern, rule, type(rule)) for pattern, rule in rules)


def _pattern(key: Any) -> str:
    return key if isinstance(key, str) else glob.escape(as_variable(key).name)


def _checked(rule: Any, sizes: Mapping[str, int]) -> Rule:
    if isinstance(rule, Integral):
        return rule if isinstance(rule, bool) else int(rule)
    if isinstance(rule, list | tuple):
        parts = [tuple(part) if isinstance(part, list) else part for part in rule]
        if all(isinstance(name, str) for part in parts for name in _names(part)):
            rule = PartitionSpec(*parts)
    if not isinstance(rule, str | PartitionSpec):
        raise errors.TypeError(
            "a variable is sharded by True, False, the number of one of its axes, the name of one "
            f"of the mesh's, or a PartitionSpec, not by {rule!r}"
        )
    named = [rule] if isinstance(rule, str) else [name for part in rule for name in _names(part)]
    if unknown := [name for name in named if name not in sizes]:
        raise errors.ValueError(f"the mesh {dict(sizes)} has no axis {unknown[0]!r}; see mesh=")
    if len(set(named)) < len(named):
        raise errors.ValueError(f"{rule} names an axis of the mesh twice")
    return rule


def _names(part: Any) -> tuple[Any, ...]:
    return () if part is None else part if isinstance(part, tuple) else (part,)


def warn_of_unused(rules: Rules, graph: Graph) -> None:
    """A mistyped name would otherwise show only as a device that is full."""
    for pattern, *_ in rules:
        if not any(_matches(name, pattern) for name in variables_of(graph)):
            warn(f"shard_variables names {pattern!r}, which fits no variable of the graph")


def variable_spec(variable: Operation, rules: Rules, axes: Axes) -> PartitionSpec:
    """By the first rule for the variable, or for the one that it is a slot or an average of."""
    dims, family = dims_of(variable), _family(variable)
    if not _is_large(variable):
        return WHOLE
    fitting = ((rule, v) for pattern, rule, _ in rules for v in family if _matches(v.name, pattern))
    rule, named = next(fitting, (False, variable))
    if rule is False:
        return WHOLE
    if dims_of(named) != dims and not isinstance(rule, str):
        rule = True  # The axes of such a slot are not its variable's.
    try:
        spec = _spec(dims or (), rule, dict(axes))
    except errors.ValueError as error:
        raise blame(variable, error) from None
    if spec is None:
        warn(
            f"{family[0].name!r} stays whole on each device, as no size in its shape {show(dims)} "
            "is known to divide by their number"
        )
    return WHOLE if spec is None else spec


def constant_spec(constant: Operation, axes: Axes) -> PartitionSpec:
    """Constants can be as large as variables: as initial values, and in a frozen graph."""
    spec = _spec(dims_of(constant) or (), True, dict(axes)) if _is_large(constant) else None
    return WHOLE if spec is None else spec


def _is_large(node: Operation) -> bool:
    count = element_count(dims_of(node))
    return (count is None or count > SMALL) and node.dtype != "string"


def _family(node: Operation) -> list[Variable]:
    """The variable, then the one that it serves, if any."""
    variable, slot, known = as_variable(node), node_def(node).slot, variables_of(node.graph)
    if slot is not None or variable.trainable:
        return [variable, *([known[slot.owner]] if slot and slot.owner in known else [])]
    # Of averages, and of slots from TensorFlow's files, only the names tell: `SCOPES/OWNER/ROLE`.
    parts = variable.name.split("/")[:-1]
    names = ("/".join(parts[start:]) + end for start in range(len(parts)) for end in ("", ":0"))
    owners = (known[name] for name in names if name in known)
    return [variable, *[owner for owner in owners if dims_of(owner) == dims_of(node)][:1]]


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name.removesuffix(":0"), pattern.removesuffix(":0"))


def _spec(dims: tuple[Any, ...], rule: Rule, sizes: Mapping[str, int]) -> PartitionSpec | None:
    """None if the choice is ours, and there is none. JAX has no arrays in uneven pieces."""
    over = (rule,) if isinstance(rule, str) else tuple(sizes)

    def divides(size: int | None, names: tuple[str, ...]) -> bool:
        return not names or (
            size is not None and size % math.prod(map(sizes.__getitem__, names)) == 0
        )

    if rule is True or isinstance(rule, str):
        fitting = [axis for axis, size in enumerate(dims) if divides(size, over)]
        return _along(max(fitting, key=dims.__getitem__), over) if fitting else None
    if isinstance(rule, int) and -len(dims) <= rule < len(dims):
        rule = _along(rule % len(dims), over)
    if isinstance(rule, int) or len(rule) > len(dims):
        raise errors.ValueError(_refusal(dims, f"it has too few axes for {rule}"))
    for axis, (size, part) in enumerate(zip(dims, rule)):
        if not divides(size, _names(part)):
            among = {name: sizes[name] for name in _names(part)}
            raise errors.ValueError(_refusal(dims, f"axis {axis} does not divide among {among}"))
    return rule


def _along(axis: int, names: tuple[str, ...]) -> PartitionSpec:
    return PartitionSpec(*[None] * axis, names)


def _refusal(dims: Dims, cause: str) -> str:
    return f"cannot shard a variable of shape {show(dims)}: {cause}"
