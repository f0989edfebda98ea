"""Between variables and the entries of a checkpoint."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.names import abridged
from tensorstream_jax._formats.checkpoint.file import Checkpoint, NotSaved
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._graph.variable import Variable, cell_of, variable_of, variables_of

_listed = functools.partial(abridged, shown=8)


def snapshot(graph: Graph, variables: Mapping[str, Variable]) -> dict[str, HostArray]:
    """Copies of the variables' values, all from between the same two runs."""
    with builder_of(graph).store.lock:
        if unset := [key for key, variable in variables.items() if cell_of(variable).value is None]:
            raise errors.FailedPreconditionError(
                f"cannot save variables that are not initialised: {_listed(unset)}; "
                "run their initializer first"
            )
        return {key: np.array(cell_of(variable).value) for key, variable in variables.items()}


def restore(graph: Graph, variables: Mapping[str, Variable], path: Path) -> None:
    """Set all the variables from a checkpoint file or, if this raises, none."""
    checkpoint = Checkpoint(path)
    keys = match_keys(graph, variables, checkpoint)
    values = [
        checkpoint.value(keys[name], value_dtype(variable), dims_of(variable))
        for name, variable in variables.items()
    ]
    builder_of(graph).store.write([cell_of(variable) for variable in variables.values()], values)


def match_keys(
    graph: Graph, variables: Mapping[str, Variable], checkpoint: Checkpoint
) -> dict[str, str]:
    """The key of each variable's entry: its name, or else what the gem would have called it."""
    present = set(checkpoint.keys)
    absent = [name for name in variables if name not in present]
    keys = {name: name for name in variables}
    if not absent:
        return keys
    # Variables that are not being restored still have a claim to their entries.
    names = {*variables_of(graph), *variables}
    free = present - names
    options = {name: _gem_spellings(graph, name) & free for name in names - present}
    claims = Counter(key for found in options.values() for key in found)
    if missing := [name for name in absent if not options[name]]:
        raise NotSaved(
            f"{checkpoint.path} has no variable named {_listed(missing)}; "
            f"it holds {_listed(checkpoint.keys) or 'none'}"
        )
    for name in absent:
        keys[name], *others = found = sorted(options[name])
        if others or claims[keys[name]] > 1:
            raise NotSaved(
                f"{checkpoint.path} has no variable named {name!r}, and it is ambiguous whether "
                f"{_listed(found)} stands for it; give Saver a dict of names to variables"
            )
    return keys


def _gem_spellings(graph: Graph, name: str) -> set[str]:
    owner, _, slot = name.rpartition("/")
    node = graph.get_node(owner)
    if node is not None and (variable := variable_of(node)) is not None:
        # Up to 1.0.8 a slot is named after its variable, not after the variable's node.
        owner = variable.name
        return {f"{spelling}/{slot}" for spelling in (owner, *_without_outer_scopes(owner))}
    return _without_outer_scopes(name)


def _without_outer_scopes(name: str) -> set[str]:
    """The gem keeps only the innermost variable scope: `b/v` for `a/b/v`."""
    parts = name.split("/")
    return {"/".join(parts[start:]) for start in range(1, len(parts) - 1)}
