"""What all optimizers share: gradients, slots, and counting steps."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from uuid import uuid4

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import HALF, Types, is_number
from tensorstream_jax._core.literals import to_array
from tensorstream_jax._core.support import WeakKeys, logger
from tensorstream_jax._eager.tape import GradientTape
from tensorstream_jax._graph.build import apply, composite, operands
from tensorstream_jax._graph.graph import GraphKeys, runs_in_order, scopes_of
from tensorstream_jax._graph.handle import TensorHandle
from tensorstream_jax._graph.nodes import ancestry
from tensorstream_jax._graph.slots import Slot, set_slot
from tensorstream_jax._graph.tensor import Tensor, settled
from tensorstream_jax._graph.variable import Variable, as_variable, node_of
from tensorstream_jax._ops.array.casting import as_type
from tensorstream_jax._ops.array.filling import fill
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.control.differentiation import gradients
from tensorstream_jax._ops.control.plumbing import group, stop_gradient


class Optimizer:
    """The base of the optimizers.

    Hyperparameters may be numbers, tensors, or callables that give either. `use_locking` is
    accepted and ignored, since every run is atomic.

    Attributes:
        name: Names the optimizer's nodes and slots.
        learning_rate: As given.
    """

    # The update op: it takes the variable, its slots, the settings and the gradient.
    _op: str | None = None

    def __init__(self, learning_rate: Any, name: str, *settings: Any) -> None:
        self.name, self.learning_rate = name, learning_rate
        self._other_settings = settings
        self._identity = uuid4().hex
        self._slot_starts: dict[str, float] = {}  # Each slot's initial value.
        self._slots: WeakKeys[Variable, dict[str, Variable]] = WeakKeys()

    def minimize(
        self,
        loss: Tensor | Callable[[], Tensor],
        var_list: Iterable[Variable] | None = None,
        grad_loss: Any = None,
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Tensor:
        """An op for one step downhill: `compute_gradients`, then `apply_gradients`."""
        pairs = self.compute_gradients(loss, var_list, grad_loss)
        return self.apply_gradients(pairs, global_step, name)

    def compute_gradients(
        self,
        loss: Tensor | Callable[[], Tensor],
        var_list: Iterable[Variable] | None = None,
        grad_loss: Any = None,
    ) -> list[tuple[Tensor, Variable]]:
        """`[(gradient, variable)]`, by default for the trainable variables of the loss's graph.

        A tensor `grad_loss` weights the loss. A list is taken as the gradients themselves.
        `loss` may be a function without arguments, and under eager execution must be; by default
        the variables are then the trainable ones that it uses.
        """
        if isinstance(loss, TensorHandle):
            raise errors.TypeError("to differentiate a loss eagerly, pass a function that gives it")
        if isinstance(var_list, Tensor):
            raise errors.TypeError(f"var_list must be a list of variables, not {var_list!r}")
        given = None if var_list is None else list(map(as_variable, listed(var_list, "var_list")))
        # In a graph, a tape would take the nodes that were built before it for constants.
        taped = callable(loss) and runs_in_order()
        with GradientTape() as tape:
            tape.watch(given or [])
            target = _weighted(loss() if callable(loss) else loss, grad_loss)
        if given is None:
            found = tape.watched_variables() if taped else _trainable(target, callable(loss))
            given = [variable for variable in found if is_number(variable.dtype)]
        variables = list(dict.fromkeys(given))
        if not variables:
            raise errors.ValueError("there are no variables to optimize")
        if isinstance(grad_loss, list | tuple):
            if len(grad_loss) != len(variables):
                raise errors.ValueError(
                    f"got {len(grad_loss)} gradients for {len(variables)} variables"
                )
            return list(zip(grad_loss, variables))
        if not taped and ancestry([target.op]).isdisjoint(v.op for v in variables):
            logger.warning("The loss %r depends on none of the variables to optimize.", target.name)
        differentiate = tape.gradient if taped else gradients
        return list(zip(differentiate(target, variables), variables))

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Tensor:
        """An op that updates each variable by its gradient, skipping those that are `None`.

        With `global_step`, the op then adds 1 to it and yields the new step.
        """
        given = listed(grads_and_vars, "grads_and_vars")
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in given):
            raise errors.TypeError("grads_and_vars must hold pairs of gradient and variable")
        pairs = [(g, as_variable(variable)) for g, variable in given if g is not None]
        if not pairs:
            raise errors.ValueError("there are no gradients to apply")
        variables = [variable for _, variable in pairs]
        self._make_state(variables)
        with composite(self.name, *variables):
            updates = self._updates([(operands(v, g)[1], v) for g, v in pairs])
        if global_step is None:
            return group(updates, name=name or f"{self.name}/flow_group")
        with composite(self.name, *variables):
            done = group(updates)
        with variables[0].graph.control_dependencies([done]):
            return as_variable(global_step).assign_add(1, name=name or self.name)

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        """The variable in which this optimizer keeps `name` for `var`, if there is one."""
        return self._slots.get(as_variable(var), {}).get(name)

    def get_slot_names(self) -> list[str]:
        """The sorted names of the slots made so far."""
        return sorted({name for slots in self._slots.values() for name in slots})

    def _make_state(self, variables: Sequence[Variable]) -> None:
        for variable in variables:
            if variable not in self._slots:
                starts = self._slot_starts.items()
                self._slots[variable] = {
                    name: self._slot(variable, start) for name, start in starts
                }
                for role, slot in self._slots[variable].items():
                    set_slot(slot, Slot(self._identity, str(self.name), role, variable.name))

    def _slot(self, variable: Variable, start: float) -> Variable:
        def initial() -> Tensor:
            # In half precision, squares of gradients round to 0 and running means stop moving.
            dtype = Types.float32 if variable.dtype in HALF else variable.dtype
            return fill(shape(variable), to_array(start, dtype))

        return self._new_slot(variable, initial)

    def _new_slot(self, variable: Variable, initial: Callable[[], Tensor]) -> Variable:
        name = f"{node_of(variable).name}/{self.name}"
        return state_variable(variable, name, initial, node_scope=name)

    def _new_shared(self, beside: Variable, name: str, initial: Callable[[], Tensor]) -> Variable:
        """A variable that serves all those that are optimized."""
        return state_variable(beside, name, initial)

    def _updates(self, pairs: Sequence[tuple[Tensor, Variable]]) -> list[Tensor]:
        given = (self.learning_rate, *self._other_settings)
        values = [value() if callable(value) else value for value in given]
        dtypes = dict.fromkeys(working_dtype(variable) for _, variable in pairs)
        settings = {dtype: [as_type(value, dtype) for value in values] for dtype in dtypes}
        updates = []
        for gradient, variable in pairs:
            with variable.graph.device(variable.device):
                updates.append(self._update(variable, settings[working_dtype(variable)], gradient))
        return updates

    def _update(self, variable: Variable, settings: Sequence[Tensor], gradient: Tensor) -> Tensor:
        if self._op is None:
            cause = "Optimizer has no rule of its own; subclasses override apply_gradients"
            raise errors.NotImplementedError(cause)
        inputs = variable, *self._slots[variable].values(), *settings, gradient
        return apply(self._op_for(self._op, gradient), *inputs)

    def _op_for(self, op: str, gradient: Tensor) -> str:
        return op


def state_variable(beside: Tensor, name: str, initial: Any, node_scope: str = "") -> Variable:
    """An untrainable variable whose name, a checkpoint key, does not depend on the open scopes."""
    graph = beside.graph
    with scopes_of(graph).changed(
        name=node_scope, variables=None, device=beside.device, internal=True
    ):
        options = {"name": name, "initializer": initial, "trainable": False, "graph": graph}
        return Variable(None, None, None, options)


def _weighted(loss: Any, grad_loss: Any) -> Tensor:
    if not isinstance(loss, Tensor):
        raise errors.TypeError(f"the loss must be a tensor, not {loss!r}")
    if grad_loss is None or isinstance(grad_loss, list | tuple):
        return settled(loss)
    return loss * stop_gradient(operands(loss, grad_loss, promoting=True)[1])


def _trainable(loss: Tensor, only_used: bool) -> list[Variable]:
    variables: list[Variable] = loss.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
    used = ancestry([loss.op]) if only_used else None
    return [variable for variable in variables if used is None or node_of(variable) in used]


def working_dtype(variable: Tensor) -> Types:
    return Types.float64 if variable.dtype == Types.float64 else Types.float32
