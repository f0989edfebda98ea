"""Finding the losses of a training op, so that one that is not finite can stop `fit`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.nodes import Operation, blame, dependencies, post_order
from tensorstream_jax._graph.tensor import Tensor, node_def


def losses_of(train_ops: Sequence[Tensor], named: Iterable[Tensor]) -> list[Operation]:
    """What `train_ops` differentiate, and the `named` losses. To be fetched after those."""
    builder = builder_of(train_ops[0].graph)
    losses = [
        loss
        for node in post_order(map(builder.own, train_ops), _always_run)
        if node_def(node).op.kind is Kind.GRADIENT
        for loss in node.inputs[: node_def(node).attrs["targets"]]
    ]
    losses += map(builder.own, named)
    return [loss for loss in dict.fromkeys(losses) if loss.dtype and loss.dtype.is_floating]


def require_finite(losses: Sequence[Operation], results: Sequence[Any], step: int) -> None:
    """`results` end with the losses of some steps, of which only the last, `step`, can be bad.

    A check within the step could undo it, but that would take up to half as long again.
    """
    for loss, values in zip(reversed(losses), reversed(results)):
        if not (finite := np.isfinite(values[-1])).all():
            cause = f"step {step}: the loss is {np.extract(~finite, values[-1])[0]}"
            raise blame(loss, errors.InvalidArgumentError(cause))


def _always_run(node: Operation) -> Sequence[Operation]:
    # What a loss itself differentiates, as a gradient penalty does, is no loss.
    kind = node_def(node).op.kind
    return () if kind in (Kind.GRADIENT, Kind.BRANCH, Kind.LOOP) else dependencies(node)
