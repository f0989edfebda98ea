"""Loops. In a graph the body is built once, on nodes that stand for the values of any pass."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, LoopLayout, Spec, define, no_lowering
from tensorstream_jax._graph.build import (
    apply,
    builder_for,
    convert_to_tensor,
    graph_of,
    outputs_of,
    value_dtype,
)
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import GraphBuilder
from tensorstream_jax._graph.nodes import Operation, dependencies
from tensorstream_jax._graph.tensor import Tensor, dims_of, node_def, spec_of
from tensorstream_jax._graph.variable import initializer_of, variable_of
from tensorstream_jax._ops.array.filling import zeros
from tensorstream_jax._ops.array.joining import stack
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.common.rules import from_attr
from tensorstream_jax._ops.control.loop_values import (
    first_values,
    invariants_of,
    nested,
    next_values,
    require_callables,
)
from tensorstream_jax._ops.control.plumbing import stop_gradient
from tensorstream_jax._ops.control.tensor_array import buffers_in

Pass = tuple[list[Tensor], list[Tensor]]  # The next carried values, and those to stack.
Body = Callable[[Sequence[Tensor], Sequence[Tensor]], Pass]  # Takes the carried values and rows.
Condition = Callable[[Sequence[Tensor]], Tensor]

_SHARED = (Kind.PLACEHOLDER, Kind.VARIABLE)  # The same in every pass, wherever they were made.


def _dtypes(*inputs: Spec, layout: Sequence[int], **_: Any) -> list[Types | None]:
    loop = LoopLayout.of(inputs, layout)
    return [spec.dtype for spec in (*loop.initial, *loop.stacked)]


def _shapes(*inputs: Spec, layout: Sequence[int], **_: Any) -> list[Dims]:
    loop = LoopLayout.of(inputs, layout)
    length = common_length(loop.sequences)
    carried = [spec.dims for spec in loop.arguments[: len(loop.initial)]]
    return carried + [None if s.dims is None else (length, *s.dims) for s in loop.stacked]


def common_length(sequences: Sequence[Spec]) -> int | None:
    known = [spec.dims for spec in sequences if spec.dims is not None]
    lengths = {dims[0] for dims in known if dims} - {None}
    if len(lengths) > 1 or () in known:
        listed = " and ".join(map(show, known))
        raise errors.ValueError(f"the sequences must be of one length, but have shapes {listed}")
    return next(iter(lengths), None)


for _op in ("while_loop", "scan"):
    define(_op, no_lowering, kind=Kind.LOOP, dtype=_dtypes, shape=_shapes, multiple=True)
define(
    "loop_argument",
    no_lowering,
    kind=Kind.LOOP_ARGUMENT,
    dtype=from_attr("data_type"),
    shape=from_attr("shape"),
)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """Repeat `loop_vars = body(*loop_vars)` while `cond(*loop_vars)` holds.

    Args:
        cond: Gives one boolean.
        body: Gives the next values, of the same structure and dtypes.
        loop_vars: A list or tuple of first values, which may be nested lists, tuples and dicts,
            and may hold `TensorArray`s.
        shape_invariants: A shape for each loop variable, with `None` for sizes that change.
        parallel_iterations: Has no effect.
        back_prop: Whether gradients pass through the loop.
        swap_memory: Has no effect.
        name: Names the loop's nodes.
        maximum_iterations: Ends the loop after this many passes.
        return_same_structure: Return a single loop variable in its list too.

    Returns:
        The last values, nested like `loop_vars`.
    """
    require_callables(cond=cond, body=body)
    if not isinstance(loop_vars, list | tuple):
        loop_vars = [loop_vars]
    if not (leaves := jax.tree.leaves(loop_vars)):
        raise errors.ValueError("while_loop needs at least one loop variable")
    builder = builder_for(leaves)

    def test(carried: Sequence[Tensor]) -> Tensor:
        going = convert_to_tensor(cond(*nested(loop_vars, carried)))
        if going.dtype != Types.boolean or shapes.element_count(dims_of(going)) not in (1, None):
            raise errors.ValueError(f"a loop's condition is one boolean, not {going!r}")
        return going

    def advance(carried: Sequence[Tensor], _: Sequence[Tensor]) -> Pass:
        result = body(*nested(loop_vars, carried))
        bare = len(loop_vars) == 1 and not (isinstance(result, list | tuple) and len(result) == 1)
        return next_values(loop_vars, [result] if bare else result, carried), []

    with entered(builder), graph_of(leaves).name_scope(name or "while"):
        initial = first_values(loop_vars)
        invariants = invariants_of(loop_vars, initial, shape_invariants)
        limit = _limit(maximum_iterations)
        if not isinstance(builder, GraphBuilder):
            final = _repeat_now(initial, test, advance, limit)
        else:
            growing = [(rows, size) for rows, size in buffers_in(loop_vars) if size is not None]
            final = _limited_loop(builder, initial, invariants, test, advance, limit, growing)
        result = nested(loop_vars, final if back_prop else map(stop_gradient, final))
    return result[0] if len(result) == 1 and not return_same_structure else result


def scan_rows(
    fn: Callable[[list[Tensor], list[Tensor]], Any],
    sequences: Sequence[Tensor],
    initial: Sequence[Tensor],
    reverse: bool = False,
) -> Pass:
    """`carried, outputs = fn(carried, rows)` for each row of `sequences`, all of them flat lists.

    Returns:
        The last carried values, and the outputs of all passes, stacked in the order of the rows.
    """

    def advance(carried: Sequence[Tensor], rows: Sequence[Tensor]) -> Pass:
        updated, outputs = fn(list(carried), list(rows))
        return next_values(list(carried), updated, carried), first_values(outputs)

    with entered(builder_for(sequences, initial)) as builder:
        sequences, initial = first_values(sequences), first_values(initial)
        common_length(list(map(spec_of, sequences)))
        if not isinstance(builder, GraphBuilder):
            return _scan_now(initial, sequences, advance, reverse)
        dims = list(map(dims_of, initial))
        return _loop(builder, initial, dims, sequences, advance, reverse=bool(reverse))


def _loop(
    builder: GraphBuilder,
    initial: Sequence[Tensor],
    invariants: Sequence[Dims],
    sequences: Sequence[Tensor],
    body: Body,
    condition: Condition | None = None,
    **attrs: Any,
) -> Pass:
    """The last carried values, and the outputs of all passes."""

    def argument(like: Tensor, dims: Dims) -> Tensor:
        return apply("loop_argument", data_type=value_dtype(like), shape=dims, name="argument")

    inside: list[Operation] = []
    # The loop as a whole waits for the open control dependencies.
    with builder.graph.control_dependencies(None), builder.recording(inside):
        carried = list(map(argument, initial, invariants))
        rows = [argument(s, (dims := dims_of(s)) and dims[1:]) for s in sequences]
        going = [] if condition is None else [builder.own(builder.branch(condition, carried))]
        results = builder.branch(body, carried, rows)
        updated, stacked = ([builder.own(tensor) for tensor in part] for part in results)
    for before, after in zip(carried, updated):
        if not shapes.compatible(dims_of(before), dims_of(after)):
            raise errors.ValueError(
                f"a loop variable goes from shape {show(dims_of(before))} to "
                f"{show(dims_of(after))} at {after.source}; "
                "only the shape_invariants of a while_loop allow that"
            )
    builder.unfeedable.update(dict.fromkeys(_of_each_pass(inside), "it is within a loop"))
    if not set(updated).issuperset(stacked):
        attrs["row_shapes"] = list(map(dims_of, stacked))
    captured = used_from_outside([*going, *updated, *stacked], set(inside))
    layout = LoopLayout(initial, sequences, [*carried, *rows], updated, stacked, going, captured)
    inputs = [tensor for part in layout for tensor in part]
    op = "while_loop" if going else "scan"
    node = apply(op, *inputs, layout=list(map(len, layout)), **attrs)
    outputs = outputs_of(node, len(initial) + len(stacked))
    return outputs[: len(initial)], outputs[len(initial) :]


def _of_each_pass(inside: Sequence[Operation]) -> set[Operation]:
    """Those of a loop's nodes that are its own. Variables that it makes start outside it."""
    variables = [found for found in map(variable_of, inside) if found is not None]
    initializers = map(initializer_of, variables)
    starts = {item.inputs[-1] for item in initializers if isinstance(item, Operation)}
    return {node for node in inside if node_def(node).op.kind not in _SHARED} - starts


