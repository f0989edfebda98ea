"""The session: what users run graphs with."""

from __future__ import annotations

import functools
import os
import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from operator import attrgetter
from typing import Any, Self
from weakref import WeakSet

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.options import PRECISIONS
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.graph import Graph, builder_of, unviewed
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor, node_def
from tensorstream_jax._graph.variable import Cells, cell_of
from tensorstream_jax._runtime.compilation.log import CompilationLog, CompilationReport
from tensorstream_jax._runtime.devices import hosts
from tensorstream_jax._runtime.devices.lookup import Device, describe, local_devices
from tensorstream_jax._runtime.devices.placement import Placement
from tensorstream_jax._runtime.execution.bound_program import Delivery
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._runtime.execution.profiling import Profile, dump
from tensorstream_jax._runtime.execution.run_cache import RunCache
from tensorstream_jax._runtime.planning import fetches as fetching
from tensorstream_jax._runtime.planning.feeds import TensorFed, is_graph_tensor
from tensorstream_jax._runtime.steps.step_feeds import plan_steps
from tensorstream_jax._runtime.steps.stepping import stacked

_NO_FEED: Mapping[Any, Any] = {}


class Session:
    """Runs any graph. Variable values belong to the graph, and are shared by all sessions.

    Args:
        evaluator: The gem's names of evaluators change nothing. A `Graph` here is where fetched
            names are looked up, and is the default inside `with`.
        thread_pool_class: Accepted for the gem's sake; changes nothing.
        log_device_placement: Print each node's device when a run is first planned.
        profile_enabled: Run op by op, keeping each node's value and time. This is slow.
        devices: A device string, a list of them, or `"all"`. By default JAX's default device:
            the first accelerator, else the CPU. Several devices share the rows of each feed whose
            placeholder leaves its leading size open, and give the results that one would.
        allow_soft_placement: Run ops that are meant for an absent device on the default one.
        precision: `"float32"`, or the faster `"tf32"` or `"bfloat16"`, for the products and
            convolutions of float32 tensors. `"mixed_bfloat16"` also keeps the activations
            between products in bfloat16. Variables and results stay float32.
        mesh: Arranges the devices along named axes, as in `{"batch": 2, "model": 4}`. Batches
            are split along the first. By default there is one axis, `"batch"`.
        shard_variables: Splits variables of over 1,024 elements, and their optimizers' slots,
            over the devices. `True` splits each over all of them, and the name of an axis of the
            mesh over that one. A dict maps variables, or patterns of names such as `"dense/*"`,
            to one of those, to `False`, to the number of the variable's axis that is split, or
            to a `jax.sharding.PartitionSpec`. With this or `mesh`, `devices` defaults to `"all"`.

    Attributes:
        closed: Whether `close` has been called.
    """

    def __init__(
        self,
        evaluator: Any = None,
        thread_pool_class: Any = None,
        log_device_placement: bool = False,
        profile_enabled: bool = False,
        *,
        devices: str | Sequence[str] | None = None,
        allow_soft_placement: bool = False,
        precision: str = "float32",
        mesh: Mapping[str, int] | None = None,
        shard_variables: bool | str | Mapping[Any, Any] = False,
    ) -> None:
        if precision not in PRECISIONS:
            raise errors.ValueError(f"precision must be one of {PRECISIONS}, not {precision!r}")
        self.closed = False
        self._graph = graph if isinstance(graph := unviewed(evaluator), Graph) else None
        self._blocks = ExitStack()
        soft = bool(allow_soft_placement)
        self._placement = Placement.of_session(devices, precision, soft, mesh, shard_variables)
        self._entropy = secrets.randbits(63)
        if self._placement.spans_hosts:
            self._entropy = int(hosts.from_first(np.int64(self._entropy)))
        self._logs_placement = log_device_placement
        self._profile = Profile() if profile_enabled else None
        self._compilations = CompilationLog()
        self._cells: Cells = cell_of
        self._graphs: WeakSet[Graph] = WeakSet()
        self._last: tuple[Sequence[Tensor], Sequence[Any]] = (), ()

    def run(self, *fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Compute tensors. If this raises, no variable has changed.

        Args:
            fetches: Tensors, or nested lists, tuples and dicts of them. They are computed from
                left to right, and each node at most once.
            feed_dict: Values for placeholders, or in place of any other tensors. Names will do
                as keys.

        Returns:
            For one fetch its value, and for several a list. A value is a NumPy array, a NumPy
            scalar, a string, or `None` for an op without one.
        """
        # The usual calls, with one tensor or a flat list of them, need no restructuring.
        single = len(fetches) == 1
        if single and type(fetches[0]) is list:
            single, tensors = False, tuple(fetches[0])
        else:
            tensors = fetches
        feed = _NO_FEED if feed_dict is None else feed_dict
        try:
            runs = node_def(tensors[0]).builder.run_caches[self].runs
            prepared = runs.get((tensors, *feed.keys()))
        except (AttributeError, LookupError, TypeError):
            prepared = None
        if prepared is None or self._profile is not None:
            return self._run_any(fetches, feed_dict)
        try:
            values = prepared.run(feed.values())
        except TensorFed:
            values = None
        if values is None:
            return self._run_any(fetches, feed_dict)
        self._last = tensors, values
        return values[0] if single else list(values)

    def run_steps(
        self,
        *fetches: Any,
        step_feeds: Mapping[Any, Any] | None = None,
        feed_dict: Mapping[Any, Any] | None = None,
        carry: Mapping[Any, Tensor] | None = None,
        steps: int | None = None,
    ) -> Any:
        """The same as one `run` per step, but compiled as one loop where that is faster.

        If a step raises, the steps before it stand, and the error names it, counting from 0.

        Args:
            fetches: As for `run`.
            step_feeds: Feeds with a leading step axis: each step takes one row.
            feed_dict: Feeds that hold for every step.
            carry: Maps placeholders to tensors. Each step is fed the tensor's value from the
                step before, and the first step the placeholder's value in `feed_dict`.
            steps: How many steps to run; by default the length of `step_feeds`.

        Returns:
            The fetched values, each stacked on a leading step axis; or a list of them, where
            their shape changes from step to step.
        """
        wanted = fetches[0] if len(fetches) == 1 else list(fetches)
        tensors = fetching.leaves(wanted, self._graph)
        runner, count = plan_steps(
            functools.partial(prepare_run, self),
            tensors,
            step_feeds or {},
            feed_dict or {},
            carry or {},
            steps,
        )
        chunks = [chunk.results for chunk in runner.run(count)]
        values = [stacked(t, [chunk[i] for chunk in chunks]) for i, t in enumerate(tensors)]
        return fetching.restructure(wanted, iter(values))

    def make_callable(self, fetches: Any, feed_list: Sequence[Any] = ()) -> Callable[..., Any]:
        """A function that runs `fetches`, given the values of `feed_list` by position."""
        keys = tuple(feed_list)
        if tensors := tuple(fetching.leaves(fetches, self._graph)):
            prepare_run(self, tensors, keys)  # Mistakes show now, not at the first call.

        def call(*values: Any) -> Any:
            if len(values) != len(keys):
                raise errors.TypeError(f"expected {len(keys)} values to feed, got {len(values)}")
            return self.run(fetches, feed_dict=dict(zip(keys, values)))

        return call

    def _run_any(self, fetches: tuple[Any, ...], feed_dict: Mapping[Any, Any] | None) -> Any:
        wanted, feed = fetching.split_feed(fetches, feed_dict)
        tensors = tuple(fetching.leaves(wanted, self._graph))
        require_open(self)
        values: list[Any] = []
        if tensors:
            fed_tensors = {key: value for key, value in feed.items() if is_graph_tensor(value)}
            prepared = prepare_run(self, tensors, list(feed), fed_tensors)
            if self._profile is None:
                values = prepared.run(feed.values())
            else:
                values = self._profile.run(prepared, feed.values())
        self._last = tensors, values
        return fetching.restructure(wanted, iter(values))

    def close(self) -> None:
        """Refuse further runs. The variables live on in their graph."""
        self.closed = True
        for graph in list(self._graphs):
            builder_of(graph).run_caches.pop(self, None)

    def __enter__(self) -> Self:
        if self._graph is not None:
            self._blocks.enter_context(self._graph.as_default())
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.close()
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a new session with the same settings."""
        placement = self._placement
        settings: dict[str, Any] = {
            "log_device_placement": self._logs_placement,
            "profile_enabled": self._profile is not None,
            "devices": "all" if placement.spans_hosts else list(map(describe, placement.devices)),
            "allow_soft_placement": placement.soft,
            "precision": placement.precision,
            "mesh": dict(placement.axes),
            "shard_variables": {pattern: rule for pattern, rule, _ in placement.rules},
        }
        return (
            functools.partial(Session, **settings),
            (),
            {"_graph": self._graph, "closed": self.closed},
        )

    def clear_session_cache(self) -> None:
        """Drop the plans and compiled code of the graphs that this session has run."""
        for graph in list(self._graphs):
            builder_of(graph).forget_runs()
            builder_of(graph).programs = None

    def compilation_report(self) -> CompilationReport:
        """What this session's runs have compiled, how long it took, and what was new."""
        return self._compilations.report()

    def list_devices(self) -> list[Device]:
        """The devices of this machine."""
        return [describe(device) for device in local_devices()]

    @property
    def last_session_context(self) -> dict[str, Any]:
        """The last run's values by node name: its fetches or, when profiling, every node."""
        fetched = {tensor.op.name: value for tensor, value in zip(*self._last)}
        return fetched if self._profile is None else {**self._profile.values, **fetched}

    def dump_ops(self, tensor: Tensor, selector: Callable[[str, Operation], object] | None) -> str:
        """A line `NAME FORMULA = VALUE` for each node of the last run that `selector` accepts."""
        return dump(tensor.graph, self.last_session_context, selector)

    def dump_user_ops(self, tensor: Tensor) -> str:
        """`dump_ops` for the nodes that the user made."""
        return self.dump_ops(tensor, lambda _, node: not node.internal)

    def dump_internal_ops(self, tensor: Tensor) -> str:
        """`dump_ops` for the nodes that the package made."""
        return self.dump_ops(tensor, lambda _, node: node.internal)

    def graph_ml(self, tensor: Tensor, filename: str | os.PathLike[str]) -> None:
        """Draw a tensor and its ancestors, with the last run's values. See `Graphml`."""
        hooks.functions["write_graphml"](filename, tensor, self)

    @staticmethod
    def default_session() -> Session:
        """The session that `Tensor.eval` uses."""
        chosen = jax.default_device.value
        if _shared_session(chosen).closed:
            _shared_session.cache_clear()
        return _shared_session(chosen)


graph_of_names: Callable[[Session], Graph | None] = attrgetter("_graph")
placement_of: Callable[[Session], Placement] = attrgetter("_placement")


def cells_of(session: Session | None) -> Cells:
    """Where a session's variables keep their values: in their graph, but for `compat.v1`."""
    return cell_of if session is None else session._cells


def only_runs_prepared(session: Session) -> bool:
    """Whether `run` adds nothing to a prepared run, as it does to profile, and in a subclass."""
    return type(session).run is Session.run and session._profile is None


def wait_for_other_hosts(session: Session | None) -> None:
    """Before reading a checkpoint, which process 0 may still be writing."""
    if session is not None and session._placement.spans_hosts:
        hosts.wait_for_all()


def require_open(session: Session) -> None:
    if session.closed:
        raise errors.FailedPreconditionError("the session is closed")


def require_session(session: Any) -> Session:
    if not isinstance(session, Session):
        raise errors.TypeError(f"the first argument must be a session, not {session!r}")
    require_open(session)
    return session


def prepare_run(
    session: Session,
    tensors: tuple[Tensor, ...],
    feed_keys: Sequence[Any],
    fed_tensors: Mapping[Any, Tensor] = _NO_FEED,
) -> PreparedRun:
    require_open(session)
    return run_cache_of(session, tensors[0].graph).prepare(tensors, feed_keys, fed_tensors)


def run_cache_of(session: Session, graph: Graph) -> RunCache:
    builder = builder_of(graph)
    if session not in builder.run_caches:
        settings = session._placement, session._entropy, Delivery(), session._compilations
        builder.run_caches.setdefault(
            session, RunCache(builder, *settings, session._logs_placement, session._cells)
        )
        session._graphs.add(builder.graph)
    cache: RunCache = builder.run_caches[session]
    return cache


class _Defaults(threading.local):
    def __init__(self) -> None:
        self.sessions: list[Session] = []  # Those of `compat.v1` that `eval` uses, innermost last.


defaults = _Defaults()


class ReportTool:
    """Reports on sessions made with `profile_enabled=True`."""

    @staticmethod
    def profile_for(session: Session, order_by: str = "slowest") -> list[list[Any]]:
        """Rows `[name, op, nanoseconds, static shape]` for the nodes of the last run.

        The slowest come first, or with any other `order_by` the fastest. An op's first run
        includes compiling it, so profile a later one.
        """
        if session._profile is None:
            raise errors.FailedPreconditionError("make the session with profile_enabled=True")
        return sorted(session._profile.rows, key=lambda row: row[2], reverse=order_by == "slowest")


@functools.cache
def _shared_session(_default_device: object) -> Session:
    return Session()


def session(
    evaluator: Any = None,
    thread_pool_class: Any = None,
    log_device_placement: bool = False,
    profile_enabled: bool = False,
    *,
    devices: str | Sequence[str] | None = None,
    allow_soft_placement: bool = False,
    precision: str = "float32",
    mesh: Mapping[str, int] | None = None,
    shard_variables: bool | str | Mapping[Any, Any] = False,
) -> Session:
    """A new `Session`, which see. Leaving `with ts.session()` closes it."""
    return Session(
        evaluator,
        thread_pool_class,
        log_device_placement,
        profile_enabled,
        devices=devices,
        allow_soft_placement=allow_soft_placement,
        precision=precision,
        mesh=mesh,
        shard_variables=shard_variables,
    )


@hooks.provide
def evaluate(tensor: Tensor, feed_dict: Mapping[Any, Any] | None) -> Any:
    session = defaults.sessions[-1] if defaults.sessions else Session.default_session()
    return session.run(tensor, feed_dict=feed_dict)
