"""`Context`: where ops are computed at once, modelled on TensorFlow's C API."""

from __future__ import annotations

import functools
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import jax

from tensorstream_jax import errors
from tensorstream_jax._core.literals import computed
from tensorstream_jax._core.names import join
from tensorstream_jax._eager.calls import Several
from tensorstream_jax._eager.executor import Executor
from tensorstream_jax._eager.function import Function, apply_function, body_of, single_or_list
from tensorstream_jax._eager.function_builder import FunctionBuilder
from tensorstream_jax._formats.tensorflow.from_tf import building as tensorflow
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import builder_for
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import GraphBuilder, default_builder
from tensorstream_jax._graph.handle import TensorHandle, array_of, signature_of
from tensorstream_jax._graph.tensor import Tensor

_BY_POINTER: WeakValueDictionary[object, Context] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Operation:
    """An op that has not run yet. `Context.create_operation` makes these.

    Attributes:
        context: The context that made it.
        op_type: A TensorFlow op type, or a `Function`.
        inputs: In TensorFlow's order.
        attrs: By TensorFlow's names.
    """

    context: Context
    op_type: str | Function
    inputs: Sequence[Any]
    attrs: Mapping[str, Any]


class OpRecord(NamedTuple):
    """An op that ran: its `op_type`, the `device` of its result, and its `time` in seconds."""

    op_type: str
    device: str
    time: float


class _PerThread(threading.local):
    scope = ""
    is_executing = False


