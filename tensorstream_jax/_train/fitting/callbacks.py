"""What `fit` calls as it goes.

The built-in ones decide from the history alone, which checkpoints hold, so that they act in a
resumed run as in an unbroken one.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tensorstream_jax import errors
from tensorstream_jax._core.support import WeakKeys
from tensorstream_jax._formats.disk import PathLike, as_path
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._ops.common.options import real
from tensorstream_jax._runtime.session import Session
from tensorstream_jax._summary import messages
from tensorstream_jax._summary.writer import FileWriter
from tensorstream_jax._train.fitting.model_folder import ModelFolder
from tensorstream_jax._train.fitting.sources import can_take, require_count

VALIDATION = "val_"
_MODES = {"min": "loss|error|cost|perplexity", "max": "acc|auc|precision|recall"}
_KERAS_HOOK = re.compile(r"on_\w+_(begin|end)")


@dataclass
class FitState:
    """What a callback sees of a `fit`.

    Attributes:
        session: It may be run, and its variables saved or changed.
        graph: The model's.
        epoch: How many epochs are complete.
        step: How many steps are.
        metrics: Those of the current epoch so far. At its end, those of validation too.
        history: What `fit` will return, so far.
        stopped: Whether `stop` has been called.
    """

    session: Session
    graph: Graph
    epoch: int = 0
    step: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    history: dict[str, list[float]] = field(default_factory=dict)
    stopped: bool = False

    def stop(self) -> None:
        """Make `fit` return before its next step."""
        self.stopped = True


class Callback:
    """Override what you need. A plain function among `callbacks` stands for `on_epoch`.

    Attributes:
        every: The steps between calls of `on_steps`; `None` for no calls.
    """

    every: int | None = None

    def on_begin(self, state: FitState) -> None:
        """Before the first step, and after a resumed run has been restored."""

    def on_steps(self, state: FitState) -> None:
        """Whenever `state.step` is a multiple of `every`."""

    def on_epoch(self, state: FitState) -> None:
        """After each epoch and its validation."""

    def on_end(self, state: FitState) -> None:
        """Before `fit` returns; not if it raises."""


class _EachEpoch(Callback):
    def __init__(self, function: Callable[[FitState], object]) -> None:
        self._function = function

    def on_epoch(self, state: FitState) -> None:
        self._function(state)


def as_callbacks(items: Sequence[Callback | Callable[[FitState], object]]) -> list[Callback]:
    if not isinstance(items, Sequence):
        raise errors.TypeError(f"callbacks must be a list, not {items!r}")
    for item in items:
        _check_callback(item)
    return [item if isinstance(item, Callback) else _EachEpoch(item) for item in items]


def _check_callback(item: object) -> None:
    if isinstance(item, Callback):
        if item.every is not None:
            require_count("a callback's every", item.every, 1)
        if unheard := list(filter(_KERAS_HOOK.fullmatch, dir(item))):
            raise errors.TypeError(
                f"{type(item).__name__}.{unheard[0]} would never be called; "
                "a Callback has on_begin, on_steps, on_epoch and on_end"
            )
    elif isinstance(item, type) or not callable(item):
        raise errors.TypeError(f"a callback is a function or a Callback object, not {item!r}")
    elif not can_take(item, 1):
        raise errors.TypeError(f"a callback takes one argument, the FitState, unlike {item!r}")


class _Monitor:
    """One metric's history, as costs: lower is better, and NaN is worst."""

    def __init__(self, name: str, mode: str | None) -> None:
        likely = [key for key, words in _MODES.items() if re.search(words, str(name).lower())]
        if mode is None and len(likely) != 1:
            raise errors.ValueError(f"say with mode='min' or 'max' which way {name!r} improves")
        if mode not in (None, *_MODES):
            raise errors.ValueError(f"mode must be 'min' or 'max', not {mode!r}")
        self._name, self._sign = name, 1 if (mode or likely[0]) == "min" else -1

    def costs(self, state: FitState) -> list[float]:
        if self._name not in state.history:
            raise errors.ValueError(
                f"cannot monitor {self._name!r}: the metrics are {list(state.history)}"
            )
        return [math.inf if math.isnan(v) else self._sign * v for v in state.history[self._name]]


