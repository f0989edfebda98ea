"""A part of a graph as a pure JAX function."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.lowering import any_check_failed, as_array
from tensorstream_jax._compiler.options import Options
from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._compiler.tracing.interpreter import interpret, standard_promotion
from tensorstream_jax._compiler.tracing.program import ProgramSpec
from tensorstream_jax._compiler.walk.values import Event, InstructionError
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types, is_number
from tensorstream_jax._core.literals import computed, to_result
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.support import x64_restored
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.nodes import Operation, blame
from tensorstream_jax._graph.tensor import Tensor, known_value, node_def
from tensorstream_jax._graph.variable import Variable, as_variable, cell_of
from tensorstream_jax._runtime.planning import feeds as feeding, fetches as fetching
from tensorstream_jax._runtime.planning.planner import make_plan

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
        self._placeholders = [feeding.fed_node(graph, feed) for feed in feeds]
        if len(set(self._placeholders)) < len(feeds):
            raise errors.ValueError("a placeholder is among the feeds twice")
        roots = [builder_of(graph).own(tensor) for tensor in tensors]
        self._plan, self._nodes = make_plan(roots, {}, self._placeholders)
        for index in self._plan.of_kind(Kind.STATEFUL):
            cause = "to_jax makes a pure function, so its fetches cannot assign"
            raise blame(self._nodes[index], errors.ValueError(cause))
        for node in (*roots, *(self._nodes[i] for i in self._plan.of_kind(Kind.VARIABLE))):
            if not (is_number(node.dtype) or node.dtype == "boolean"):
                raise blame(
                    node, errors.ValueError("a JAX function deals only in arrays of numbers")
                )
        self._variables = {
            i: as_variable(self._nodes[i]) for i in self._plan.of_kind(Kind.VARIABLE)
        }

    def current_variables(self) -> dict[str, jax.Array]:
        return {variable.name: _copy_of(variable) for variable in self._variables.values()}

    def call(self, variables: Mapping[str, Any], inputs: Sequence[Any], key: Any) -> Any:
        if not isinstance(variables, Mapping) or len(inputs) != len(self._placeholders):
            names = ", ".join(["variables", *(node.name for node in self._placeholders)])
            raise errors.TypeError(f"the function takes ({names}), the first of them a dict")
        if missing := [v.name for v in self._variables.values() if v.name not in variables]:
            raise errors.KeyError(f"the variables lack {', '.join(map(repr, missing))}")
        wide = jax.enable_x64.value
        plan = self._plan if wide else self._narrow_plan
        dtypes = [_numpy_dtype(plan[index]) for index in plan.fetches]
        with x64_restored(), jax.enable_x64(wide or plan.needs_x64), standard_promotion():
            results, checks = self._evaluate(plan, variables, inputs, key)
            results = self._checked(list(map(as_array, results, dtypes)), checks)
        return fetching.restructure(self._fetches, iter(results))

    @functools.cached_property
    def _narrow_plan(self) -> Plan:
        """The plan in 32 bits. JAX cannot transform 64-bit code while its 64-bit mode is off."""

        def narrow(item: Any) -> Any:
            return _NARROW.get(item, item) if isinstance(item, Types) else item

        instructions = [
            instruction._replace(
                dtype=narrow(instruction.dtype),
                attrs=tuple((k, narrow(v)) for k, v in instruction.attrs),
            )
            for instruction in self._plan.instructions
        ]
        return Plan(instructions, self._plan.fetches)

    def _evaluate(
        self, plan: Plan, variables: Mapping[str, Any], inputs: Sequence[Any], key: Any
    ) -> tuple[Sequence[Value], Sequence[Event]]:
        nodes = self._nodes
        fed: dict[Any, Any] = dict(zip(self._placeholders, inputs))
        given = {i: fed[nodes[i]] for i in plan.of_kind(Kind.PLACEHOLDER) if nodes[i] in fed}
        spec = ProgramSpec(plan, Options(embedded=True), list(given), {})
        given |= {i: known_value(nodes[i]) for i in spec.constants}
        given |= {i: variables[variable.name] for i, variable in self._variables.items()}
        keys = _Keys(key, [nodes[index] for index in plan.of_kind(Kind.RANDOM)])
        arguments = spec.gather_arguments(lambda i: _converted(nodes[i], plan[i], given[i]), keys)
        try:
            outcome = interpret(spec, arguments)
        except InstructionError as failure:
            node, error = nodes[failure.index], failure.error
        except _KeyNeeded as needed:
            node, error = needed.args[0], errors.ValueError("a random op needs the argument key")
        else:
            if outcome.request is None:
                return outcome.results, outcome.events
            cause = "a JAX function cannot hand its values to the host, or take a shape from them"
            node, error = nodes[outcome.request.asker], errors.ValueError(cause)
        raise blame(node, error)

    def _checked(self, results: list[Value], checks: Sequence[Event]) -> list[Value]:
        leaves = jax.tree.leaves([(check.happened, check.values) for check in checks])
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            # A product, unlike a selection, spoils the gradients too.
            spoiler = jnp.where(any_check_failed(checks), np.nan, 1)
            floating = [jnp.issubdtype(result.dtype, jnp.floating) for result in results]
            return [x * spoiler.astype(x.dtype) if f else x for x, f in zip(results, floating)]
        for check in checks:
            if computed(check.happened):
                values = map(to_result, check.values)
                raise blame(self._nodes[check.instruction], check.action(*values))
        return results


class _KeyNeeded(Exception):
    """Passes the handlers that would put off the error of a branch."""


@dataclass
class _Keys:
    """The keys of the random ops, made on demand: those of a branch not taken need none."""

    key: Any
    nodes: Sequence[Operation]

    def __getitem__(self, row: int) -> Value:
        if self.key is None:
            raise _KeyNeeded(self.nodes[row])
        own = jax.random.fold_in(self.key, node_def(self.nodes[row]).random_position or 0)
        return jax.random.bits(own, (2,), np.uint32)


def _copy_of(variable: Variable) -> jax.Array:
    """A sharded variable may not fit on one device. Others are left free to follow the inputs."""
    cell = cell_of(variable)
    with cell.store.lock:  # A run in another thread may donate the array.
        if cell.value is None:
            cause = "the variable is not initialised; run its initializer or restore it"
            raise blame(variable.op, errors.FailedPreconditionError(cause))
        if not isinstance(cell.value, jax.Array) or cell.value.is_fully_replicated:
            return jnp.asarray(cell.read())
        dtype = jax.dtypes.canonicalize_dtype(cell.value.dtype)
        with x64_restored(), jax.enable_x64(True):
            return jnp.array(cell.value, dtype)


def _numpy_dtype(instruction: Instruction) -> Any:
    return instruction.dtype and instruction.dtype.as_numpy_dtype


def _converted(node: Operation, instruction: Instruction, value: Any) -> Value:
    """What is not a JAX array stays on the host, where it may decide a shape."""
    try:
        if isinstance(value, jax.Array):
            array: Value = jnp.asarray(value, _numpy_dtype(instruction))
        else:
            array = feeding.fed_array(node, value, instruction.dtype)
        shapes.merge(instruction.dims, array.shape)
    except errors.TensorStreamError as error:
        raise blame(node, type(error)(f"cannot take this value: {error}")) from None
    return array
