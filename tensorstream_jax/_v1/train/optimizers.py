"""The engine's optimizers with TensorFlow's parameters, names and `None` gradients."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.registry import OPS
from tensorstream_jax._graph.defaults import executing_eagerly
from tensorstream_jax._graph.nodes import Operation, gradient_paths
from tensorstream_jax._graph.tensor import Tensor, node_def
from tensorstream_jax._graph.variable import Variable, as_variable
from tensorstream_jax._ops.control.plumbing import group
from tensorstream_jax._train import optimizer, optimizers, regularizing
from tensorstream_jax._v1.core.calls import op, unsupported
from tensorstream_jax._v1.core.conversion import callback, wrap
from tensorstream_jax._v1.core.graphs import GraphKeys, get_collection
from tensorstream_jax._v1.core.nest import flatten
from tensorstream_jax._v1.ops.gradients import gradients
from tensorstream_jax._v1.train.slots import slot_variable, state_variable

__all__ = [
    "AdadeltaOptimizer", "AdagradDAOptimizer", "AdagradOptimizer", "AdamOptimizer", "FtrlOptimizer",
    "GradientDescentOptimizer", "MomentumOptimizer", "Optimizer", "ProximalAdagradOptimizer",
    "ProximalGradientDescentOptimizer", "RMSPropOptimizer",
]  # fmt: skip

# What clipping by norm makes of a gradient, which leaves its rows of zeros as they are.
_SCALINGS = ("cast", "div", "identity", "mul")


class Optimizer(optimizer.Optimizer):
    """The base of the optimizers. A subclass overrides `apply_gradients`."""

    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __init__(self, use_locking: bool, name: str) -> None:
        super().__init__(None, name)

    def get_name(self) -> str:
        return self.name

    def minimize(  # type: ignore[override]
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Any:
        pairs = self.compute_gradients(loss, var_list=var_list, grad_loss=grad_loss)
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(  # type: ignore[override]
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> Any:
        variables = None if var_list is None else _listed(var_list)
        if callable(loss) or executing_eagerly():
            return wrap(super().compute_gradients(callback(loss), variables, grad_loss))
        if not (isinstance(loss, Tensor) and loss.dtype and loss.dtype.is_floating):
            raise errors.ValueError(f"the loss must be a tensor of floats, not {loss!r}")
        if variables is None:
            variables = wrap(loss.graph).get_collection(GraphKeys.TRAINABLE_VARIABLES)
        if not variables:
            raise errors.ValueError("there are no variables to optimize")
        variables = [wrap(as_variable(variable)) for variable in variables]
        return list(zip(gradients(loss, variables, [grad_loss]), variables))

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None
    ) -> Any:
        if hasattr(self, "_apply_dense"):
            raise errors.NotImplementedError(
                f"_apply_dense of {type(self).__name__} is not supported; override apply_gradients"
            )
        given = [(gradient, as_variable(variable)) for gradient, variable in grads_and_vars]
        pairs = [pair for pair in given if pair[0] is not None]
        if not pairs:
            raise errors.ValueError(
                f"no gradient reaches any of the variables {[v.name for _, v in given]}; "
                "look for an op without a gradient between them and the loss"
            )
        self._make_state([variable for _, variable in pairs])
        step = self._step(pairs, global_step, name or self.name)
        if step is not None:
            step.graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    @op("update")
    def _step(self, pairs: list[tuple[Any, Variable]], global_step: Any, name: str) -> Tensor:
        updates = [super().apply_gradients(pairs, global_step, "update")]
        for _, variable in pairs:
            if (constraint := wrap(variable).constraint) is not None:
                with variable.graph.control_dependencies(updates[:1]):
                    updates.append(variable.assign(constraint(wrap(variable).read_value())))
        return group(updates)

    def get_slot(self, var: Any, name: str) -> Any:
        return wrap(super().get_slot(var, name))

    def variables(self) -> list[Any]:
        made = get_collection(GraphKeys.GLOBAL_VARIABLES)
        own = [v for v in made if (slot := node_def(v).slot) and slot.optimizer == self._identity]
        return sorted(own, key=lambda variable: variable.name)

    def _new_slot(self, variable: Variable, initial: Callable[[], Tensor]) -> Variable:
        return slot_variable(variable, f"{wrap(variable).op.name}/{self.name}", initial)

    def _new_shared(self, beside: Variable, name: str, initial: Callable[[], Tensor]) -> Variable:
        return state_variable(beside, name, initial)

    def _op_for(self, op: str, gradient: Tensor) -> str:
        return f"sparse_{op}" if f"sparse_{op}" in OPS and _is_of_lookups(gradient) else op


def _listed(variables: Any) -> list[Any]:
    """One variable, or those in any nesting of iterables."""
    if isinstance(variables, Tensor | str) or not isinstance(variables, Iterable):
        return [variables]
    members = flatten(variables) if isinstance(variables, Mapping) else variables
    return [variable for member in members for variable in _listed(member)]


def _is_of_lookups(gradient: Tensor) -> bool:
    """Whether this is the gradient in a table of which the loss only looks up rows."""
    node = gradient
    while isinstance(node, Operation) and node.operation in _SCALINGS:
        node = node.inputs[0]
    if not (isinstance(node, Operation) and node.operation == "output"):
        return False
    if (derivative := node.inputs[0]).operation != "gradients":
        return False
    count = derivative.options["targets"]
    table = derivative.inputs[count + node.options["index"]]
    users = [
        node_def(n) for n in gradient_paths(derivative.inputs[:count]) if table in set(n.inputs)
    ]
    return bool(users) and all(u.op.gathers_rows and u.op.gathers_rows(**u.attrs) for u in users)


class GradientDescentOptimizer(Optimizer, optimizers.GradientDescentOptimizer):
    __init__ = optimizers.GradientDescentOptimizer.__init__


class AdamOptimizer(Optimizer, optimizers.AdamOptimizer):
    __init__ = optimizers.AdamOptimizer.__init__


class AdadeltaOptimizer(Optimizer, optimizers.AdadeltaOptimizer):
    __init__ = optimizers.AdadeltaOptimizer.__init__


class AdagradOptimizer(Optimizer, optimizers.AdagradOptimizer):
    __init__ = optimizers.AdagradOptimizer.__init__


class AdagradDAOptimizer(Optimizer, regularizing.AdagradDAOptimizer):
    __init__ = regularizing.AdagradDAOptimizer.__init__


class ProximalAdagradOptimizer(Optimizer, regularizing.ProximalAdagradOptimizer):
    __init__ = regularizing.ProximalAdagradOptimizer.__init__


class ProximalGradientDescentOptimizer(Optimizer, regularizing.ProximalGradientDescentOptimizer):
    __init__ = regularizing.ProximalGradientDescentOptimizer.__init__


class MomentumOptimizer(Optimizer, optimizers.MomentumOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        optimizers.MomentumOptimizer.__init__(
            self, learning_rate, momentum, use_nesterov, name=name
        )


class RMSPropOptimizer(Optimizer, optimizers.RMSPropOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        settings = learning_rate, decay, momentum, epsilon, centered
        optimizers.RMSPropOptimizer.__init__(self, *settings, name=name)


class FtrlOptimizer(Optimizer, regularizing.FtrlOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: Any = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: Any = 0.0,
        beta: Any = None,
    ) -> None:
        unsupported("FtrlOptimizer", accum_name=accum_name, linear_name=linear_name)
        regularizing.FtrlOptimizer.__init__(
            self,
            learning_rate,
            learning_rate_power,
            initial_accumulator_value,
            l1_regularization_strength,
            l2_regularization_strength,
            name=name,
            l2_shrinkage_regularization_strength=l2_shrinkage_regularization_strength,
            beta=0.0 if beta is None else beta,
        )
