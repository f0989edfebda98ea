"""Metrics over many batches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.store import Cell
from tensorstream_jax._graph.tensor import Tensor, dims_of, settled
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._metrics.streaming import half_of_metric, metric_variables
from tensorstream_jax._runtime.session import Session, cells_of

Metrics = Mapping[str, Tensor | tuple[Tensor, Tensor]]


class Tally:
    """A scalar tensor is averaged by rows. A streaming `(value, update_op)` counts for itself.

    Attributes:
        fetches: What each step must run, one for each metric.
    """

    def __init__(self, session: Session, metrics: Metrics) -> None:
        if not isinstance(metrics, Mapping) or not all(isinstance(name, str) for name in metrics):
            raise errors.TypeError(f"metrics maps names to tensors, but is {metrics!r}")
        self._session, self.names, self.rows = session, list(metrics), 0
        self._cell_of = cells_of(session)
        self.fetches: list[Tensor] = []
        self._sums: dict[str, float] = {}
        self._values: dict[str, Tensor] = {}
        self._counters: dict[str, Variable] = {}
        for name, metric in metrics.items():
            if isinstance(metric, tuple) and len(metric) == 2 and isinstance(metric[1], Tensor):
                self._values[name] = _scalar(name, metric[0])
                self._counters |= _counters_of(name, self._values[name])
                self.fetches.append(settled(metric[1]))
                is_whole = half_of_metric(self._values[name]) != "update_op"
            else:
                self._sums[name] = 0.0
                self.fetches.append(_scalar(name, metric))
                is_whole = half_of_metric(self.fetches[-1]) is None
            if not is_whole:  # Either half alone would give a figure, but a wrong one.
                raise errors.ValueError(f"metric {name!r} needs the pair (value, update_op)")

    def reset(self) -> None:
        self.rows, self._sums = 0, dict.fromkeys(self._sums, 0.0)
        if self._counters:
            self._session.run([variable.initializer for variable in self._counters.values()])

    def add(self, results: Sequence[Any], steps: int, batch_size: int) -> None:
        """Count the results of `fetches`, which have a leading step axis."""
        self.rows += steps * batch_size
        for name, values in zip(self.names, results):
            if name not in self._sums:
                continue
            if values.ndim != 1:
                raise errors.ValueError(
                    f"metric {name!r} must be a scalar, not of shape {list(values.shape[1:])}"
                )
            # One by one, so that the sum's bits do not depend on how the steps were grouped.
            terms = np.append(self._sums[name], batch_size * values.astype(np.float64))
            with np.errstate(invalid="ignore", over="ignore"):
                self._sums[name] = float(terms.cumsum()[-1])

    def results(self) -> dict[str, float]:
        found = {name: total / self.rows for name, total in self._sums.items()}
        if self._values:
            found |= self._session.run(self._values)
        return {name: float(found[name]) for name in self.names}

    def state(self) -> dict[str, list[float]]:
        counts = {
            key: np.ravel(self._cell_of(v).read()).tolist() for key, v in self._counters.items()
        }
        return counts | {f"sum of {name}": [total] for name, total in self._sums.items()}

    def load(self, state: Mapping[str, list[float]], rows: int) -> bool:
        """Go on from a `state`, if it is one of these metrics. They must have been `reset`."""
        if {k: len(v) for k, v in state.items()} != {k: len(v) for k, v in self.state().items()}:
            return False
        self.rows, self._sums = rows, {name: state[f"sum of {name}"][0] for name in self._sums}
        for key, variable in self._counters.items():
            cell = self._cell_of(variable)
            empty = cell.read()
            _write(cell, np.array(state[key], empty.dtype).reshape(empty.shape))
        return True

    @contextmanager
    def apart(self) -> Iterator[None]:
        """A block that counts from nothing, and then puts the streaming metrics back."""
        before = {cell: cell.read() for cell in map(self._cell_of, self._counters.values())}
        try:
            self.reset()
            yield
        finally:
            for cell, value in before.items():
                _write(cell, None if value is None else np.asarray(value))


def _scalar(name: str, tensor: Any) -> Tensor:
    valued = isinstance(tensor, Tensor) and tensor.dtype not in (None, Types.string)
    if not valued or not shapes.compatible(dims_of(tensor), ()):
        raise errors.ValueError(
            f"metric {name!r} must be a scalar tensor or a streaming metric, not {tensor!r}"
        )
    return settled(tensor)


def _counters_of(name: str, value: Tensor) -> dict[str, Variable]:
    counters = {variable.name: variable for variable in metric_variables(value)}
    if not counters:
        raise errors.ValueError(f"metric {name!r} is a pair, but its value reads no local variable")
    return counters


def _write(cell: Cell, value: Any) -> None:
    cell.store.write([cell], [value])