class Context:
    """Computes ops at once, and has functions and names of its own.

    All its errors are `InvalidArgumentError`.

    Attributes:
        run_metadata: An `(op_type, device, time)` for each op that ran while that was enabled.
        shared_name: TensorFlow's name for a resource that is not shared.
    """

    shared_name = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

    def __init__(self) -> None:
        self._executor = Executor(self)
        self.run_metadata: list[OpRecord] = []
        self._functions: dict[str, Function] = {}
        self._name_counts: dict[str, int] = {}
        self._thread = _PerThread()
        self._latest: dict[Any, Any] = {}  # The last result of this step on each device.
        self._pointer = object()
        _BY_POINTER[self._pointer] = self

    @staticmethod
    @functools.cache
    def default() -> Context:
        """The shared context, which `enable_eager_execution` uses."""
        return Context()

    @contextmanager
    def as_default(self) -> Iterator[Context]:
        """A block in which this context computes each op at once."""
        with entered(self._executor):
            yield self

    def create_operation(
        self,
        op_type: str | Function,
        inputs: Sequence[Any] = (),
        attrs: Mapping[str, Any] | None = None,
    ) -> Operation:
        """An op for `execute`.

        Args:
            op_type: A TensorFlow type such as `"MatMul"`, a `Function`, or a registered one's name.
            inputs: Handles, variables or plain values, in TensorFlow's order. A list-valued input
                is one nested list.
            attrs: By TensorFlow's names. `name` and `None` values are dropped.
        """
        found = self._functions.get(op_type, op_type) if isinstance(op_type, str) else op_type
        if not (tensorflow.is_supported(found) if isinstance(found, str) else _is_function(found)):
            raise errors.InvalidArgumentError(
                f"{op_type!r} is neither a supported op type nor a registered function"
            )
        given = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        if any(item is None for item in jax.tree.leaves(given, lambda leaf: leaf is None)):
            raise errors.InvalidArgumentError(f"an input of {op_type!r} is None")
        if not isinstance(attrs, Mapping | None):
            raise errors.InvalidArgumentError(f"attrs must be a dict, not {attrs!r}")
        kept = {k: v for k, v in (attrs or {}).items() if k != "name" and v is not None}
        return Operation(self, found, given, kept)

    def execute(self, operation: Operation) -> Any:
        """Run an op: `None` for no output, a `TensorHandle` for one, a list for several.

        Inputs that belong to a graph and have no value yet make it nodes of that graph instead.
        """
        if not isinstance(operation, Operation):
            raise errors.InvalidArgumentError(f"expected an eager.Operation, not {operation!r}")
        kind, started = operation.op_type, time.perf_counter()
        default = default_builder()
        self._thread.is_executing = True
        try:
            with entered(default if isinstance(default, FunctionBuilder) else self._executor):
                builder, outputs = builder_for(*operation.inputs), _outputs(operation)
        except errors.TensorStreamError as error:
            raise _invalid(error) from None
        finally:
            self._thread.is_executing = False
        valued = [output for output in outputs if output.dtype is not None]
        if isinstance(builder, GraphBuilder):
            return single_or_list(valued or outputs[:1])
        first = next((x for x in valued if isinstance(x, TensorHandle)), self._executor.wrap(None))
        self._executor.report(kind if isinstance(kind, str) else kind.name, first, started)
        return single_or_list(valued)

    def add_function(self, function: Function) -> None:
        """Register a function under its name, which `create_operation` then takes as a type."""
        if not _is_function(function):
            raise errors.InvalidArgumentError(
                f"expected an eager.Function, as get_concrete_function gives, not {function!r}"
            )
        if tensorflow.is_supported(function.name):
            raise errors.InvalidArgumentError(f"{function.name!r} is the name of an op type")
        known = self._functions.setdefault(function.name, function)
        if known is not function and body_of(known) != body_of(function):
            raise errors.InvalidArgumentError(f"another function is named {function.name!r}")

    def remove_function(self, function: Function | str) -> None:
        """Unregister a function, or the one of that name."""
        if self._functions.pop(_name_of(function), None) is None:
            raise errors.InvalidArgumentError(f"no function is named {_name_of(function)!r}")

    def has_function(self, function: Function | str) -> bool:
        """Whether a function of that name is registered."""
        return _name_of(function) in self._functions

    @property
    def device_policy(self) -> str:
        """Always `"silent"`: inputs move between devices unasked."""
        return "silent"

    @device_policy.setter
    def device_policy(self, policy: str) -> None:
        if policy != "silent":
            raise errors.InvalidArgumentError(f"the only device policy is 'silent', not {policy!r}")

    def enable_run_metadata(self) -> None:
        """Start adding to `run_metadata`. Each op then waits for its result, to time it."""
        self._observe(self._record_op, True)

    def disable_run_metadata(self) -> None:
        """Stop adding to `run_metadata`."""
        self._observe(self._record_op, False)

    def start_step(self) -> None:
        """Begin a step, which `end_step` closes."""
        self._observe(self._note_result, True)

    def end_step(self) -> None:
        """Wait for the work that was dispatched since `start_step`."""
        self._observe(self._note_result, False)
        latest, self._latest = self._latest, {}
        for array in latest.values():
            computed(array)

    def _observe(self, observer: Callable[[str, TensorHandle, float], None], on: bool) -> None:
        others = [other for other in self._executor.observers if other != observer]
        self._executor.observers = [*others, *[observer] * on]

    def _record_op(self, op_type: str, result: TensorHandle, started: float) -> None:
        if not self._thread.is_executing:  # `execute` reports one op, whatever that is made of.
            parts = _parts(result)
            jax.tree.map(computed, list(map(array_of, parts)))
            self.run_metadata.append(
                OpRecord(op_type, parts[0].device, time.perf_counter() - started)
            )

    def _note_result(self, op_type: str, result: TensorHandle, started: float) -> None:
        self._latest.update(
            {signature_of(part).sharding: array_of(part) for part in _parts(result)}
        )

    @contextmanager
    def name_scope(self, base_name: str | None) -> Iterator[str]:
        """A block that prefixes `scoped_name`, and binds the path. `None` suspends the prefix."""
        outer = self._thread.scope
        self._thread.scope = self.scoped_name(base_name) if base_name else ""
        try:
            yield self._thread.scope
        finally:
            self._thread.scope = outer

    def unique_name(self, name: str) -> str:
        """`name`, or if that is taken, whatever its case, `name_1`, `name_2` and so on."""
        counts, key = self._name_counts, str(name).lower()
        if not self._is_taken(key):
            counts[key] = 1
            return str(name)
        number = counts.get(key, 1)
        while f"{key}_{number}" in counts:
            number += 1
        counts[key] = number + 1
        return f"{name}_{number}"

    def _is_taken(self, key: str) -> bool:
        """Numbered names are only counted, so that asking in a loop takes no memory."""
        numbered = re.fullmatch(r"(.*)_([1-9][0-9]*)", key)
        given_out = numbered and int(numbered[2]) < self._name_counts.get(numbered[1], 0)
        return key in self._name_counts or bool(given_out)

    def scoped_name(self, name: str) -> str:
        """`unique_name` of `name` under the open name scopes."""
        return self.unique_name(join(self._thread.scope, str(name)))

    def add_to_collection(self, name: str, value: Any) -> None:
        """Does nothing: only graphs have collections."""

    def add_to_collections(self, names: Iterable[str], value: Any) -> None:
        """Does nothing: only graphs have collections."""

    def get_collection_ref(self, name: str) -> None:
        """Always `None`: only graphs have collections."""

    def to_ptr(self) -> object:
        """An opaque token for `finalize`, which stands in for a C pointer."""
        return self._pointer

    @staticmethod
    def finalize(pointer: object) -> Callable[..., None]:
        """A callable that drops the functions, records and compiled code of a token's context."""

        def release(*_: object) -> None:
            if (context := _BY_POINTER.get(pointer)) is not None:
                context._functions.clear()
                context.run_metadata.clear()
                context._executor.forget_code()

        return release


def _outputs(operation: Operation) -> Sequence[Tensor]:
    kind, inputs = operation.op_type, operation.inputs
    if isinstance(kind, str):
        return tensorflow.build(kind, inputs, operation.attrs)
    return apply_function(kind, builder_for(*inputs), inputs)


def _invalid(error: errors.TensorStreamError) -> Exception:
    keeps_its_kind = errors.InvalidArgumentError | errors.ResourceExhaustedError
    return error if isinstance(error, keeps_its_kind) else errors.InvalidArgumentError(str(error))


def _is_function(value: object) -> bool:
    return isinstance(value, Function)


def _name_of(function: Function | str) -> str:
    return function.name if isinstance(function, Function) else str(function)


def _parts(result: TensorHandle) -> Sequence[TensorHandle]:
    return result.parts if isinstance(result, Several) and result.parts else [result]


@hooks.provide
def executor_of(context: Context | None = None) -> Executor:
    return (context or Context.default())._executor
