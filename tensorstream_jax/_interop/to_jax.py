"""A part of a graph as a pure JAX function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.lowering import any_check_failed, as_array
from tensorstream_jax._compiler.options import Options
from tensorstream_jax._compiler.plan import Plan, Step, make_plan
from tensorstream_jax._compiler.tracing.stage import standard_promotion
from tensorstream_jax._compiler.walk.state import Given, Walk
from tensorstream_jax._compiler.walk.values import Cut, Event, StepError
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types, is_number
from tensorstream_jax._core.literals import to_array, to_result
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.rows import dense
from tensorstream_jax._core.support import x64_restored
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import as_variable
from tensorstream_jax._runtime.planning import feeds as feeding
from tensorstream_jax._runtime.planning import fetches as fetching

_NARROW = {Types.float64: Types.float32, Types.int64: Types.int32, Types.uint64: Types.uint32}


def to_jax(fetches: Any, feeds: Any) -> tuple[Callable[..., Any], dict[str, jax.Array]]:
    """A pure function that computes `fetches`, and the variables that it needs, by name.

    The function is `fn(variables, *inputs, key=None)`, and works under `jax.jit`, `grad`, `vmap`
    and `jax.export`. Random ops draw from `key`. A failed check raises as in a session; under a
    transformation, where it cannot, it turns the floating-point results to NaN. As elsewhere in
    JAX, 64-bit tensors are computed in 32 bits unless `jax_enable_x64` is on.

    Args:
        fetches: Tensors or their names, in nested lists, tuples and dicts. None may assign.
        feeds: The placeholders, or their names, that the inputs stand for.
    """
    function = _Function(fetches, [feeds] if isinstance(feeds, Tensor | str) else list(feeds))

    def fn(variables: Mapping[str, Any], *inputs: Any, key: Any = None) -> Any:
        return function.call(variables, inputs, key)

    return fn, function.current_variables()


class _Function:
    def __init__(self, fetches: Any, feeds: Sequence[Any]) -> None:
        tensors = fetching.leaves(fetches)
        if not tensors:
            raise errors.ValueError("to_jax needs at least one tensor to fetch")
        graph = tensors[0].graph
        self._fetches = fetches
        self._placeholders = [feeding.resolve_placeholder(graph, feed) for feed in feeds]
        if len(set(self._placeholders)) < len(feeds):
            raise errors.ValueError("a placeholder is among the feeds twice")
        roots = [graph._own(tensor) for tensor in tensors]
        self._plan, self._nodes = make_plan(roots, {}, self._placeholders)
        for index in self._plan.of_kind(Kind.STATEFUL):
            cause = "to_jax makes a pure function, so its fetches cannot assign"
            raise self._nodes[index]._blame(errors.ValueError(cause))
        for node in (*roots, *(self._nodes[i] for i in self._plan.of_kind(Kind.VARIABLE))):
            if not (is_number(node.dtype) or node.dtype == "boolean"):
                raise node._blame(
                    errors.ValueError("a JAX function deals only in arrays of numbers")
                )
        self._variables = {
            i: as_variable(self._nodes[i]) for i in self._plan.of_kind(Kind.VARIABLE)
        }

    def current_variables(self) -> dict[str, jax.Array]:
        values = {}
        for variable in self._variables.values():
            if (value := variable.read_value()) is None:
                cause = "the variable is not initialised; run its initializer or restore it"
                raise variable.op._blame(errors.FailedPreconditionError(cause))
            values[variable.name] = jnp.asarray(value)
        return values

    def call(self, variables: Mapping[str, Any], inputs: Sequence[Any], key: Any) -> Any:
        if not isinstance(variables, Mapping) or len(inputs) != len(self._placeholders):
            names = ", ".join(["variables", *(node.name for node in self._placeholders)])
            raise errors.TypeError(f"the function takes ({names}), the first of them a dict")
        if missing := [v.name for v in self._variables.values() if v.name not in variables]:
            raise errors.KeyError(f"the variables lack {', '.join(map(repr, missing))}")
        wide = jax.enable_x64.value
        plan = self._plan if wide else self._narrow_plan
        dtypes = [_numpy_dtype(plan.steps[index]) for index in plan.fetches]
        with x64_restored(), jax.enable_x64(wide or plan.needs_x64), standard_promotion():
            results, checks = self._evaluate(plan, variables, inputs, key)
            results = self._checked(list(map(as_array, results, dtypes)), checks)
        return fetching.restructure(self._fetches, iter(results))

    @functools.cached_property
    def _narrow_plan(self) -> Plan:
        """The plan in 32 bits. JAX cannot transform 64-bit code while its 64-bit mode is off."""

        def narrow(item: Any) -> Any:
            return _NARROW.get(item, item) if isinstance(item, Types) else item

        steps = [
            step._replace(
                dtype=narrow(step.dtype), attrs=tuple((k, narrow(v)) for k, v in step.attrs)
            )
            for step in self._plan.steps
        ]
        return Plan(steps, self._plan.fetches)

    def _evaluate(
        self, plan: Plan, variables: Mapping[str, Any], inputs: Sequence[Any], key: Any
    ) -> tuple[list[Value], list[Event]]:
        nodes = self._nodes
        fed: dict[Any, Any] = dict(zip(self._placeholders, inputs))
        given = {i: fed[nodes[i]] for i in plan.of_kind(Kind.PLACEHOLDER) if nodes[i] in fed}
        given |= {i: nodes[i]._spec.value for i in plan.of_kind(Kind.CONSTANT)}
        given |= {i: variables[variable.name] for i, variable in self._variables.items()}
        sources = {i: _converted(nodes[i], plan.steps[i], value) for i, value in given.items()}
        stored = {i: sources.pop(i) for i in self._variables}

        def key_of(index: int) -> Value:
            if key is None:
                raise _KeyNeeded(index)
            own = jax.random.fold_in(key, nodes[index]._random_position)
            return jax.random.bits(own, (2,), np.uint32)

        walk = Walk(Given(plan, Options(embedded=True), sources, key_of), stored)
        try:
            return [dense(value) for value in walk.evaluate(plan.fetches)], walk.events
        except StepError as failure:
            index, error = failure.index, failure.error
        except _KeyNeeded as needed:
            index, error = needed.args[0], errors.ValueError("a random op needs the argument key")
        except Cut as cut:
            cause = "a JAX function cannot hand its values to the host, or take a shape from them"
            index, error = cut.index, errors.ValueError(cause)
        raise nodes[index]._blame(error)

    def _checked(self, results: list[Value], checks: Sequence[Event]) -> list[Value]:
        leaves = jax.tree.leaves([(check.happened, check.values) for check in checks])
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            # A product, unlike a selection, spoils the gradients too.
            spoiler = jnp.where(any_check_failed(checks), np.nan, 1)
            floating = [jnp.issubdtype(result.dtype, jnp.floating) for result in results]
            return [x * spoiler.astype(x.dtype) if f else x for x, f in zip(results, floating)]
        for check in checks:
            if check.happened:
                values = (to_result(np.asarray(value)) for value in check.values)
                raise self._nodes[check.step]._blame(check.action(*values))
        return results


class _KeyNeeded(BaseException):
    """Passes the handlers that would blame a step, or put off the error of a branch."""


def _numpy_dtype(step: Step) -> Any:
    return step.dtype and step.dtype.as_numpy_dtype


def _converted(node: Operation, step: Step, value: Any) -> Value:
    """What is not a JAX array stays on the host, where it may decide a shape."""
    try:
        if isinstance(value, jax.Array):
            array: Value = jnp.asarray(value, _numpy_dtype(step))
        else:
            array = to_array(value, step.dtype)
        shapes.merge(step.dims, array.shape)
    except errors.TensorStreamError as error:
        raise node._blame(type(error)(f"cannot take this value: {error}")) from None
    return array
