"""What an optimizer's variables are for. Their names tell only the order of their making."""

from typing import NamedTuple

from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.tensor import node_def, redefine
from tensorstream_jax._graph.variable import Variable, node_of, variables_of


class Slot(NamedTuple):
    """The purpose of one variable of an optimizer."""

    optimizer: str  # Tells optimizers of one name apart. It means nothing in another graph.
    optimizer_name: str
    role: str  # Such as `m`.
    owner: str | None  # The name of the variable that it serves; `None` if it serves all.


def set_slot(variable: Variable, slot: Slot) -> None:
    redefine(node_of(variable), node_def(variable)._replace(slot=slot))


def slots_of(graph: Graph) -> dict[str, Slot]:
    """By the names of their variables, in the order of their making."""
    variables = variables_of(graph).items()
    return {name: slot for name, variable in variables if (slot := node_def(variable).slot)}
