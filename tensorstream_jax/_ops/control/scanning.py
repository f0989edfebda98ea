"""Loops over the rows of tensors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.literals import to_array
from tensorstream_jax._graph.build import builder_for, graph_of
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import GraphBuilder
from tensorstream_jax._graph.tensor import Tensor, spec_of
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.control.loop_values import (
    first_values,
    nested,
    next_values,
    require_callables,
)
from tensorstream_jax._ops.control.looping import Pass, common_length, scan_rows
from tensorstream_jax._ops.control.plumbing import stop_gradient


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """The values of `total = fn(total, row)` for each row of `elems`, stacked.

    `elems` and `initializer` may be nested lists, tuples and dicts; the result is nested like
    `initializer`. Without one, the first row is the first total. `reverse` goes from the last
    row to the first. `parallel_iterations`, `swap_memory` and `infer_shape` have no effect.
    """
    with _over_rows(name or "scan", fn, elems, initializer) as elems:
        template = elems if initializer is None else initializer

        def advance(carried: Sequence[Tensor], rows: Sequence[Tensor]) -> Pass:
            totals = next_values(
                template, fn(nested(template, carried), nested(elems, rows)), carried
            )
            return totals, totals

        sequences, initial = _sequences_and_start(elems, initializer, reverse)
        if isinstance(builder_for(sequences, initial), GraphBuilder) or sequences[0].shape[0]:
            _, totals = scan_rows(advance, sequences, initial, reverse)
        else:
            totals = [tensor[None][:0] for tensor in initial]
        if initializer is None:
            order = -1 if reverse else 1
            totals = [concat([a[None], rest][::order], 0) for a, rest in zip(initial, totals)]
        return nested(template, totals if back_prop else map(stop_gradient, totals))


def fold(fn: Callable[[Any, Any], Any], elems: Any, initializer: Any, reverse: bool) -> Any:
    """The last total of `scan`, without the memory for the others."""
    with _over_rows("while", fn, elems, initializer) as elems:
        template = elems if initializer is None else initializer

        def advance(carried: Sequence[Tensor], rows: Sequence[Tensor]) -> Pass:
            total = fn(nested(template, carried), nested(elems, rows))
            return next_values(template, total, carried), []

        total, _ = scan_rows(advance, *_sequences_and_start(elems, initializer, reverse), reverse)
        return nested(template, total)


def map_fn(fn: Callable[[Any], Any], elems: Any, name: str | None = None) -> Any:
    """The values of `fn(row)` for each row of `elems`, stacked, as one compiled loop.

    `elems` and the results of `fn` may be nested lists, tuples and dicts.
    """
    results = []

    def apply_to(_: Sequence[Tensor], rows: Sequence[Tensor]) -> Pass:
        results.append(fn(nested(elems, rows)))
        if not (outputs := first_values(results[-1])):
            raise errors.ValueError(f"fn must return at least one tensor, not {results[-1]!r}")
        return [], outputs

    with _over_rows(name or "map", fn, elems) as elems:
        _, stacked = scan_rows(apply_to, first_values(elems), [])
    return nested(results[0], stacked)


@contextmanager
def _over_rows(name: str, fn: Any, elems: Any, initializer: Any = None) -> Iterator[Any]:
    """The block of such a loop's nodes. Binds `elems`, with lists of numbers as arrays."""
    require_callables(fn=fn)
    elems = jax.tree.map(_plain, elems, is_leaf=_is_list_of_numbers)
    if not (jax.tree.leaves(elems) and (initializer is None or jax.tree.leaves(initializer))):
        raise errors.ValueError(
            "there must be at least one tensor in elems, and in any initializer"
        )
    leaves = jax.tree.leaves((elems, initializer))
    with entered(builder_for(leaves)), graph_of(leaves).name_scope(name):
        yield elems


def _sequences_and_start(elems: Any, initializer: Any, reverse: bool) -> Pass:
    """Without an initializer, the first row is the first total."""
    sequences = first_values(elems)
    common_length(list(map(spec_of, sequences)))
    if initializer is not None:
        return sequences, first_values(initializer)
    rest = [sequence[:-1] if reverse else sequence[1:] for sequence in sequences]
    return rest, [sequence[-1 if reverse else 0] for sequence in sequences]


def _is_list_of_numbers(value: Any) -> bool:
    return isinstance(value, list) and all(map(np.isscalar, jax.tree.leaves(value)))


def _plain(value: Any) -> Any:
    """A list of numbers as one array, where it would otherwise count as a structure."""
    return to_array(value) if isinstance(value, list) else value
