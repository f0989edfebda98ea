"""Checking the arguments of `run_steps`, before any step runs."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.registry import Value
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._runtime.planning import feeds as feeding
from tensorstream_jax._runtime.steps.stepping import Steps


def plan_steps(
    prepare: Callable[..., PreparedRun],
    tensors: Sequence[Tensor],
    step_feeds: Mapping[Any, Any],
    feed_dict: Mapping[Any, Any],
    carry: Mapping[Any, Tensor],
    steps: int | None,
    watched: int = 0,
) -> tuple[Steps, int]:
    """The steps to run, and how many. `Roles` explains `watched`."""
    if not tensors:
        raise errors.ValueError("there is nothing to fetch")
    graph = tensors[0].graph
    constant = [feeding.fed_node(graph, key) for key in feed_dict]
    stepped = [feeding.fed_node(graph, key) for key in step_feeds]
    series = [as_rows(*pair) for pair in zip(stepped, step_feeds.values())]
    fed_tensors = {p: v for p, v in zip(constant, feed_dict.values()) if feeding.is_graph_tensor(v)}
    carried = {}
    for result, (key, tensor) in enumerate(carry.items(), len(tensors)):
        placeholder = feeding.fed_node(graph, key)
        if placeholder not in constant or placeholder in fed_tensors:
            raise errors.ValueError(
                f"carried {placeholder.name!r} needs a first value in feed_dict"
            )
        if not isinstance(tensor, Tensor) or tensor.dtype != placeholder.dtype:
            raise errors.ValueError(f"cannot carry {tensor!r} into {placeholder!r}")
        carried[constant.index(placeholder)] = result
    count = _count(stepped, series, steps)
    prepared = prepare((*tensors, *carry.values()), [*constant, *stepped], fed_tensors)
    fed = [*feed_dict.values(), *[None] * len(series)]
    by_position = dict(enumerate(series, len(constant)))
    return Steps(prepared, fed, by_position, carried, len(tensors), watched), count


def as_rows(placeholder: Operation, value: Any) -> Value:
    """`value` in the placeholder's dtype, with a leading axis. It is copied only if need be."""
    dtype = value_dtype(placeholder).as_numpy_dtype
    if feeding.is_graph_tensor(value):
        raise errors.TypeError(f"the rows for {placeholder.name!r} must be an array, not a tensor")
    ready = isinstance(value, np.ndarray) and value.dtype == dtype and not dtype.hasobject
    rows = np.asarray(value) if ready else feeding.convert(placeholder, value)
    if rows.ndim == 0:
        raise errors.ValueError(f"the value for {placeholder.name!r} needs a leading axis")
    return rows


def _count(placeholders: Sequence[Operation], series: Sequence[Value], steps: int | None) -> int:
    lengths = {len(rows) for rows in series}
    if len(lengths) > 1:
        listed = ", ".join(f"{p.name!r} has {len(rows)}" for p, rows in zip(placeholders, series))
        raise errors.ValueError(f"step_feeds differ in their number of steps: {listed}")
    if steps is None:
        if not lengths:
            raise errors.ValueError("give steps or step_feeds, to say how many steps to run")
        return lengths.pop()
    if not isinstance(steps, Integral) or steps < 0:
        raise errors.ValueError(f"steps must be a whole number from 0, not {steps!r}")
    if lengths and steps > min(lengths):
        raise errors.ValueError(f"steps is {steps}, but step_feeds hold only {min(lengths)}")
    return int(steps)
