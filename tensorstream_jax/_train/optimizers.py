"""The gem's six optimizers. In the formulas, `g` is the gradient."""

import functools
from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.slots import Slot, set_slot
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable, variables_of
from tensorstream_jax._ops.array.casting import as_type
from tensorstream_jax._ops.common.options import real
from tensorstream_jax._ops.state import updates  # noqa: F401  (Registers the update ops.)
from tensorstream_jax._train.optimizer import Optimizer


class GradientDescentOptimizer(Optimizer):
    """`var -= learning_rate * g`."""

    _op = "apply_gradient_descent"

    def __init__(
        self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(learning_rate, name)


class MomentumOptimizer(Optimizer):
    """`v = momentum * v + g`, then `var -= learning_rate * v`. The slot `momentum` is `v`.

    With `use_nesterov`, the step is along `g + momentum * v` instead.
    """

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_nesterov: bool = False,
        use_locking: bool = False,
        name: str = "momentum",
    ) -> None:
        super().__init__(learning_rate, name, momentum)
        self._slot_starts, self._use_nesterov = {"momentum": 0}, bool(use_nesterov)

    def _update(self, variable: Variable, settings: Sequence[Tensor], gradient: Tensor) -> Tensor:
        (rate, momentum), velocity = settings, self._slots[variable]["momentum"]
        inputs = variable, velocity, rate, gradient, momentum
        return apply(
            self._op_for("apply_momentum", gradient), *inputs, use_nesterov=self._use_nesterov
        )


class AdamOptimizer(Optimizer):
    """Steps by running means of `g` and `g²`, the slots `m` and `v`, corrected for bias.

    `var -= learning_rate * sqrt(1 - beta2^t) / (1 - beta1^t) * m / (sqrt(v) + epsilon)`
    """

    _op = "apply_adam"

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(learning_rate, name, beta1, beta2, epsilon)
        self._slot_starts = {"m": 0, "v": 0}
        self._powers: dict[Graph, list[Variable]] = {}

    def _beta(self, number: int) -> Tensor:
        beta = self._other_settings[number]
        return as_type(beta() if callable(beta) else beta, Types.float32)

    def _make_state(self, variables: Sequence[Variable]) -> None:
        first = variables[0]
        powers = self._powers.get(first.graph)
        if powers is None or variables_of(first.graph).get(powers[0].name) is not powers[0]:
            self._powers[first.graph] = [
                self._new_shared(first, f"beta{k + 1}_power", functools.partial(self._beta, k))
                for k in (0, 1)
            ]
            for k, power in enumerate(self._powers[first.graph], 1):
                set_slot(power, Slot(self._identity, str(self.name), f"beta{k}_power", None))
        super()._make_state(variables)

    def _update(self, variable: Variable, settings: Sequence[Tensor], gradient: Tensor) -> Tensor:
        return super()._update(variable, [*self._powers[variable.graph], *settings], gradient)

    def _updates(self, pairs: Sequence[tuple[Tensor, Variable]]) -> list[Tensor]:
        steps, powers = super()._updates(pairs), self._powers[pairs[0][1].graph]
        return [*steps, *(power.assign(power * self._beta(k)) for k, power in enumerate(powers))]


class AdadeltaOptimizer(Optimizer):
    """Scales `g` by the ratio of running root mean squares of past steps and past gradients.

    The slots `accum` and `accum_update` are the mean squares, which decay by `rho`.
    """

    _op = "apply_adadelta"

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(learning_rate, name, rho, epsilon)
        self._slot_starts = {"accum": 0, "accum_update": 0}


class AdagradOptimizer(Optimizer):
    """`accumulator += g²`, then `var -= learning_rate * g / sqrt(accumulator)`."""

    _op = "apply_adagrad"

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        if real(initial_accumulator_value, "initial_accumulator_value") <= 0:
            raise errors.ValueError(
                f"initial_accumulator_value must be positive, not {initial_accumulator_value}"
            )
        super().__init__(learning_rate, name)
        self._slot_starts = {"accumulator": initial_accumulator_value}


class RMSPropOptimizer(Optimizer):
    """`v = momentum * v + learning_rate * g / sqrt(rms + epsilon)`, then `var -= v`.

    The slot `rms` is a running mean of `g²`, and `momentum` is `v`. With `centered`, the square
    of the slot `mg`, a running mean of `g`, is subtracted from `rms`.
    """

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        centered: bool = False,
        use_locking: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(learning_rate, name, decay, momentum, epsilon)
        self._op: str = "apply_centered_rms_prop" if centered else "apply_rms_prop"
        self._slot_starts = {"rms": 1, **({"mg": 0} if centered else {}), "momentum": 0}

    def _update(self, variable: Variable, settings: Sequence[Tensor], gradient: Tensor) -> Tensor:
        # The op takes `mg` before `rms`, though it is made, and so numbered, after.
        slots = self._slots[variable]
        ordered = [slots[name] for name in ("mg", "rms", "momentum") if name in slots]
        return apply(self._op_for(self._op, gradient), variable, *ordered, *settings, gradient)
