"""What all metrics share: totals in local variables, and a formula of those totals."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import composite, graph_of
from tensorstream_jax._graph.graph import GraphKeys, runs_in_order
from tensorstream_jax._graph.nodes import post_order
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable, local_variable
from tensorstream_jax._graph.variable_scope import variable_scope
from tensorstream_jax._metrics.batch import Batch, aligned, checked
from tensorstream_jax._ops.array.filling import zeros
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.control.plumbing import identity

Collections = Iterable[str] | None


class Metric(NamedTuple):
    """How one kind of metric is computed."""

    name: str
    totals: Sequence[str]
    additions: Callable[[Batch], Sequence[Tensor]]  # What a batch adds to each total.
    formula: Callable[..., Tensor]  # Of the totals.
    shape: Sequence[int] = ()  # Of each total.
    takes_text: bool = False


def stream(
    metric: Metric,
    data: Mapping[str, Any],
    weights: Any,
    metrics_collections: Collections,
    updates_collections: Collections,
    name: str | None,
) -> tuple[Tensor, Tensor]:
    """The value and the update op. `data` has the labels, if any, then the values, by name."""
    if runs_in_order():
        raise errors.FailedPreconditionError(
            f"metrics.{metric.name} needs a graph and a session; it does not work eagerly or in "
            "a function"
        )
    keys = _keys(metrics_collections, "metrics"), _keys(updates_collections, "updates")
    with graph_of(*data.values(), weights).as_default() as graph:
        inputs = checked(data, weights, metric.takes_text)
        with variable_scope(name, metric.name):
            with composite(None):
                totals = [
                    local_variable(total, lambda: zeros(metric.shape, Types.float32))
                    for total in metric.totals
                ]
                current, updated = accumulate(metric, totals, inputs)
                before, after = metric.formula(*current), metric.formula(*updated)
            results = identity(before, name="value"), identity(after, name="update_op")
    for result, collections in zip(results, keys):
        for key in collections:
            graph.add_to_collection(key, result)
    return results


def accumulate(
    metric: Metric, totals: Sequence[Variable], inputs: Sequence[Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """The totals as they are, and after counting the batch that `checked` gave."""
    # Under this dependency the totals are read afresh, so a value fetched after the update includes
    # it. And whatever leaves out the totals, as freezing does, also leaves out all that is computed
    # for them.
    with totals[0].graph.control_dependencies(totals[:1]):
        current, batch = list(map(identity, totals)), aligned(*inputs)
    added = metric.additions(batch)
    return current, [total.assign_add(amount) for total, amount in zip(totals, added)]


def metric_variables(value: Tensor) -> list[Variable]:
    """The local variables that a metric's value is computed from. Their initializers reset it."""
    needed = set(post_order([value.op], lambda node: node.inputs))
    return [v for v in value.graph.get_collection(GraphKeys.LOCAL_VARIABLES) if v.op in needed]


def half_of_metric(tensor: Tensor) -> str | None:
    """`"value"` or `"update_op"`, if `tensor` is one of the two that a metric's call returns."""
    half = tensor.name.rpartition("/")[2]
    return half if half in ("value", "update_op") and metric_variables(tensor) else None


def share(part: Tensor, whole: Tensor) -> Tensor:
    """`part / whole`, or 0 where nothing has been counted."""
    is_empty = whole <= 0
    return where(is_empty, 0.0, part / where(is_empty, 1.0, whole))


def _keys(collections: Collections, kind: str) -> list[str]:
    if collections is None:
        return []
    keys = [collections] if isinstance(collections, str) else collections
    return list(dict.fromkeys(listed(keys, f"{kind}_collections")))
