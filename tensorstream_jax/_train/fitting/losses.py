"""Finding the losses of a training op, so that one that is not finite can stop `fit`."""

from collections.abc import Iterable, Sequence

from tensorstream_jax._core.registry import OPS, Kind, Spec
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.nodes import Operation, dependencies, post_order
from tensorstream_jax._graph.tensor import Tensor, node_def, spec_of


def loss_checks(train_ops: Sequence[Tensor], named: Iterable[Tensor]) -> list[Operation]:
    """A check of each tensor that `train_ops` differentiate, and of the `named` losses.

    Fetched after `train_ops`, these compute nothing anew, and one that fails undoes the step.
    """
    builder = builder_of(train_ops[0].graph)
    losses = [
        loss
        for node in post_order(map(builder.own, train_ops), _always_run)
        if node_def(node).op.kind is Kind.GRADIENT
        for loss in node.inputs[: node_def(node).attrs["targets"]]
    ]
    losses += map(builder.own, named)
    # With the same nodes as the last call, a session need not plan the step again.
    return [
        builder.loss_checks.setdefault(loss, _check(loss))
        for loss in dict.fromkeys(losses)
        if loss.dtype and loss.dtype.is_floating
    ]


def _always_run(node: Operation) -> Sequence[Operation]:
    # What a loss itself differentiates, as a gradient penalty does, is no loss.
    kind = node_def(node).op.kind
    return () if kind in (Kind.GRADIENT, Kind.BRANCH, Kind.LOOP) else dependencies(node)


def _check(loss: Operation) -> Operation:
    """It stays out of the graph's list of nodes, and so out of the user's files."""
    made, attrs = node_def(loss), {"message": "the loss is not finite"}
    spec = Spec(loss.dtype, spec_of(loss).dims)
    check = made.builder.describe(OPS["check_numerics"], (loss,), attrs, spec)
    check = check._replace(controls=(), device=made.device, internal=True, source=made.source)
    return Operation(check, loss.name)
