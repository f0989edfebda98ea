"""What is run on each batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._graph.nodes import Operation, blame
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._runtime.planning import feeds as feeding
from tensorstream_jax._runtime.session import Session, prepare_run

Feed = Mapping[Any, Any]


class Job:
    """Tensors to fetch, the feeds that hold for every batch, and losses that must stay finite."""

    def __init__(
        self,
        session: Session,
        tensors: Sequence[Tensor],
        feed_dict: Feed | None,
        losses: Sequence[Operation] = (),
    ) -> None:
        if not isinstance(feed_dict, Mapping | None):
            raise errors.TypeError(f"a feed maps placeholders to values, but is {feed_dict!r}")
        self.session, self.tensors, self.losses = session, (*tensors, *losses), losses
        self.feed_dict = self.placeholders(feed_dict or {})

    def placeholders(self, feed: Feed) -> dict[Operation, Any]:
        graph = self.tensors[0].graph
        return {feeding.fed_node(graph, key): value for key, value in feed.items()}

    def with_constants(self, batch: Mapping[Operation, Any]) -> dict[Operation, Any]:
        if twice := [placeholder.name for placeholder in batch if placeholder in self.feed_dict]:
            raise errors.ValueError(f"placeholder {twice[0]!r} is fed twice")
        return {**self.feed_dict, **batch}

    def prepare(self, fed: Mapping[Operation, Any]) -> PreparedRun:
        stand_ins = {p: v for p, v in fed.items() if feeding.is_graph_tensor(v)}
        return prepare_run(self.session, self.tensors, list(fed), stand_ins)

    def require_feeds(self, batch: Mapping[Operation, Any]) -> None:
        """Refuse the feeds that a run would. Nothing is run, as that would use up random draws."""
        fed = self.with_constants(batch)
        prepared = self.prepare(fed)
        plan = prepared.program.spec.plan
        needed = set(plan.fetches)
        for index in reversed(range(len(plan.instructions))):
            if index not in needed:
                continue
            node = prepared.nodes[index]
            needed.update(plan[index].controls, plan[index].strict_inputs())
            if plan[index].op.kind is Kind.PLACEHOLDER:
                if node not in fed:
                    cause = "a value must be fed, by validation_data or validation_feed_dict"
                    raise blame(node, errors.ValueError(cause))
                feeding.check_shape(node, feeding.convert(node, fed[node]).shape)
