"""The variables of optimizers and moving averages, under the names that checkpoints know."""

from collections.abc import Callable

from tensorstream_jax._graph.graph import scopes_of
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable as EngineVariable, as_variable
from tensorstream_jax._v1.core.naming import name_scope_in
from tensorstream_jax._v1.state.scopes import variable_scope
from tensorstream_jax._v1.state.variables import Variable


def state_variable(beside: Tensor, name: str, initial: Callable[[], Tensor]) -> EngineVariable:
    """An untrainable variable under the open name scope."""
    graph = beside.graph
    with graph.as_default(), scopes_of(graph).changed(device=beside.device, internal=True):
        return as_variable(Variable(initial, False, validate_shape=False, name=name))


def slot_variable(beside: Tensor, name: str, initial: Callable[[], Tensor]) -> EngineVariable:
    """One under the open variable scope, where a repeated `name` is numbered."""
    scope = variable_scope(None, name, [beside], auxiliary_name_scope=False)
    with scope as own, name_scope_in(beside.graph, None):
        return state_variable(beside, own.name, initial)
