"""Optimizers with L1 and L2 penalties of their own, which set small weights to exactly 0."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import real
from tensorstream_jax._train.optimizer import Optimizer


def _require_not_negative(**settings: Any) -> None:
    for name, value in settings.items():
        if not (isinstance(value, Tensor) or callable(value)) and real(value, name) < 0:
            raise errors.ValueError(f"{name} must be 0 or more, not {value}")


def _start(value: Any, what: str) -> float:
    if real(value, what) <= 0:
        raise errors.ValueError(f"{what} must be positive, not {value}")
    return real(value, what)


class ProximalGradientDescentOptimizer(Optimizer):
    """A step of gradient descent, after which `var` shrinks.

    It moves towards 0 by `learning_rate * l1`, and is divided by `1 + learning_rate * l2`.
    """

    _op = "apply_proximal_gradient_descent"

    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        l1, l2 = l1_regularization_strength, l2_regularization_strength
        _require_not_negative(l1_regularization_strength=l1, l2_regularization_strength=l2)
        super().__init__(learning_rate, name, l1, l2)


class ProximalAdagradOptimizer(Optimizer):
    """`ProximalGradientDescentOptimizer` at Adagrad's rates. The slot `accumulator` sums `g²`."""

    _op = "apply_proximal_adagrad"

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        l1, l2 = l1_regularization_strength, l2_regularization_strength
        _require_not_negative(l1_regularization_strength=l1, l2_regularization_strength=l2)
        super().__init__(learning_rate, name, l1, l2)
        start = _start(initial_accumulator_value, "initial_accumulator_value")
        self._slot_starts = {"accumulator": start}


class AdagradDAOptimizer(Optimizer):
    """Adagrad with dual averaging: `var` is made anew from the sums of all `g` and `g²` so far.

    Those are the slots `gradient_accumulator` and `gradient_squared_accumulator`. The penalties
    grow with `global_step`.
    """

    _op = "apply_adagrad_da"

    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        l1, l2 = l1_regularization_strength, l2_regularization_strength
        _require_not_negative(l1_regularization_strength=l1, l2_regularization_strength=l2)
        super().__init__(learning_rate, name, l1, l2, lambda: global_step + 1)
        what = "initial_gradient_squared_accumulator_value"
        start = _start(initial_gradient_squared_accumulator_value, what)
        self._slot_starts = {"gradient_accumulator": 0, "gradient_squared_accumulator": start}


class FtrlOptimizer(Optimizer):
    """Follow the regularized leader (McMahan et al., 2013), with the slots `accum` and `linear`.

    Each weight's rate is `learning_rate / (beta + accum ** -learning_rate_power)`, where `accum`
    sums `g²`. `l2_shrinkage_regularization_strength` adds a penalty to the gradient itself.
    """

    _op = "apply_ftrl"

    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: Any = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        l2_shrinkage_regularization_strength: Any = 0.0,
        beta: Any = 0.0,
    ) -> None:
        penalties = {
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
            "l2_shrinkage_regularization_strength": l2_shrinkage_regularization_strength,
        }
        _require_not_negative(initial_accumulator_value=initial_accumulator_value, **penalties)
        if real(learning_rate_power, "learning_rate_power") > 0:
            cause = f"learning_rate_power must be 0 or less, not {learning_rate_power}"
            raise errors.ValueError(cause)
        super().__init__(learning_rate, name, learning_rate_power, *penalties.values(), beta)
        self._slot_starts = {"accum": initial_accumulator_value, "linear": 0}
