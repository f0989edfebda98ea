"""A program tied to one graph's variables, constants and placeholders."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.tracing.program import lay_out
from tensorstream_jax._compiler.walk.values import is_text
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.literals import to_host, to_result
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.variable import Cells, as_variable, initializer_of
from tensorstream_jax._runtime.compilation.churn import Churn
from tensorstream_jax._runtime.compilation.log import CompilationLog
from tensorstream_jax._runtime.compilation.programs import Program
from tensorstream_jax._runtime.devices import process
from tensorstream_jax._runtime.execution.novelty import RunFacts, cause_of
from tensorstream_jax._runtime.execution.randomness import ResidentKeys, Stream, next_keys
from tensorstream_jax._runtime.host.walk import HostWalk
from tensorstream_jax._runtime.planning import feeds as feeding


class Delivery(NamedTuple):
    """How fetched arrays reach the caller; `lent` are variables' own, which a run may donate."""

    computed: Callable[[Value], Any] = to_result
    lent: Callable[[Value], Any] = to_result


@dataclass
class History:
    """What a session knows of one computation: a plan on certain variables and placeholders.

    Attributes:
        host: The way to run the plan without compiling it, once that has been asked for.
        last: The last run that took no fast path.
        runs: How often the latest fetches have been run.
        node_count: The graph's, when those were planned.
        has_new_ops: Whether those were made after the session had planned its previous run.
    """

    log: CompilationLog
    churn: Churn = field(default_factory=Churn)
    host: HostWalk | None = None
    last: RunFacts | None = None
    runs: int = 0
    node_count: int = 0
    has_new_ops: bool = False


def only_initialises(plan: Plan, nodes: Sequence[Operation]) -> bool:
    """Whether the plan writes variables, and only by their initializers."""
    return 0 < len(plan.of_kind(Kind.STATEFUL)) == _initializer_count(plan, nodes)


def _initializer_count(plan: Plan, nodes: Sequence[Operation]) -> int:
    variables = (as_variable(nodes[index]) for index in plan.of_kind(Kind.VARIABLE))
    writes = {nodes[index] for index in plan.of_kind(Kind.STATEFUL)}
    return len(writes.intersection(map(initializer_of, variables)))


