"""Lowering one op: on the host where its inputs allow or demand it, else through JAX."""

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._compiler.walk.events import play
from tensorstream_jax._compiler.walk.journal import call_back
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import (
    Event,
    HostRequest,
    InstructionError,
    is_known,
    is_text,
)
from tensorstream_jax._core.dims import Dims, element_count
from tensorstream_jax._core.dtypes import HALF, Types
from tensorstream_jax._core.registry import SMALL, Kind, Outputs, Spec, Value, is_symbolic
from tensorstream_jax._core.rows import dense
from tensorstream_jax._core.support import REFUSALS, as_package_error


class OpLowering:
    """The `Lowering` that an op is handed."""

    xp = jnp

    def __init__(self, walk: Walk, index: int, dtype: Any = None) -> None:
        self._walk, self._index, self.dtype = walk, index, dtype
        self._questions = 0

    @property
    def tuned_for_cpu(self) -> bool:
        return self._walk.given.options.tuned_for_cpu

    def product(self, multiply: Callable[..., Value], *operands: Value) -> Value:
        options = self._walk.given.options
        if operands[0].dtype != np.float32:
            return multiply(*operands, precision=options.all_digits)
        if options.precision != "bfloat16" and self._index not in self._walk.narrowed:
            return multiply(*operands, precision=options.matmul_precision)
        narrow = [operand.astype(jnp.bfloat16) for operand in map(jnp.asarray, operands)]
        return multiply(*narrow, precision="default").astype(np.float32)

    def key(self) -> Value:
        key = jax.random.wrap_key_data(self._walk.given.keys(self._index), impl="threefry2x32")
        return functools.reduce(jax.random.fold_in, self._walk.passes, key)

    def key_words(self) -> Value:
        """`key()` as two words, which outside a loop takes no computing."""
        walk = self._walk
        return jax.random.key_data(self.key()) if walk.passes else walk.given.keys(self._index)

    def draw(self, sample: Callable[..., Value], shape: Any, dtype: Any, *numbers: float) -> Value:
        return sample(self.key(), shape, dtype, *numbers)

    def check(self, ok: Value, error: Callable[..., Exception], *values: Value) -> None:
        if not isinstance(ok, jax.Array):
            if ok:
                return
            if all(isinstance(value, np.ndarray | np.generic | int) for value in values):
                raise error(*values)
        if self._walk.replay is None:
            self._walk.events.append(Event(self._index, True, error, jnp.logical_not(ok), values))

    def effect(self, action: Callable[..., object], *values: Value) -> None:
        walk = self._walk
        if walk.replay is not None:
            return
        walk.order.note_effect(self._index)
        if walk.given.options.embedded:
            call_back(action, values, (walk.given.sources, walk.variables))
        elif walk.journal is not None:
            walk.journal.record(self._index, action, values, any_check_failed(walk.events))
        else:
            walk.events.append(Event(self._index, False, action, np.True_, values))

    def on_host(self, function: Callable[..., Any], *values: Value) -> Any:
        return self._ask(function, values, static=False)

    def known(self, value: Value) -> Value:
        return self._ask(np.asarray, [value], static=True)

    def room(self, needed: Value, held: int) -> int:
        return held if self._index in self._walk.reserved else max(held, int(self.known(needed)))

    def call_out(self, function: Callable[..., Any], *values: Value) -> Any:
        """`on_host` for a function that is not pure."""
        walk, key = self._walk, self._walk.key(self._index, "call")
        if walk.replay is None:
            walk.order.note_effect(self._index)
            if walk.runs_at_once:
                play(walk.events)
                walk.events.clear()
        return walk.ask(HostRequest(self._index, key, function, values, static=False, acts=True))

    def _ask(self, function: Callable[..., Any], values: Sequence[Value], static: bool) -> Any:
        self._questions += 1
        key = self._walk.key(self._index, "question", self._questions)
        return self._walk.ask(HostRequest(self._index, key, function, values, static))

    def set_rows(self, variable: Value, indices: Value, rows: Value) -> Value:
        # Undoing a failed run would copy the whole table, so a failed run writes past its end.
        walk = self._walk
        kept = jnp.where(any_check_failed(walk.events), len(variable), indices)
        updated = jnp.asarray(variable).at[kept].set(rows.astype(variable.dtype), mode="drop")
        walk.guarded.append((updated, len(walk.events)))
        return updated


