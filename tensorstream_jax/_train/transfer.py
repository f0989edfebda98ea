"""Looking into another model's checkpoint, and starting from its weights."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import DTypeLike, as_dtype, optional_dtype
from tensorstream_jax._core.literals import to_result
from tensorstream_jax._core.support import reworded
from tensorstream_jax._formats.checkpoint.bundles import required_checkpoint
from tensorstream_jax._formats.checkpoint.entries import Checkpoint, listed
from tensorstream_jax._formats.checkpoint.matching import Matcher
from tensorstream_jax._formats.disk import PathLike
from tensorstream_jax._graph.build import graph_of, value_dtype
from tensorstream_jax._graph.graph import Graph, GraphKeys, builder_of
from tensorstream_jax._graph.pretrained import start_from
from tensorstream_jax._graph.tensor import dims_of, node_def
from tensorstream_jax._graph.variable import Variable, node_of, variables_of

_ROOT = "/"


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    """The sorted names and the shapes in a checkpoint, which is given as to `Saver.restore`."""
    checkpoint = required_checkpoint(ckpt_dir_or_file)
    return [(key, list(checkpoint.entry(key).shape)) for key in sorted(checkpoint.keys)]


def load_variable(ckpt_dir_or_file: PathLike, name: str, *, dtype: DTypeLike | None = None) -> Any:
    """One variable's saved value, as `run` would give it. A final `:0` is optional.

    `dtype` is by default the saved one. The gem records that only in its `model.yaml`.
    """
    if not isinstance(name, str):
        raise errors.TypeError(f"name must be a variable's name, not {name!r}")
    checkpoint = required_checkpoint(ckpt_dir_or_file)
    key = _as_in(set(checkpoint.keys), name)
    matcher = _matcher(checkpoint, [key])
    wanted, data = optional_dtype(dtype) or matcher.saved_dtype(key), matcher.entry(key).data
    if wanted is None and isinstance(data, np.ndarray):
        wanted = as_dtype(data.dtype)
    if wanted is None:
        raise errors.ValueError(
            f"{checkpoint.path} does not record the dtype of {key!r}, and no graph file beside "
            "it does; give load_variable a dtype"
        )
    return to_result(matcher.value(key, wanted, None))


def init_from_checkpoint(
    ckpt_dir_or_file: PathLike,
    assignment_map: Mapping[str, str | Variable] | Iterable[tuple[str, str | Variable]],
) -> None:
    """Make the initializers of some variables give a checkpoint's values.

    The checkpoint is read now. If a name is missing or a shape or dtype does not fit, this raises
    and changes nothing. Variables that were made eagerly take their values at once.

    Args:
        ckpt_dir_or_file: A folder, a file or a prefix, as for `Saver.restore`.
        assignment_map: From the checkpoint's side to the graph's, as a dict or as pairs:
            `"old/": "new/"` for all global variables in a scope but the state of optimizers and
            averages, with `"/"` for the root; `"old/w": "new/w"`; or `"old/w": variable`.
    """
    pairs = _pairs(assignment_map)
    graph = graph_of(*(target for _, target in pairs))
    named = {variable: key for pair in pairs for variable, key in _keys(graph, *pair).items()}
    checkpoint = required_checkpoint(ckpt_dir_or_file)
    present = set(checkpoint.keys)
    keys = {variable: _as_in(present, key) for variable, key in named.items()}
    matcher, values = _matcher(checkpoint, keys.values()), {}
    for variable, key in keys.items():
        try:
            values[variable] = matcher.value(key, value_dtype(variable), dims_of(variable))
        except errors.ValueError as error:
            raise reworded(error, f"cannot initialise {variable.name!r}: {error}") from None
    start_from(graph, values)


def _matcher(checkpoint: Checkpoint, keys: Iterable[str]) -> Matcher:
    """One that has found all the keys."""
    given = {key: key for key in keys}
    # Only the gem, which records no dtypes, shortens names. Claiming all entries rules that out.
    is_ours = any(checkpoint.entry(key).dtype for key in checkpoint.keys[:1])
    matcher = Matcher(checkpoint, checkpoint.keys if is_ours else list(given), {}, given)
    matcher.saved_keys()
    return matcher


def _as_in(names: Mapping[str, Variable] | set[str], name: str) -> str:
    """`name` with or without a final `:0`, whichever is among `names`."""
    bare = name.removesuffix(":0")
    return next((option for option in (name, bare, f"{bare}:0") if option in names), name)


def _pairs(assignment_map: Any) -> list[tuple[str, str | Variable]]:
    """In the order of their keys, so that a name or an inner scope overrides an outer scope."""
    items = assignment_map.items() if isinstance(assignment_map, Mapping) else assignment_map
    pairs = []
    for item in items if isinstance(items, Iterable) and not isinstance(items, str) else [items]:
        match item:
            case [str() as source, str() | Variable() as target]:
                pairs.append((source, target))
            case _:
                raise errors.TypeError(
                    "assignment_map maps the checkpoint's names or scopes to the graph's, or to "
                    f"variables, but holds {item!r}"
                )
    if not pairs:
        raise errors.ValueError("assignment_map is empty; {'/': '/'} takes every variable")
    return sorted(pairs, key=lambda pair: pair[0])


def _keys(graph: Graph, source: str, target: str | Variable) -> dict[Variable, str]:
    """The variables that one pair covers, with their names in the checkpoint."""
    is_scope = isinstance(target, str) and target.endswith("/")
    if source.endswith("/") != is_scope:
        raise errors.ValueError(
            f"cannot map {source!r} to {target!r}: either both are scopes, which end in '/', "
            "or neither is"
        )
    if isinstance(target, Variable):
        if target.graph is not graph or builder_of(graph).is_stale(node_of(target)):
            raise errors.ValueError(f"{target.name!r} is of another graph, or from before a reset")
        return {target: source}
    old, new = ("" if scope == _ROOT else scope for scope in (source, target))
    if is_scope:
        found = {
            v: old + v.name.removeprefix(new) for v in _weights(graph) if v.name.startswith(new)
        }
    else:
        variable = variables_of(graph).get(_as_in(variables_of(graph), target))
        found = {} if variable is None else {variable: source}
    if not found:
        raise errors.ValueError(
            f"the graph has no variable {'in' if is_scope else 'named'} {target!r}; "
            f"it has {listed([v.name for v in _weights(graph)]) or 'none'}"
        )
    return found


def _weights(graph: Graph) -> list[Variable]:
    """The global variables but those of optimizers and averages, which start afresh."""
    variables = graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
    return [v for v in variables if not (node_def(v).internal or node_def(v).slot)]
