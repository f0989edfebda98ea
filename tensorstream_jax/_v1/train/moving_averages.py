"""The engine's moving averages under TensorFlow's names."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._train import moving_averages
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.conversion import wrap
from tensorstream_jax._v1.train.slots import slot_variable

__all__ = ["ExponentialMovingAverage"]


class ExponentialMovingAverage(moving_averages.ExponentialMovingAverage):
    def apply(self, var_list: Any = None) -> Any:
        return self._named_apply(None if var_list is None else list(var_list), self.name)

    @op("ExponentialMovingAverage")
    def _named_apply(self, var_list: Any, name: str) -> Tensor:
        return super().apply(var_list)

    def average(self, var: Any) -> Any:
        return wrap(super().average(var))

    def average_name(self, var: Any) -> str:
        if (average := self.average(var)) is not None:
            return str(average.op.name)
        return f"{wrap(var).op.name}/{self.name}"

    def variables_to_restore(self, moving_avg_variables: Any = None) -> Any:
        return wrap(super().variables_to_restore(moving_avg_variables))

    def _new_state(self, source: Tensor, name: str, initial: Callable[[], Tensor]) -> Variable:
        return slot_variable(source, name, initial)