class BoundProgram:
    """Gathers a program's arguments, and stores what it writes.

    Attributes:
        nodes: The node behind each instruction.
        feeds: For each key of the feed, its placeholder; None if the run does not need it.
        cells: Those of the plan's `variables`.
        constants: On their devices, but for initial values, which would take room there for ever.
        may_donate: Whether stages that can update the variables in place may do so.
    """

    def __init__(
        self,
        program: Program,
        nodes: Sequence[Operation],
        feeds: Sequence[Operation | None],
        constants: Sequence[Value],
        streams: Sequence[Stream],
        delivery: Delivery,
        history: History,
        cell_of: Cells,
    ) -> None:
        self.history = history
        self.program, self.placement, self.delivery = program, program.placement, delivery
        self.nodes, self.feeds, self.constants, self.streams = nodes, feeds, constants, streams
        self.store = builder_of(nodes[0].graph).store
        self.variables = [nodes[index] for index in program.spec.plan.of_kind(Kind.VARIABLE)]
        self.cells = list(map(cell_of, self.variables))
        self.resident_keys = ResidentKeys(streams, self.placement.place) if streams else None
        self.only_initialises = only_initialises(program.spec.plan, nodes)
        # Hosts may disagree on initial values, which only `commit` settles.
        disagree = self.placement.spans_hosts and _initializer_count(program.spec.plan, nodes)
        self.may_donate = not (self.placement.spread or disagree)
        self._conversions = [self._conversion(placeholder) for placeholder in feeds]
        self._copies_feeds = False
        self._layout: object = None
        self._variable_shapes: tuple[Dims, ...] = ()
        self._fast_paths: dict[Hashable, Any] = {}  # By the feeds' signature, for this layout.

    def convert(self, fed: Iterable[Any]) -> tuple[list[Value], Hashable]:
        """The needed feeds as arrays, and their signature."""
        if process.is_forked:
            raise process.fork_error()
        self.history.runs += 1
        feeds, signature = [], []
        for conversion, value in zip(self._conversions, fed):
            if conversion is None:
                continue
            placeholder, dtype, takes_floats = conversion
            kind = type(value)
            if kind is np.ndarray and value.dtype is dtype:
                feeds.append(value.copy() if self._copies_feeds else value)
                signature.append(value.shape)
            elif kind is float and takes_floats:
                feeds.append(np.array(value, dtype))
                signature.append(())
            else:
                array = self.placement.place_feed(feeding.convert(placeholder, value), placeholder)
                feeds.append(array)
                signature.append(feeding.signature(array))
        return feeds, tuple(signature)

    def _conversion(self, placeholder: Operation | None) -> tuple[Operation, Any, bool] | None:
        """With the dtype in which arrays pass as they are, and whether Python floats nearly do."""
        if placeholder is None or placeholder.dtype is None:
            return None
        dtype = placeholder.dtype.as_numpy_dtype
        if dtype.hasobject or self.placement.is_parallel:
            return placeholder, None, False
        return placeholder, dtype, placeholder.dtype.is_floating

    def upload(self, position: int, value: Any) -> Any:
        """The value for one of `feeds`, on its way to the devices if it has to go there."""
        placeholder = self.feeds[position]
        if not self.placement.uploads or placeholder is None or feeding.is_graph_tensor(value):
            return value
        return self.placement.upload(feeding.convert(placeholder, value), placeholder)

    def arguments(self, feeds: Sequence[Value]) -> list[Value]:
        keys, constants = next_keys(self.streams) if self.streams else None, self.constants
        if keys is not None and self.placement.spans_hosts:
            keys = self.placement.place(keys)
        if self.only_initialises and self.placement.is_parallel:
            nodes = [self.nodes[index] for index in self.program.spec.constants]
            shardings = map(self.placement.constant_sharding, nodes)
            constants = list(map(self._placed, constants, nodes, shardings))
        return lay_out((cell.value for cell in self.cells), feeds, constants, keys)

    def prepare(self, feeds: Sequence[Value]) -> None:
        """Check the feeds' shapes, and see that the variables are on their devices."""
        self.history.log.warn_if_due()
        for placeholder, value in zip([p for p in self.feeds if p is not None], feeds):
            feeding.check_shape(placeholder, value.shape)
        if self._layout is self.store.layout:
            return
        self._fast_paths.clear()
        values = [cell.value for cell in self.cells]
        placed = [self._at_home(value, position) for position, value in enumerate(values)]
        if any(new is not old for new, old in zip(placed, values)):
            self.store.write(self.cells, placed)
        self._variable_shapes = tuple(None if value is None else value.shape for value in placed)
        self._layout = self.store.layout

    def first_path(self, signature: Hashable) -> tuple[Hashable, ...]:
        """The key of the first stage, after `prepare`."""
        return self._variable_shapes, signature

    @contextmanager
    def watched(self, feeds: Sequence[Value]) -> Iterator[RunFacts]:
        """Around a run that may compile, after `prepare`. The run completes the facts."""
        spec, history = self.program.spec, self.history
        shapes = dict(zip(spec.fed, (feed.shape for feed in feeds)))
        shapes.update(zip(spec.plan.of_kind(Kind.VARIABLE), self._variable_shapes))
        facts = RunFacts(self.program, self.nodes, shapes)
        with history.log.watching(
            functools.partial(cause_of, facts, history.last, history.has_new_ops)
        ):
            yield facts
        history.last = facts

    def host_walk(self) -> HostWalk | None:
        """The way to run the plan without compiling it, if there is one."""
        placement, history = self.placement, self.history
        plain = placement.varies_effort and placement.precision == "float32"
        if not plain or placement.spans_hosts or jax.debug_nans.value or jax.debug_infs.value:
            return None
        history.host = history.host or HostWalk(self.program.spec.plan, self.only_initialises)
        return history.host if history.host.is_usable else None

    def commit(self, written: Iterable[int], values: Iterable[Value]) -> None:
        """Store new values, which may be of any shape, in the variables at those positions."""
        cells, placed = [], []
        for position, value in zip(written, values):
            is_split = not self.placement.variable_sharding(position).is_fully_replicated
            if is_text(value) or (
                self.placement.spans_hosts and not (is_split and self.may_donate)
            ):
                value = to_host(value).copy()
            cells.append(self.cells[position])
            placed.append(self._at_home(value, position))
        if cells:
            self.store.write(cells, placed)

    def _at_home(self, value: Value, position: int) -> Value:
        sharding = self.placement.variable_sharding(position)
        return self._placed(value, self.variables[position], sharding)

    def _placed(self, value: Value, node: Operation, sharding: Any) -> Value:
        if value is None or is_text(value):
            return value
        return self.placement.place_agreed(value, node, sharding)
