"""The builder that computes each op at once, as a plan of that op alone."""

import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.walk.events import play
from tensorstream_jax._compiler.walk.values import InstructionError, Output, is_text
from tensorstream_jax._core.literals import HostArray, to_array, to_host
from tensorstream_jax._core.registry import OPS, SMALL, Kind, OpDef, Spec, Value
from tensorstream_jax._core.support import RecentlyUsed, as_package_error, reworded, x64_restored
from tensorstream_jax._eager import recording
from tensorstream_jax._eager.calls import (
    Call,
    Input,
    Read,
    Several,
    op_instruction,
    source_instruction,
)
from tensorstream_jax._eager.draws import Draws
from tensorstream_jax._eager.routines import ROUTINES_PER_CONTEXT, Routine, Routines, placement_on
from tensorstream_jax._formats.tensorflow.op_types import tensorflow_type
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.builders import Builder
from tensorstream_jax._graph.graph import Graph, builder_of, scopes_of
from tensorstream_jax._graph.handle import (
    ArraySignature,
    TensorHandle,
    array_of,
    array_signature,
    signature_of,
)
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor, needs_run, settled, spec_of
from tensorstream_jax._graph.variable import Variable, cell_of, variable_of
from tensorstream_jax._runtime.compilation.programs import fingerprint
from tensorstream_jax._runtime.devices import process
from tensorstream_jax._runtime.devices.lookup import resolve
from tensorstream_jax._runtime.execution.failures import RUN_ERRORS

_FAILURES = (*RUN_ERRORS, errors.TensorStreamError)
_NEEDS_A_GRAPH = {
    Kind.PLACEHOLDER: "eager execution has no placeholders; pass values, or use ts.function",
    Kind.GRADIENT: "eager ops leave no graph to differentiate; use ts.GradientTape",
}

FastPath = Callable[[Sequence[Any]], TensorHandle]


