"""The builder that computes each op at once, as a plan of one step."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from operator import attrgetter
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.lowering import as_package_error
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.walk.values import Output, StepError, is_text
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._core.registry import OPS, SMALL, Kind, OpDef, Spec, Value
from tensorstream_jax._core.support import RecentlyUsed, x64_restored
from tensorstream_jax._eager import recording
from tensorstream_jax._eager.calls import Call, Input, Read, Several, op_step, source_step
from tensorstream_jax._eager.draws import Draws
from tensorstream_jax._eager.routines import ROUTINES_PER_CONTEXT, Routine, Routines, placement_on
from tensorstream_jax._graph.comparison import Comparison
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.handle import ArraySignature, TensorHandle, signature_of_array
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._runtime.compilation.programs import fingerprint
from tensorstream_jax._runtime.devices.lookup import resolve
from tensorstream_jax._runtime.execution.staged import play

_FAILURES = (StepError, errors.TensorStreamError, jax.errors.JaxRuntimeError, MemoryError)
_NEEDS_A_GRAPH = {
    Kind.PLACEHOLDER: "eager execution has no placeholders; pass values, or use ts.function",
    Kind.GRADIENT: "eager ops leave no graph to differentiate; use ts.GradientTape",
}
_FORM, _ARRAY = attrgetter("_form"), attrgetter("_array")

FastPath = Callable[[Sequence[Any]], TensorHandle]


class Executor:
    """What makes a `Context` a builder.

    A pure op that has run before on inputs of the same forms takes a shortcut: one look-up, and
    one jitted call.
    """

    def __init__(self) -> None:
        self._eager = self
        # Each is told of every op: its type, its result, and when it started.
        self._observers: list[Callable[[str, TensorHandle, float], None]] = []
        self._forget_code()

    def _forget_code(self) -> None:
        self._routines = Routines()
        self._plans: RecentlyUsed[Hashable, Plan] = RecentlyUsed(ROUTINES_PER_CONTEXT)
        self._shortcuts: dict[Hashable, FastPath] = {}

    def _emit(
        self, op: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str | None
    ) -> TensorHandle:
        device = Graph.get_default_graph()._scopes.device
        key = (op, device, *map(_FORM, inputs), *attrs.items())
        shortcut = self._shortcuts.get(key)
        if shortcut is not None and not (recording.active.records or self._observers):
            try:
                return shortcut(inputs)
            except _FAILURES:
                pass  # The long way meets the same failure, and explains it.
        if op.kind in _NEEDS_A_GRAPH:
            raise errors.FailedPreconditionError(_NEEDS_A_GRAPH[op.kind])
        if op is OPS["output"] and isinstance(inputs[0], Several):
            inputs[0]._spec.outputs.at(attrs["index"])  # type: ignore[union-attr]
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
            self._report(op.tensorflow or op.name, result, started)
            return result
        raise failure  # Outside the handler, so that no internal traceback comes with it.

    def _constant(self, value: HostArray, name: str | None, internal: bool) -> TensorHandle:
        """Small values stay on the host, where they can decide shapes at no cost.

        Floats decide none, and those that come with a name, from `constant`, tend to be reused.
        """
        spelling = Graph.get_default_graph()._scopes.device
        device = None if internal or spelling == "default" else resolve(spelling)
        lasting = name is not None and value.dtype.kind == "f"
        if (device is not None or lasting or value.size > SMALL) and not is_text(value):
            return self._wrap(placement_on(device).place(value))
        return self._wrap(value)

    def _handle(self, tensor: Tensor) -> TensorHandle:
        operand = self._operand(tensor)
        if isinstance(operand, Variable):
            return self._emit(OPS["identity"], [operand], {}, None)
        return operand

    def _operand(self, tensor: Tensor, static: bool = False) -> TensorHandle | Variable:
        if isinstance(tensor, Comparison):
            tensor = tensor._tensor()
        if isinstance(tensor, Operation) and tensor._variable is not None:
            tensor = tensor._variable
        if isinstance(tensor, TensorHandle):
            return tensor
        if isinstance(tensor, Variable):
            return self._handle(tensor) if static else tensor
        value = tensor.eval() if tensor._spec.value is None else tensor._spec.value
        return self._wrap(None if value is None else to_array(value, tensor.dtype))

    def _wrap(self, value: Value) -> TensorHandle:
        if isinstance(value, tuple):
            return Several([self._wrap(item) for item in value], self)
        return TensorHandle(value, signature_of_array(value), self)

    def _report(self, op_type: str, result: TensorHandle, started: float) -> None:
        for observer in self._observers:
            observer(op_type, result, started)

    def _differentiate(self, call: Call) -> list[TensorHandle]:
        """Run a tape's derivative. The effects and checks among its steps have had their turn."""
        try:
            _, outcome = self._routines.run(call, Graph.get_default_graph()._scopes.device)
        except _FAILURES as error:
            failure = _explained(error, "gradient", ())
        else:
            results = [self._wrap(value) for value in outcome.results]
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
            for store in sorted({variable._cell.store for variable in variables}, key=id):
                locks.enter_context(store.lock)
            call = self._call(op, operands, attrs)
            on_host = op.folds and device == "default" and all(map(_is_on_host, operands))
            routine, outcome = self._routines.run(call, device, on_host)
            play(outcome.events)
            if outcome.stored:
                cells = [variables[position]._cell for position in outcome.stored]
                cells[0].store.write(cells, outcome.stored.values())
        result = self._wrap(outcome.results[0])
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
                    Read(operand, operand._cell.value) if writes else recording.read(operand)
                )
                traits.append(operand._spec[:2])
            elif position in op.static:
                inputs[position] = value = np.asarray(operand._array)
                traits.append((operand._form, fingerprint(value)))
            else:
                inputs[position] = operand
                traits.append(operand._form)
        if op.kind is Kind.RANDOM:
            inputs[len(operands)] = Draws.current().next_key(op, attrs.get("seed"))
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
        source, stage = routine.source, routine.stage
        if op.kind is not Kind.PURE or source.plan.of_kind(Kind.CONSTANT) or routine.strays:
            return
        if len(self._shortcuts) >= ROUTINES_PER_CONTEXT:
            self._shortcuts.clear()
        if stage is not None:
            if stage.results == (Output(0),) and not (stage.events or stage.takes_text):
                self._shortcuts[key] = self._on_device(routine, result._form)
        elif routine.on_host and type(result._array) is np.ndarray and not is_text(result._array):
            self._shortcuts[key] = self._on_host(op, attrs, result._array.dtype)

    def _on_device(self, routine: Routine, form: ArraySignature) -> FastPath:
        jitted = routine.jitted

        def narrow(inputs: Sequence[Any]) -> TensorHandle:
            return TensorHandle(jitted(*map(_ARRAY, inputs)), form, self)

        def wide(inputs: Sequence[Any]) -> TensorHandle:
            with x64_restored(), jax.enable_x64(True):
                return narrow(inputs)

        return wide if routine.source.plan.needs_x64 else narrow

    def _on_host(self, op: OpDef, attrs: Mapping[str, Any], dtype: Any) -> FastPath:
        def compute(inputs: Sequence[Any]) -> TensorHandle:
            value = op.lower_on_host(dtype, list(map(_ARRAY, inputs)), attrs)
            array = np.asarray(value).astype(dtype, copy=False)
            return TensorHandle(array, signature_of_array(array), self)

        return compute


def _plan(op: OpDef, operands: Sequence[TensorHandle | Variable], attrs: Mapping[str, Any]) -> Plan:
    """A source for each operand, then the op."""
    steps, specs = [], []
    for position, operand in enumerate(operands):
        static = position in op.static
        specs.append(Spec(*operand._spec[:2], np.asarray(operand) if static else None))
        variable = isinstance(operand, Variable)
        source = "variable_v2" if variable else "const" if static else "placeholder"
        steps.append(source_step(source, specs[-1]))
    steps.append(op_step(op, range(len(steps)), op.infer(specs, attrs).dtype, **attrs))
    return Plan(steps, [len(operands)])


def _is_on_host(operand: TensorHandle | Variable) -> bool:
    return isinstance(operand, TensorHandle) and operand._form.sharding is None


def _explained(error: Exception, name: str, operands: Sequence[Tensor]) -> Exception:
    if not isinstance(error, StepError):
        cause = as_package_error(error)
    elif error.index < len(operands):
        cause, name = error.error, f"variable {operands[error.index].name!r}"
    else:
        cause = error.error
    return type(cause)(f"{cause} (in {name})")
