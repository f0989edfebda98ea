"""Adam with weight decay that does not pass through the gradient."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.common.options import listed, real
from tensorstream_jax._train.optimizer import working_dtype
from tensorstream_jax._train.optimizers import AdamOptimizer
from tensorstream_jax._train.unused import unused_variables


class AdamWOptimizer(AdamOptimizer):
    """Adam's step, and with it `var -= learning_rate * weight_decay * var`.

    The first two arguments, their defaults and the decay are Keras's. All rows of an embedding
    table decay, looked up or not. A variable that the loss does not use does not.

    Args:
        exclude_from_weight_decay: Regular expressions. A variable does not decay if one of them
            is found in its name.
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        weight_decay: Any = 0.004,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
        *,
        exclude_from_weight_decay: Iterable[str] | None = None,
    ) -> None:
        is_computed = isinstance(weight_decay, Tensor) or callable(weight_decay)
        if not is_computed and not real(weight_decay, "weight_decay") >= 0:
            raise errors.ValueError(f"weight_decay must be 0 or more, not {weight_decay}")
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)
        self._weight_decay = weight_decay
        excluded = () if exclude_from_weight_decay is None else exclude_from_weight_decay
        self._excluded = list(map(_pattern, listed(excluded, "exclude_from_weight_decay")))

    def _updates(self, pairs: Sequence[tuple[Tensor, Variable]]) -> list[Tensor]:
        unused = unused_variables(pairs)
        decaying = {
            variable: gradient
            for gradient, variable in pairs
            if variable not in unused
            and value_dtype(variable).is_floating
            and not any(pattern.search(variable.name) for pattern in self._excluded)
        }
        rate, decay = (x() if callable(x) else x for x in (self.learning_rate, self._weight_decay))
        dtypes = dict.fromkeys(map(working_dtype, decaying))
        shares = {dtype: as_type(rate, dtype) * as_type(decay, dtype) for dtype in dtypes}
        amounts = [_share_of(v, shares[working_dtype(v)], g) for v, g in decaying.items()]
        # In this order, both the decay and Adam's step are from the values before the step.
        return [*amounts, *super()._updates(pairs), *map(_subtract, decaying, amounts)]


def _share_of(variable: Variable, share: Tensor, gradient: Tensor) -> Tensor:
    graph = variable.graph
    # The dependency makes this read what the variable holds, even if the run has written it.
    with graph.device(variable.device), graph.control_dependencies([gradient]):
        return cast(cast(variable, value_dtype(share)) * share, value_dtype(variable))


def _subtract(variable: Variable, amount: Tensor) -> Tensor:
    with variable.graph.device(variable.device):
        return variable.assign_sub(amount)


def _pattern(text: Any) -> re.Pattern[str]:
    if not isinstance(text, str):
        raise errors.TypeError(f"exclude_from_weight_decay holds patterns of names, not {text!r}")
    try:
        return re.compile(text)
    except re.error as error:
        raise errors.ValueError(f"{text!r} is not a regular expression: {error}") from None