class Executor(Builder[Tensor]):
    """The builder of a `Context`.

    A pure op that has run before on inputs of the same signatures takes a fast path: one look-up,
    and one jitted call.

    Attributes:
        observers: Each is told of every op: its type, its result, and when it started.
    """

    in_order = True

    def __init__(self, context: Any) -> None:
        self.eager, self.context = self, context
        self.observers: list[Callable[[str, TensorHandle, float], None]] = []
        self.forget_code()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a graph that executes eagerly does so in the default context."""
        return hooks.functions["executor_of"], ()

    def forget_code(self) -> None:
        self._routines = Routines()
        self._plans: RecentlyUsed[Hashable, Plan] = RecentlyUsed(ROUTINES_PER_CONTEXT)
        self._fast_paths: dict[Hashable, FastPath] = {}

    def route(self, tensors: Iterator[Tensor]) -> Builder[Tensor]:
        return next((builder_of(tensor.graph) for tensor in tensors if needs_run(tensor)), self)

    def initial_value(self, variable: Tensor, make: Callable[[], Tensor]) -> TensorHandle:
        return self.handle(make())

    def emit(
        self, op: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str | None
    ) -> TensorHandle:
        if process.is_forked:
            raise process.fork_error()
        device = scopes_of(Graph.get_default_graph()).device
        key = (op, device, jax.default_device.value, *map(signature_of, inputs), *attrs.items())
        fast_path = self._fast_paths.get(key)
        if fast_path is not None and not (recording.active.records or self.observers):
            try:
                return fast_path(inputs)
            except _FAILURES:
                pass  # The long way meets the same failure, and explains it.
        if op.kind in _NEEDS_A_GRAPH:
            raise errors.FailedPreconditionError(_NEEDS_A_GRAPH[op.kind])
        if op is OPS["output"] and isinstance(inputs[0], Several):
            spec_of(inputs[0]).outputs.at(attrs["index"])  # type: ignore[union-attr]
            part: TensorHandle = inputs[0].parts[attrs["index"]]
            return part
        started = time.perf_counter()
        operands = [self._operand(tensor, i in op.static) for i, tensor in enumerate(inputs)]
        try:
            result, routine = self._compute(op, operands, attrs, device)
        except _FAILURES as error:
            failure = _explained(error, name or op.name, operands)
        else:
            if all(type(tensor) is TensorHandle for tensor in inputs):
                self._remember(key, op, attrs, routine, result)
            self.report(tensorflow_type(op.name) or op.name, result, started)
            return result
        raise failure  # Outside the handler, so that no internal traceback comes with it.

    def constant(
        self, value: HostArray, name: str | None = None, internal: bool = False
    ) -> TensorHandle:
        """Small values stay on the host, where they can decide shapes at no cost.

        Floats decide none, and those that come with a name, from `constant`, tend to be reused.
        """
        spelling = scopes_of(Graph.get_default_graph()).device
        device = None if internal or spelling == "default" else resolve(spelling)
        lasting = name is not None and value.dtype.kind == "f"
        if (device is not None or lasting or value.size > SMALL) and not is_text(value):
            return self.wrap(placement_on(device).place(value))
        return self.wrap(value)

    def handle(self, tensor: Tensor) -> TensorHandle:
        operand = self._operand(tensor)
        if isinstance(operand, Variable):
            return self.emit(OPS["identity"], [operand], {}, None)
        return operand

    def _operand(self, tensor: Tensor, static: bool = False) -> TensorHandle | Variable:
        tensor = settled(tensor)
        if isinstance(tensor, Operation) and (variable := variable_of(tensor)) is not None:
            tensor = variable
        if isinstance(tensor, TensorHandle):
            return tensor
        if isinstance(tensor, Variable):
            return self.handle(tensor) if static else tensor
        value = tensor.eval() if spec_of(tensor).value is None else spec_of(tensor).value
        return self.wrap(None if value is None else to_array(value, tensor.dtype))

    def wrap(self, value: Value) -> TensorHandle:
        if isinstance(value, tuple):
            return Several([self.wrap(item) for item in value], self)
        return TensorHandle(value, array_signature(value), self)

    def report(self, op_type: str, result: TensorHandle, started: float) -> None:
        for observer in self.observers:
            observer(op_type, result, started)

    def differentiate(self, call: Call) -> list[TensorHandle]:
        """Run a tape's derivative. Its effects and checks have had their turn."""
        try:
            _, outcome = self._routines.run(call, scopes_of(Graph.get_default_graph()).device)
        except _FAILURES as error:
            failure = _explained(error, "gradient", ())
        else:
            results = [self.wrap(value) for value in outcome.results]
            recording.note(call, results)
            return results
        raise failure

    def _compute(
        self,
        op: OpDef,
        operands: Sequence[TensorHandle | Variable],
        attrs: Mapping[str, Any],
        device: str,
    ) -> tuple[TensorHandle, Routine]:
        variables = [operand for operand in operands if isinstance(operand, Variable)]
        if op.kind is Kind.STATEFUL:
            device = variables[0].device
        with ExitStack() as locks:  # A run in another thread may donate the variables' arrays.
            for store in sorted({cell_of(variable).store for variable in variables}, key=id):
                locks.enter_context(store.lock)
            call = self._call(op, operands, attrs)
            on_host = op.folds and device == "default" and all(map(_is_on_host, operands))
            routine, outcome = self._routines.run(call, device, on_host)
            play(outcome.events)
            if outcome.stored:
                if routine.spec.options.tuned_for_cpu:  # Only there can a call fail later.
                    jax.block_until_ready(outcome.stored)
                cells = [cell_of(variables[position]) for position in outcome.stored]
                cells[0].store.write(cells, outcome.stored.values())
        result = self.wrap(outcome.results[0])
        recording.note(call, [result])
        return result, routine

    def _call(
        self, op: OpDef, operands: Sequence[TensorHandle | Variable], attrs: Mapping[str, Any]
    ) -> Call:
        inputs: dict[int, Input] = {}
        traits: list[Hashable] = []
        for position, operand in enumerate(operands):
            if isinstance(operand, Variable):
                writes = op.kind is Kind.STATEFUL
                inputs[position] = (
                    Read(operand, cell_of(operand).value) if writes else recording.read(operand)
                )
                traits.append(spec_of(operand)[:2])
            elif position in op.static:
                inputs[position] = value = to_host(array_of(operand))
                traits.append((signature_of(operand), fingerprint(value)))
            else:
                inputs[position] = operand
                traits.append(signature_of(operand))
        if op.kind is Kind.RANDOM:
            inputs[len(operands)] = Draws.current().next_key(attrs.get("seed"))
            attrs = {key: value for key, value in attrs.items() if key != "seed"}
        key = op, *traits, *attrs.items()
        plan = self._plans.get(key) or self._plans.put(key, _plan(op, operands, attrs))
        return Call(plan, inputs)

    def _remember(
        self,
        key: Hashable,
        op: OpDef,
        attrs: Mapping[str, Any],
        routine: Routine,
        result: TensorHandle,
    ) -> None:
        spec, stage = routine.spec, routine.stage
        if op.kind is not Kind.PURE or spec.plan.of_kind(Kind.CONSTANT) or routine.strays:
            return
        if len(self._fast_paths) >= ROUTINES_PER_CONTEXT:
            self._fast_paths.clear()
        if stage is not None:
            if stage.results == (Output(0),) and not (stage.events or stage.texts):
                self._fast_paths[key] = self._on_device(routine, signature_of(result))
        elif (
            routine.on_host
            and type(array_of(result)) is np.ndarray
            and not is_text(array_of(result))
        ):
            self._fast_paths[key] = self._on_host(op, attrs, array_of(result).dtype)

    def _on_device(self, routine: Routine, signature: ArraySignature) -> FastPath:
        jitted = routine.jitted

        def narrow(inputs: Sequence[Any]) -> TensorHandle:
            return TensorHandle(jitted(*map(array_of, inputs)), signature, self)

        def wide(inputs: Sequence[Any]) -> TensorHandle:
            with x64_restored(), jax.enable_x64(True):
                return narrow(inputs)

        return wide if routine.spec.plan.needs_x64 else narrow

    def _on_host(self, op: OpDef, attrs: Mapping[str, Any], dtype: Any) -> FastPath:
        def compute(inputs: Sequence[Any]) -> TensorHandle:
            value = op.lower_on_host(dtype, list(map(array_of, inputs)), attrs)
            array = np.asarray(value).astype(dtype, copy=False)
            return TensorHandle(array, array_signature(array), self)

        return compute


def _plan(op: OpDef, operands: Sequence[TensorHandle | Variable], attrs: Mapping[str, Any]) -> Plan:
    """A source for each operand, then the op."""
    instructions, specs = [], []
    for position, operand in enumerate(operands):
        static = position in op.static
        specs.append(Spec(*spec_of(operand)[:2], np.asarray(operand) if static else None))
        variable = isinstance(operand, Variable)
        source = "variable_v2" if variable else "const" if static else "placeholder"
        instructions.append(source_instruction(source, specs[-1]))
    instructions.append(
        op_instruction(op, range(len(instructions)), op.infer(specs, attrs).dtype, **attrs)
    )
    return Plan(instructions, [len(operands)])


def _is_on_host(operand: TensorHandle | Variable) -> bool:
    return isinstance(operand, TensorHandle) and signature_of(operand).sharding is None


def _explained(error: Exception, name: str, operands: Sequence[Tensor]) -> Exception:
    if not isinstance(error, InstructionError):
        cause = as_package_error(error)
    elif error.index < len(operands):
        cause, name = error.error, f"variable {operands[error.index].name!r}"
    else:
        cause = error.error
    return reworded(cause, f"{cause} (in {name})")
