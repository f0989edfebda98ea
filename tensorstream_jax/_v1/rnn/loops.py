"""Applying a cell to sequences. Static or dynamic, each direction is one `scan`."""

from collections.abc import Sequence
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.control.debugging import assert_equal
from tensorstream_jax._ops.control.looping import scan_rows
from tensorstream_jax._v1.core.conversion import callback, unwrap, wrap
from tensorstream_jax._v1.core.graphs import control_dependencies, name_scope
from tensorstream_jax._v1.ops import filling
from tensorstream_jax._v1.ops.casting import to_int32
from tensorstream_jax._v1.ops.joining import concat, stack, unstack
from tensorstream_jax._v1.ops.reshaping import reshape, shape, transpose
from tensorstream_jax._v1.ops.sources import convert_to_tensor, get_static_value
from tensorstream_jax._v1.rnn.base import require_cell, sizes_of
from tensorstream_jax._v1.state.scopes import variable_scope

__all__ = ["bidirectional_dynamic_rnn", "dynamic_rnn", "static_bidirectional_rnn", "static_rnn"]


def _scan(
    cell: Any, inputs: Any, state: Any, dtype: Any, lengths: Any, backward: bool
) -> tuple[Any, Any]:
    """The outputs and the last state for `inputs`, whose first axis is time.

    Beyond its length, an example gives zeros and keeps its state. Going `backward`, it therefore
    starts at its own end, and nothing needs reversing.
    """
    sequences = jax.tree.leaves(inputs)
    steps, batch_size = (_size(sequences[0], axis) for axis in (0, 1))
    state = _first_state(cell, state, dtype, batch_size)
    if lengths is not None:
        sequences.append(filling.range(steps)[:, None] < _checked(lengths, batch_size))
    results: list[Any] = []

    def step(before: list[Any], rows: list[Any]) -> tuple[list[Any], list[Any]]:
        is_within = None if lengths is None else rows.pop()
        results[:] = cell(_nested_like(inputs, rows), _nested_like(state, before))
        outputs, after = map(jax.tree.leaves, results)
        if len(after) != len(before):
            raise errors.ValueError(f"the cell is given the state {state}, but gives {results[1]}")
        if is_within is None:
            return after, outputs
        after = [_while(is_within, *pair) for pair in zip(after, before)]
        return after, [_while(is_within, output, filling.zeros_like(output)) for output in outputs]

    initial = unwrap(jax.tree.leaves(state))
    with name_scope("while"):
        last, outputs = wrap(scan_rows(callback(step), unwrap(sequences), initial, backward))
    return _nested_like(results[0], outputs), _nested_like(results[1], last)


def _first_state(cell: Any, state: Any, dtype: Any, batch_size: Any) -> Any:
    require_cell(cell)
    if state is None and dtype is None:
        raise errors.ValueError("an RNN needs an initial_state, or the dtype of a zero one")
    return cell.zero_state(batch_size, dtype) if state is None else state


def _nested_like(template: Any, leaves: Sequence[Any]) -> Any:
    return jax.tree.unflatten(jax.tree.structure(template), leaves)


def _size(x: Any, axis: int) -> Any:
    return shape(x)[axis] if x.shape[axis].value is None else x.shape[axis].value


def _checked(sequence_length: Any, batch_size: Any) -> Any:
    lengths = to_int32(sequence_length, "sequence_length")
    cause = "sequence_length must have one entry for each example"
    if not lengths.shape.is_compatible_with([get_static_value(batch_size)]):
        raise errors.ValueError(f"{cause}, but has shape {lengths.shape}")
    with control_dependencies([assert_equal(shape(lengths), [batch_size], message=cause)]):
        return reshape(lengths, [batch_size])


def _while(is_within: Any, new: Any, otherwise: Any) -> Tensor:
    """A scalar, such as a count of steps, belongs to no example."""
    return new if new.shape.ndims == 0 else where(is_within, new, otherwise)


def _batch_and_time_swapped(x: Any) -> Any:
    return transpose(x, [1, 0, *range(2, x.shape.ndims)])


def _dynamic(
    cell: Any,
    inputs: Any,
    state: Any,
    dtype: Any,
    lengths: Any,
    time_major: bool,
    scope: Any,
    backward: bool = False,
) -> tuple[Any, Any]:
    with variable_scope(scope, values=jax.tree.leaves(inputs)):
        inputs = jax.tree.map(convert_to_tensor, inputs)
        for x in jax.tree.leaves(inputs):
            if (x.shape.ndims or 0) < 3 or not x.shape[2:].is_fully_defined():
                raise errors.ValueError(
                    f"inputs must be [batch, time, features], with known features, not {x!r}"
                )
        inputs = inputs if time_major else jax.tree.map(_batch_and_time_swapped, inputs)
        outputs, state = _scan(cell, inputs, state, dtype, lengths, backward)
        leading = jax.tree.leaves(inputs)[0].shape[:2]
        for output, size in zip(*map(jax.tree.leaves, (outputs, cell.output_size))):
            output.set_shape(leading.concatenate(sizes_of(size)))
        return outputs if time_major else jax.tree.map(_batch_and_time_swapped, outputs), state


def _static(
    cell: Any,
    inputs: Sequence[Any],
    state: Any,
    dtype: Any,
    lengths: Any,
    scope: Any,
    backward: bool = False,
) -> tuple[list[Any], Any]:
    if not isinstance(inputs, list | tuple):
        raise errors.TypeError(f"inputs is a list with a tensor for each step, not {inputs!r}")
    if not inputs:
        raise errors.ValueError("inputs must have at least one step")
    with variable_scope(scope, values=jax.tree.leaves(inputs)) as own:
        apart = []
        if backward and lengths is None and len(inputs) > 1:
            # Classifiers take only `outputs[-1]`, which then needs no backward loop at all.
            *inputs, last = jax.tree.map(convert_to_tensor, inputs)
            state = _first_state(cell, state, dtype, _size(jax.tree.leaves(last)[0], 0))
            *apart, state = cell(last, state)
            own.reuse_variables()
        stacked = jax.tree.map(lambda *steps: stack(steps), *inputs)
        outputs, state = _scan(cell, stacked, state, dtype, lengths, backward)
        steps = zip(*map(unstack, jax.tree.leaves(outputs)))
        return [_nested_like(outputs, step) for step in steps] + apart, state


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> Any:
    return _dynamic(cell, inputs, initial_state, dtype, sequence_length, time_major, scope or "rnn")


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> Any:
    options = dtype, sequence_length, time_major
    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as own:
            forward = _dynamic(cell_fw, inputs, initial_state_fw, *options, own)
        with variable_scope("bw") as own:
            backward = _dynamic(cell_bw, inputs, initial_state_bw, *options, own, backward=True)
    return tuple(zip(forward, backward))


def static_rnn(
    cell: Any,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> Any:
    """As `dynamic_rnn`, for a list of steps. Here too the cell is called only once."""
    return _static(cell, inputs, initial_state, dtype, sequence_length, scope or "rnn")


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> Any:
    options = dtype, sequence_length
    with variable_scope(scope or "bidirectional_rnn"):
        forward, state_fw = _static(cell_fw, inputs, initial_state_fw, *options, "fw")
        backward, state_bw = _static(cell_bw, inputs, initial_state_bw, *options, "bw", True)
    outputs = jax.tree.map(lambda *pair: concat(pair, 1), forward, backward)
    return outputs, state_fw, state_bw