def used_from_outside(roots: Sequence[Operation], inside: set[Operation]) -> list[Operation]:
    """The nodes outside a loop or branch that it uses, in the order of use, variables aside."""
    pending, met = list(roots)[::-1], dict[Operation, None]()
    while pending:
        node = pending.pop()
        if node not in met:
            met[node] = None
            pending += reversed(dependencies(node)) if node in inside else ()
    return [
        node for node in met if node not in inside and node_def(node).op.kind is not Kind.VARIABLE
    ]


def _limited_loop(
    builder: GraphBuilder,
    initial: Sequence[Tensor],
    invariants: Sequence[Dims],
    condition: Condition,
    body: Body,
    limit: Tensor | int | None,
    growing: Sequence[tuple[int, int]],
) -> list[Tensor]:
    """If the limit is only known when the loop runs, that carries a count of its own."""
    attrs = {"growing": growing} if growing else {}
    if not isinstance(limit, Tensor):
        return _loop(
            builder, initial, invariants, [], body, condition, maximum_iterations=limit, **attrs
        )[0]
    final, _ = _loop(
        builder,
        [*initial, convert_to_tensor(0, limit.dtype)],
        [*invariants, ()],
        [],
        lambda carried, rows: ([*body(carried[:-1], rows)[0], carried[-1] + 1], []),
        lambda carried: (carried[-1] < limit) & condition(carried[:-1]),
        **attrs,
    )
    return final[:-1]


def _repeat_now(
    carried: list[Tensor], condition: Condition, body: Body, limit: Any
) -> list[Tensor]:
    passes = 0
    while condition(carried) and (limit is None or passes < limit):
        carried, passes = body(carried, [])[0], passes + 1
    return carried


def _scan_now(
    carried: list[Tensor], sequences: Sequence[Tensor], body: Body, reverse: bool
) -> Pass:
    order, passes = -1 if reverse else 1, []
    for rows in list(zip(*sequences))[::order]:
        carried, outputs = body(carried, rows)
        passes.append(outputs)
    if not passes:  # Only a trial pass can show the outputs' dtypes and shapes.
        _, outputs = body(carried, [zeros(shape(s)[1:], value_dtype(s)) for s in sequences])
        return carried, [tensor[None][:0] for tensor in outputs]
    return carried, [stack(list(column)) for column in zip(*passes[::order])]


def _limit(maximum_iterations: Any) -> int | Tensor | None:
    """A number, if that is known now."""
    if maximum_iterations is None:
        return None
    limit = maximum_iterations
    if isinstance(limit, Tensor) and value_dtype(limit).is_integer and not limit.rank:
        return limit if spec_of(limit).value is None else max(whole(limit, "maximum_iterations"), 0)
    if not isinstance(limit, int | np.integer) or limit < 0:
        raise errors.ValueError(f"maximum_iterations must be a count, not {limit!r}")
    return int(limit)