class EarlyStopping(Callback):
    """Stops `fit` once a metric has not improved for `patience` epochs.

    Args:
        monitor: A name in the history.
        patience: 0 acts as 1.
        min_delta: A smaller gain is no improvement.
        mode: `"min"` or `"max"`; by default told from the name, if that is a usual one.
    """

    def __init__(
        self,
        monitor: str = "val_loss",
        *,
        patience: int = 0,
        min_delta: float = 0,
        mode: str | None = None,
    ) -> None:
        require_count("patience", patience, 0)
        self._monitor, self._patience = _Monitor(monitor, mode), max(patience, 1)
        self._min_delta = abs(real(min_delta, "min_delta"))

    def on_begin(self, state: FitState) -> None:
        """A resumed run may have stopped already, but not by a metric that it did not have."""
        if min(self._monitor.costs(state), default=math.inf) < math.inf:
            self.on_epoch(state)

    def on_epoch(self, state: FitState) -> None:
        """Count the epochs since the last improvement."""
        best, waited = math.inf, 0
        for cost in self._monitor.costs(state):
            best, waited = (cost, 0) if cost < best - self._min_delta else (best, waited + 1)
        if waited >= self._patience:
            state.stop()


class BestCheckpoint(Callback):
    """Keeps the model in `folder` as it was after its best epoch, of all `fit`s on one session.

    Args:
        folder: As `Saver` writes it, so it can be restored or frozen.
        monitor: As for `EarlyStopping`, and so is `mode`.
        restore: Set the variables to the best ones before `fit` returns.
    """

    def __init__(
        self,
        folder: PathLike,
        monitor: str = "val_loss",
        *,
        mode: str | None = None,
        restore: bool = False,
    ) -> None:
        self.folder, self._monitor = as_path(folder), _Monitor(monitor, mode)
        self._restore = restore
        self._best: WeakKeys[Session, float] = WeakKeys()

    def on_begin(self, state: FitState) -> None:
        """Take up the best of a resumed run's history."""
        earlier = self._best.get(state.session, math.inf)
        self._best[state.session] = min([earlier, *self._monitor.costs(state)])
        self._kept = ModelFolder(state.session, state.graph, self.folder)
        self._kept.check()

    def on_epoch(self, state: FitState) -> None:
        """Save, if this epoch is the best so far."""
        cost = self._monitor.costs(state)[-1]
        if cost < self._best[state.session]:
            self._kept.save(state.step)
            self._best[state.session] = cost

    def on_end(self, state: FitState) -> None:
        """Restore, if asked to."""
        if self._restore and self._best[state.session] < math.inf:
            self._kept.restore(rewind=False)


class TensorBoard(Callback):
    """Draws each metric by step, as the runs `train` and `validation`.

    Args:
        logdir: The folder of both runs.
        every: Also draw the epoch's running metrics after each so many steps.
    """

    def __init__(self, logdir: PathLike, *, every: int | None = None) -> None:
        self._logdir, self.every = as_path(logdir), every

    def on_begin(self, state: FitState) -> None:
        """Start an event file, with the graph."""
        self._writers = {"train": FileWriter(self._logdir / "train", state.graph)}

    def on_steps(self, state: FitState) -> None:
        """Add the metrics."""
        for name, value in state.metrics.items():
            trained = name.removeprefix(VALIDATION)
            is_validation = trained != name and trained in state.metrics
            run, tag = ("validation", trained) if is_validation else ("train", name)
            if run not in self._writers:
                self._writers[run] = FileWriter(self._logdir / run)
            summary = messages.new_summary()
            summary.value.add(tag=messages.clean_name(tag), simple_value=value)
            self._writers[run].add_summary(summary, state.step)

    on_epoch = on_steps
