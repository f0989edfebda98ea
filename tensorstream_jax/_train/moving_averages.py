"""Exponential moving averages of variables and other tensors."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.support import WeakKeys
from tensorstream_jax._graph.build import composite, graph_of, value_dtype
from tensorstream_jax._graph.graph import Graph, GraphKeys, runs_in_order
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor, dims_of, settled
from tensorstream_jax._graph.variable import Variable, as_variable, join_collection, variable_of
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.filling import zeros
from tensorstream_jax._ops.common.options import listed, real
from tensorstream_jax._ops.control.plumbing import group
from tensorstream_jax._ops.math.binary import minimum
from tensorstream_jax._train.optimizer import state_variable, working_dtype


class _State(NamedTuple):
    average: Variable
    debiasing: tuple[Variable, Variable] | None  # The biased average, and how often it has moved.


class ExponentialMovingAverage:
    """Keeps `average -= (1 - decay) * (average - value)` for variables and other tensors.

    A variable's average starts at the variable's value, and another tensor's at zero. Averages
    of half precision are kept in float32, where such small changes are not rounded away.

    Args:
        decay: From 0 to 1; a number, a tensor, or a callable that gives either.
        num_updates: Usually the global step. The decay is then at most
            `(1 + num_updates) / (10 + num_updates)`, so that early values are soon forgotten.
        zero_debias: Correct the averages that start at zero for that start.
        name: Ends the names of the averages.
    """

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        if not (isinstance(decay, Tensor) or callable(decay) or 0 <= real(decay, "decay") <= 1):
            raise errors.ValueError(f"decay must be from 0 to 1, not {decay}")
        if not isinstance(num_updates, Tensor | None) and real(num_updates, "num_updates") < 0:
            raise errors.ValueError(f"num_updates must be 0 or more, not {num_updates}")
        self._decay, self._num_updates, self._zero_debias = decay, num_updates, zero_debias
        self._name = str(name)
        self._states: WeakKeys[Tensor, _State] = WeakKeys()

    @property
    def name(self) -> str:
        """As given."""
        return self._name

    def apply(self, var_list: Iterable[Tensor] | None = None) -> Tensor:
        """An op that moves the averages of `var_list`, by default the trainable variables.

        Build it under `control_dependencies([train])` to average the values after each step.
        The averages are new global variables, so make initializers and `Saver` afterwards.
        """
        if var_list is None:
            var_list = _collected(Graph.get_default_graph(), GraphKeys.TRAINABLE_VARIABLES)
        sources = list(map(_averageable, _tensors(var_list, "var_list")))
        if not sources:
            raise errors.ValueError("there are no variables to average")
        self._make_states([source for source in sources if source not in self._states])
        with composite(self._name, *sources):
            decays = {d: self._decay_as(d) for d in dict.fromkeys(map(working_dtype, sources))}
            updates = [self._update(source, decays[working_dtype(source)]) for source in sources]
        return group(updates, name=self._name)

    def average(self, var: Tensor) -> Variable | None:
        """The variable that holds the average of `var`; `None` if `apply` has not been given it."""
        state = self._states.get(_source(var))
        return None if state is None else state.average

    def average_name(self, var: Tensor) -> str:
        """The checkpoint key of the average of `var`, even in a graph that has no averages."""
        average = self.average(var)
        if average is not None:
            return average.name
        return f"{_source(var).name.removesuffix(':0')}/{self._name}"

    def variables_to_restore(
        self, moving_avg_variables: Iterable[Variable] | None = None
    ) -> dict[str, Variable]:
        """A `var_list` with which `Saver.restore` puts saved averages into their variables.

        Args:
            moving_avg_variables: Those that take their averages; by default the trainable ones
                and those that `apply` has been given. The other global variables are restored
                as usual.
        """
        graph = Graph.get_default_graph()
        if moving_avg_variables is None:
            keys = GraphKeys.TRAINABLE_VARIABLES, GraphKeys.MOVING_AVERAGE_VARIABLES
            moving_avg_variables = _collected(graph, *keys)
        averaged = _tensors(moving_avg_variables, "moving_avg_variables")
        by_key = {self.average_name(variable): as_variable(variable) for variable in averaged}
        taken = set(averaged)
        for variable in _collected(graph_of(*averaged), GraphKeys.GLOBAL_VARIABLES):
            if variable not in taken:
                by_key.setdefault(variable.name, variable)
        return by_key

    def _make_states(self, sources: list[Tensor]) -> None:
        key = GraphKeys.MOVING_AVERAGE_VARIABLES
        members = set(_collected(graph_of(*sources), key))
        for source in sources:
            self._states[source] = self._state(source)
            if isinstance(source, Variable) and source not in members:
                join_collection(source, key, runs_in_order())

    def _state(self, source: Tensor) -> _State:
        name, dtype = self.average_name(source), working_dtype(source)
        if isinstance(source, Variable):
            return _State(self._new_state(source, name, lambda: cast(source, dtype)), None)

        def from_zero(key: str, shape: Any) -> Variable:
            return self._new_state(source, key, lambda: zeros(shape, dtype))

        average = from_zero(name, dims_of(source))
        if not self._zero_debias:
            return _State(average, None)
        biased = from_zero(f"{average.name}/biased", dims_of(source))
        return _State(average, (biased, from_zero(f"{average.name}/local_step", ())))

    def _new_state(self, source: Tensor, name: str, initial: Callable[[], Tensor]) -> Variable:
        return state_variable(source, name, initial, node_scope=name)

    def _decay_as(self, dtype: Types) -> Tensor:
        decay = as_type(self._decay() if callable(self._decay) else self._decay, dtype)
        if self._num_updates is None:
            return decay
        count = as_type(self._num_updates, dtype)
        return minimum(decay, (1 + count) / (10 + count))

    def _update(self, source: Tensor, decay: Tensor) -> Tensor:
        average, debiasing = self._states[source]
        moving = average if debiasing is None else debiasing[0]
        with average.graph.device(average.device):
            moved = moving.assign_sub((moving - cast(source, value_dtype(decay))) * (1 - decay))
            if debiasing is None:
                return moved
            return average.assign(moved / (1 - decay ** debiasing[1].assign_add(1)))


def _collected(graph: Graph, *keys: str) -> list[Variable]:
    return [variable for key in keys for variable in graph.get_collection(key)]


def _tensors(values: Any, what: str) -> list[Tensor]:
    if isinstance(values, Tensor):
        raise errors.TypeError(f"{what} must be a list, not {values!r}")
    return list(dict.fromkeys(map(_source, listed(values, what))))


def _source(value: Any) -> Tensor:
    """A variable, for which its node may stand, or another node."""
    value = settled(value) if isinstance(value, Tensor) else value
    if isinstance(value, Operation):
        variable = variable_of(value)
        return value if variable is None else variable
    if not isinstance(value, Variable):
        raise errors.TypeError(f"only variables and a graph's tensors have averages, not {value!r}")
    return value


def _averageable(source: Tensor) -> Tensor:
    if not value_dtype(source).is_floating:
        raise errors.TypeError(f"only floats can be averaged, not {source!r}")
    if isinstance(source, Variable):
        return source
    if runs_in_order():
        raise errors.TypeError(
            f"eagerly and in a function only variables have averages: {source!r}"
        )
    if not source.shape.known:
        raise errors.ValueError(f"an average needs the full shape of {source!r}")
    return source
