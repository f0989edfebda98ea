"""The switches between graphs and eager execution, tapes, and compiled functions."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from tensorstream_jax._eager import decorator, tape
from tensorstream_jax._graph import defaults
from tensorstream_jax._graph.defaults import disable_eager_execution, executing_eagerly
from tensorstream_jax._graph.graph import runs_in_order
from tensorstream_jax._v1.core.calls import unsupported
from tensorstream_jax._v1.core.conversion import callback, unwrap, wrap

__all__ = [
    "GradientTape", "disable_control_flow_v2", "disable_eager_execution",
    "disable_resource_variables", "disable_v2_behavior", "enable_eager_execution",
    "enable_resource_variables", "executing_eagerly", "function",
]  # fmt: skip


def enable_eager_execution(
    config: Any = None, device_policy: Any = None, execution_mode: Any = None
) -> None:
    defaults.enable_eager_execution()


def disable_v2_behavior() -> None:
    """Go back to graphs. All else is TensorFlow 1's from the start."""
    disable_eager_execution()


def disable_resource_variables() -> None:
    """Has no effect: there is one kind of variable, and one of control flow."""


enable_resource_variables = disable_control_flow_v2 = disable_resource_variables


class GradientTape(tape.GradientTape):
    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        super().__init__(persistent)

    def watch(self, tensor: Any) -> None:
        super().watch(unwrap(tensor))

    def watched_variables(self) -> Any:
        return tuple(wrap(super().watched_variables()))

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: str = "none",
    ) -> Any:
        unsupported("GradientTape.gradient", output_gradients=output_gradients)
        found = super().gradient(unwrap(target), unwrap(sources))
        if unconnected_gradients == "none":
            found = jax.tree.map(lambda g: None if id(g) in tape.UNREACHED else g, found)
        return wrap(found)


def function(func: Callable[..., Any] | None = None, *hints: Any, **options: Any) -> Any:
    """Compiles `func` under eager execution. Python's own `if` and `for` are not converted.

    TensorFlow's other parameters only say when to trace and how to compile.
    """
    if func is None:
        return function
    compiled = decorator.function(callback(func))

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not runs_in_order():
            return func(*args, **kwargs)
        return wrap(compiled(*unwrap(args), **unwrap(kwargs)))

    return call
