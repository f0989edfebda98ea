"""Initial values from another model: the graph holds them, but a Saver folder does without."""

from collections.abc import Mapping

from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.handle import TensorHandle
from tensorstream_jax._graph.nodes import Operation, dependencies
from tensorstream_jax._graph.tensor import node_def, redefine
from tensorstream_jax._graph.variable import (
    Variable,
    cell_of,
    initializer_of,
    node_of,
    set_initializer,
)


def start_from(graph: Graph, values: Mapping[Variable, HostArray]) -> None:
    """Make the initializers give these values. Variables that were made eagerly get them now."""
    eager = {v: None for v in values if isinstance(initializer_of(v), TensorHandle)}
    if eager:
        builder_of(graph).store.write(map(cell_of, eager), map(values.get, eager))
    constants = [_redirect(v, value) for v, value in values.items() if v not in eager]
    # Inputs are listed before their users.
    graph.nodes = {**{constant.name: constant for constant in constants}, **graph.nodes}


def _redirect(variable: Variable, value: HostArray) -> Operation:
    builder, initializer = builder_of(variable.graph), initializer_of(variable)
    scopes = {"name": node_of(variable).name, "device": variable.device, "controls": ()}
    with entered(builder), builder.scopes.changed(internal=True, **scopes):
        constant = builder.constant(value, "pretrained")
        builder.pretrained_values.append(constant)
        if initializer is None:
            set_initializer(variable, apply("assign", variable, constant, name="initializer"))
            return constant
    # The node itself changes, so that the ops that already run it give the new value too.
    node, old = initializer.op, node_def(initializer)
    builder.own_initializers.setdefault(node.name, Operation(old, node.name))
    redefine(node, old._replace(inputs=(old.inputs[0], constant)))
    return constant


def nodes_without_pretrained(graph: Graph) -> dict[str, Operation]:
    """The nodes with their own initializers, less the pretrained values that nothing else uses."""
    builder = builder_of(graph)
    nodes = {**graph.nodes, **builder.own_initializers}
    needless = set(builder.pretrained_values)
    for node in nodes.values() if needless else ():
        needless.difference_update(dependencies(node))
    return {name: node for name, node in nodes.items() if node not in needless}