def any_check_failed(events: Sequence[Event]) -> Value:
    failures = (event.happened for event in events if event.is_check)
    return functools.reduce(operator.or_, failures, np.False_)


def lower_op(walk: Walk, index: int, inputs: Sequence[Value], dtype: Any = None) -> Value:
    """An op's value, given those of its inputs. `dtype` overrides that of the result."""
    try:
        with walk.given.options.on_device(walk.plan[index].device):
            return _lower(walk, index, list(inputs), dtype)
    except REFUSALS as error:
        raise InstructionError(index, as_package_error(error)) from None


def _known(walk: Walk, index: int, position: int, value: Value) -> Value:
    """`value`, an input of an instruction, as a NumPy array that the program may depend on."""
    source = walk.plan[index].inputs[position]
    instruction, key = walk.plan[source], walk.key(index, "input", position)
    memoized = walk.values.get(source) is value
    packs = instruction.op.packs and not instruction.controls
    if not is_known(value) and packs and all(part in walk.values for part in instruction.inputs):
        # Asking for the parts lets everything else that is made of them fold too.
        parts = [
            _known(walk, source, i, walk.values[part]) for i, part in enumerate(instruction.inputs)
        ]
        value = lower_op(walk, source, parts)
    if not is_known(value):
        value = walk.ask(HostRequest(index, key, np.asarray, [value], static=True))
    walk.given.answers[key] = value
    if memoized and walk.replay is None:
        walk.values[source] = value
    return value


def _lower(walk: Walk, index: int, inputs: list[Value], dtype: Any) -> Value:
    instruction = walk.plan[index]
    op, attrs = instruction.op, dict(instruction.attrs)
    if op.kind is Kind.BRANCH:
        return _typed(op.lower(OpLowering(walk, index), *inputs, **attrs), np.int32)
    if dtype is None and instruction.dtype is not None:
        dtype = instruction.dtype.as_numpy_dtype
    for position, value in enumerate(inputs):
        if position in op.static:
            inputs[position] = _known(walk, index, position, value)
        elif not (op.opaque and op.kind is Kind.PURE) and position not in op.takes_rows:
            inputs[position] = dense(value)
    dims = result_dims(walk.plan, index, inputs)
    if not op.opaque and any(value is None or isinstance(value, tuple) for value in inputs):
        raise errors.ValueError("each input must have one value")
    lowering = OpLowering(walk, index, dtype)
    textual = instruction.dtype == Types.string or any(map(is_text, inputs))
    if op.kind is Kind.HOST or (textual and not op.opaque):
        if op.kind is not Kind.HOST and not op.folds:
            raise errors.ValueError("the op does not work on strings")

        def compute(*values: Value) -> Value:
            return _typed(op.lower_on_host(dtype, values, attrs), dtype)

        return (lowering.call_out if op.has_effect else lowering.on_host)(compute, *inputs)
    if not op.opaque and any(map(is_symbolic, inputs)):
        return _lower_on_symbols(walk, index, lowering, inputs)
    lower = op.lower
    if walk.given.lower is not None:
        lower = functools.partial(walk.given.lower, index)
    elif op.folds and all(map(is_known, inputs)) and (op.multiple or _is_small(dims)):
        return _typed(op.lower_on_host(dtype, inputs, attrs), dtype)
    if op.narrows and index in walk.narrowed:
        return _lower_narrowed(walk, index, inputs, dims)
    if op.widens and instruction.dtype in HALF:
        result = lower(lowering, *map(_widened, inputs), **attrs)
        return jax.tree.map(lambda value: _typed(value, dtype), result)
    result = lower(lowering, *inputs, **attrs)
    if op.kind is Kind.STATEFUL:
        if dtype is None:  # Without a value of its own, the op may write variables of any dtypes.
            return result
        written = (walk.plan[source].dtype for source in instruction.inputs)
        return tuple(
            _typed(new, kept and kept.as_numpy_dtype) for new, kept in zip(result, written)
        )
    return result if op.opaque else _typed(result, dtype)


