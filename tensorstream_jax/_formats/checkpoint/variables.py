"""Between variables and the entries of a checkpoint."""

from __future__ import annotations

from collections.abc import Mapping

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray, to_host
from tensorstream_jax._formats.checkpoint.entries import Checkpoint, listed
from tensorstream_jax._formats.checkpoint.matching import Matcher
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.slots import Slot, slots_of
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._graph.variable import Cells, Variable, cell_of, variables_of


def require_initialised(variables: Mapping[str, Variable], cells: Cells) -> None:
    if unset := [key for key, variable in variables.items() if cells(variable).value is None]:
        raise errors.FailedPreconditionError(
            f"cannot save variables that are not initialised: {listed(unset)}; "
            "run their initializer first"
        )


def snapshot(
    graph: Graph, variables: Mapping[str, Variable], cells: Cells = cell_of
) -> dict[str, HostArray]:
    """Copies of the variables' values, all from between the same two runs."""
    with builder_of(graph).store.lock:
        require_initialised(variables, cells)
        return {key: to_host(cells(variable).value).copy() for key, variable in variables.items()}


def slots_by_key(graph: Graph, variables: Mapping[str, Variable]) -> dict[str, Slot]:
    """All the graph's slots, as those that are not saved help to tell optimizers apart."""
    keys = {variable.name: key for key, variable in variables.items()}
    return {
        keys.get(name, name): slot._replace(owner=slot.owner and keys.get(slot.owner, slot.owner))
        for name, slot in slots_of(graph).items()
        if name in keys or name not in variables
    }


def restore(
    graph: Graph, variables: Mapping[str, Variable], checkpoint: Checkpoint, cells: Cells = cell_of
) -> None:
    """Set all the variables from a checkpoint or, if this raises, none."""
    wanted = list(variables.values())
    found = matcher(graph, variables, checkpoint)
    values = found.values(list(map(value_dtype, wanted)), list(map(dims_of, wanted)))
    builder_of(graph).store.write(map(cells, wanted), values)


def matcher(graph: Graph, variables: Mapping[str, Variable], checkpoint: Checkpoint) -> Matcher:
    given = {key: variable.name for key, variable in variables.items()}
    return Matcher(checkpoint, list(variables_of(graph)), slots_of(graph), given)
