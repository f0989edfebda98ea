"""Sessions that run one graph, and own the values of its variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, Self

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.graph import Graph as EngineGraph, builder_of
from tensorstream_jax._graph.tensor import Tensor as EngineTensor, settled, spec_of
from tensorstream_jax._graph.variable import OwnCells, Variable
from tensorstream_jax._ops.common.rules import all_encoded
from tensorstream_jax._runtime import session as engine
from tensorstream_jax._runtime.planning.feeds import FeedError, is_graph_tensor
from tensorstream_jax._runtime.planning.fetches import restructure
from tensorstream_jax._runtime.session import defaults, prepare_run
from tensorstream_jax._summary.ops import is_plain_summary, summarize
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.errors import StateError, as_op_error
from tensorstream_jax._v1.core.graphs import Graph
from tensorstream_jax._v1.core.missing import attribute_error
from tensorstream_jax._v1.core.naming import ledger_of
from tensorstream_jax._v1.core.tensors import Operation
from tensorstream_jax._v1.data.feeding import Feeder
from tensorstream_jax._v1.data.pipelines import Run
from tensorstream_jax._v1.state.config import ConfigProto

__all__ = ["InteractiveSession", "Session", "get_default_session"]


class Session(engine.Session):
    """Runs one graph. Its variables start without values, whatever other sessions hold.

    `devices`, `precision`, `mesh` and `shard_variables` are not TensorFlow's: see `ts.Session`.
    """

    _graph: EngineGraph

    def __init__(
        self,
        target: str = "",
        graph: Graph | None = None,
        config: ConfigProto | None = None,
        *,
        devices: str | Sequence[str] | None = None,
        precision: str = "float32",
        mesh: Mapping[str, int] | None = None,
        shard_variables: bool | str | Mapping[Any, Any] = False,
    ) -> None:
        if target:
            cause = (
                f"target {target!r} is not supported; pass a graph as graph=, a config as config="
            )
            raise errors.NotImplementedError(cause)
        own = EngineGraph.get_default_graph() if graph is None else unwrap(graph)
        if not isinstance(own, EngineGraph):
            raise errors.TypeError(f"graph must be a tf.Graph, not {graph!r}")
        config = config or ConfigProto()
        super().__init__(
            own,
            log_device_placement=config.log_device_placement,
            devices="/cpu:0" if config.device_count.get("GPU") == 0 else devices,
            allow_soft_placement=config.allow_soft_placement,
            precision=precision,
            mesh=mesh,
            shard_variables=shard_variables,
        )
        self._cells = OwnCells()
        self._feeder: Feeder | None = None

    @property
    def graph(self) -> Graph:
        graph: Graph = wrap(self._graph)
        return graph

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def()

    def run(  # type: ignore[override]
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        """Compute `fetches`, which may be nested. A fetched variable gives its value afterwards."""
        if self.closed:
            raise StateError("the session is closed")
        if not isinstance(feed_dict, Mapping | None):
            raise errors.TypeError(
                f"the second argument of run is the feed_dict, not {feed_dict!r}; "
                "put several fetches in a list"
            )
        wanted = list(self._leaves(fetches))
        feed = dict(pair for item in (feed_dict or {}).items() for pair in self._fed(*item))
        values = self._runner()(tuple(map(settled, wanted)), feed) if wanted else ()
        return restructure(fetches, (_result(*pair, feed) for pair in zip(wanted, values)))

    def _runner(self) -> Run:
        """Only a graph with iterators pays for looking after them."""
        if not ledger_of(self._graph).iterators:
            return self._compute
        if self._feeder is None:
            with builder_of(self._graph).store.lock:
                self._feeder = self._feeder or Feeder(self._graph, self._compute)
        return self._feeder.run

    def _compute(self, tensors: tuple[EngineTensor, ...], feed: dict[Any, Any]) -> list[Any]:
        try:
            values = self._values(tensors, feed)
        except FeedError:
            raise
        except errors.TensorStreamError as error:
            failure = as_op_error(error)
        else:
            for position, tensor in enumerate(tensors):
                if isinstance(tensor, Variable) and tensor not in feed:
                    values[position] = self._cells(tensor).read()
            return values
        raise failure

    def _values(self, tensors: tuple[EngineTensor, ...], feed: dict[Any, Any]) -> list[Any]:
        """Summaries are written afterwards. Within the run they would cut it into two stages."""
        parts: dict[Any, Any] = {
            t: t.inputs for t in tensors if is_plain_summary(t) and t not in feed
        }
        if not parts:
            return prepare_run(self, tensors, list(feed)).run(feed.values())
        wanted = tuple(dict.fromkeys(part for t in tensors for part in parts.get(t, [t])))
        found = dict(zip(wanted, self._values(wanted, feed)))
        found |= {t: summarize(t, [found[part] for part in parts[t]]) for t in parts}
        return [found[tensor] for tensor in tensors]

    def _leaves(self, fetches: Any) -> Iterator[EngineTensor]:
        if isinstance(fetches, EngineTensor):
            yield self._own(fetches, errors.ValueError)
        elif isinstance(fetches, list | tuple | Mapping):
            for item in fetches.values() if isinstance(fetches, Mapping) else fetches:
                yield from self._leaves(item)
        elif isinstance(fetches, str):
            try:
                yield self.graph.as_graph_element(fetches)
            except errors.KeyError as error:
                raise errors.ValueError(f"cannot fetch {fetches!r}: {error}") from None
        else:
            raise errors.TypeError(
                f"cannot fetch {fetches!r}: a fetch is a tensor, an operation, a name, or a list, "
                "tuple or dict of them"
            )

    def _fed(self, key: Any, value: Any) -> Iterator[tuple[EngineTensor, Any]]:
        """The tensors of a key, which may be nested, each with its array."""
        if isinstance(key, tuple):
            if len(key) != len(value):
                raise errors.ValueError(f"cannot feed {len(value)} values to {key!r}")
            for pair in zip(key, value):
                yield from self._fed(*pair)
            return
        if isinstance(key, str):
            try:
                key = self.graph.get_tensor_by_name(key)
            except (errors.KeyError, errors.ValueError) as error:
                raise errors.TypeError(f"cannot feed {key!r}: {error}") from None
        if not isinstance(key, EngineTensor) or isinstance(key, Operation) or key.dtype is None:
            raise errors.TypeError(f"a key of the feed is a tensor or its name, not {key!r}")
        yield settled(self._own(key, errors.TypeError)), _as_array(key, value)

    def _own(self, tensor: EngineTensor, error: type[Exception]) -> EngineTensor:
        if settled(tensor).graph is not self._graph:
            raise error(f"{wrap(tensor)!r} is not of this session's graph")
        return tensor

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        sessions = defaults.sessions
        sessions.append(self)
        try:
            yield self
        finally:
            # Interactive sessions may be closed in any order.
            del sessions[-1 - sessions[::-1].index(self)]

    def __enter__(self) -> Self:
        super().__enter__()
        return self._blocks.enter_context(self.as_default())

    def close(self) -> None:
        """Refuse further runs, and free the variables' values and the iterators' data."""
        super().close()
        self._cells, self._feeder = OwnCells(), None

    def __getattr__(self, name: str) -> NoReturn:
        raise attribute_error(f"Session.{name}", dir(Session))

    def __reduce__(self) -> NoReturn:
        raise errors.TypeError("a tf.Session cannot be copied; save its values with a Saver")


class InteractiveSession(Session):
    """A session that is the default until it is closed."""

    def __init__(
        self,
        target: str = "",
        graph: Graph | None = None,
        config: ConfigProto | None = None,
        **options: Any,
    ) -> None:
        super().__init__(target, graph, config, **options)
        if graph is not None:
            self._blocks.enter_context(graph.as_default())
        self._blocks.enter_context(self.as_default())

    def close(self) -> None:
        self._blocks.close()
        super().close()


def get_default_session() -> Any:
    return defaults.sessions[-1] if defaults.sessions else None


def _as_array(key: EngineTensor, value: Any) -> Any:
    if is_graph_tensor(value):
        raise errors.TypeError(f"what is fed to {key.name!r} must be a value, not {value!r}")
    dtype = spec_of(key).dtype
    if dtype is None or dtype is Types.string or isinstance(value, jax.Array):
        return value
    try:
        return np.asarray(value, dtype.as_numpy_dtype)
    except (OverflowError, TypeError, ValueError) as error:
        kind = errors.ValueError if isinstance(error, ValueError) else errors.TypeError
        raise kind(f"cannot feed this value to {key!r}: {error}") from None


def _result(fetch: EngineTensor, value: Any, feed: Mapping[Any, Any]) -> Any:
    if isinstance(fetch, Operation):
        return None
    if spec_of(fetch).dtype is Types.string:
        return all_encoded(value)
    # What was fed comes back as an array, even without axes.
    return np.asarray(value) if settled(fetch) in feed else value