def _lower_narrowed(walk: Walk, index: int, inputs: Sequence[Value], dims: Any) -> Value:
    """The op in bfloat16. Its result is widened again, so that the walk sees declared dtypes only.

    XLA removes that widening together with the next op's narrowing.
    """
    op, attrs = walk.plan[index].op, dict(walk.plan[index].attrs)
    # A bias, a constant or a mean keeps its digits, and its gradient is a sum over the copies.
    broadcasts = op.widens and any(_dims(x) != dims for x in inputs if _needs_float32(x))
    working = np.dtype(np.float32 if broadcasts else jnp.bfloat16)
    operands = [x.astype(working) if x.dtype == np.float32 else x for x in inputs]
    result = op.lower(OpLowering(walk, index, working), *operands, **attrs)
    return jax.tree.map(lambda value: _typed(_typed(value, jnp.bfloat16), np.float32), result)


def _needs_float32(value: Value) -> bool:
    """A constant such as `relu`'s 0 does not."""
    if value.dtype != np.float32:
        return False
    return not (is_known(value) and np.array_equal(value, value.astype(jnp.bfloat16)))


def result_dims(plan: Plan, index: int, inputs: Sequence[Value]) -> Any:
    """What an op's shape rule makes of these very inputs. It raises if they do not fit."""
    instruction = plan[index]
    specs = [_spec(plan[source], value) for source, value in zip(instruction.inputs, inputs)]
    return instruction.op.shape(*specs, **dict(instruction.attrs))


def _lower_on_symbols(
    walk: Walk, index: int, lowering: OpLowering, inputs: Sequence[Value]
) -> Value:
    """Integer arithmetic on open sizes stays symbolic, so that it can still give a shape."""
    instruction = walk.plan[index]
    op, attrs, dtype = instruction.op, dict(instruction.attrs), lowering.dtype
    if (
        op.folds
        and all(map(is_known, inputs))
        and instruction.dtype
        and instruction.dtype.is_integer
    ):
        with contextlib.suppress(Exception):  # NumPy cannot, say, compare symbols. XLA can.
            return _typed(op.lower_on_host(dtype, inputs, attrs), dtype)
    arrays = [
        as_array(value, walk.plan[source].dtype.as_numpy_dtype)  # type: ignore[union-attr]
        if is_symbolic(value) and position not in op.static
        else value
        for position, (source, value) in enumerate(zip(instruction.inputs, inputs))
    ]
    return _typed(op.lower(lowering, *arrays, **attrs), dtype)


def as_array(value: Value, dtype: Any) -> jax.Array:
    """A JAX array, also of symbolic sizes."""
    if is_symbolic(value):
        value = jnp.stack([jnp.asarray(size) for size in value.flat]).reshape(value.shape)
    return jnp.asarray(value, dtype)


def _widened(value: Value) -> Value:
    return value.astype(np.float32) if value.dtype.name in HALF else value


def _is_small(dims: Dims) -> bool:
    return (element_count(dims) or 0) <= SMALL


def _typed(result: Value, dtype: Any) -> Value:
    """The result in exactly its declared dtype, which NumPy's and JAX's promotion may have left."""
    if isinstance(result, tuple | list):
        return tuple(_typed(item, getattr(item, "dtype", object)) for item in result)
    if result is None or (is_text(result) and not is_known(result)):
        return result
    if isinstance(result, jax.Array):
        exact = result.dtype == dtype and not result.weak_type
        return result if exact else jax.lax.convert_element_type(result, dtype)
    symbolic = is_symbolic(result) or jax.export.is_symbolic_dim(result)
    if symbolic or isinstance(result, str | bytes):
        return np.asarray(result, object)
    return np.asarray(result).astype(dtype, copy=False)


def _spec(instruction: Instruction, value: Value) -> Spec:
    if value is None:
        return Spec(instruction.dtype, instruction.dims)
    if isinstance(value, tuple):
        return Spec(
            instruction.dtype, outputs=Outputs(instruction.dtype, [_dims(item) for item in value])
        )
    return Spec(instruction.dtype, _dims(value), value if is_known(value) else None)


def _dims(value: Value) -> Dims:
    if value is None:
        return None
    # Under `jax.export` a size may be a symbol.
    return tuple([size if isinstance(size, int) else None for size in value.shape])
