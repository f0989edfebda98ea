"""The loop of `fit`, which can be taken up at any step."""

import dataclasses
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.support import reworded
from tensorstream_jax._formats.checkpoint.progress import Place
from tensorstream_jax._graph.nodes import warn
from tensorstream_jax._runtime.devices import hosts
from tensorstream_jax._runtime.session import placement_of
from tensorstream_jax._train.fitting.backup import Backup
from tensorstream_jax._train.fitting.callbacks import VALIDATION, Callback, FitState
from tensorstream_jax._train.fitting.inference import Evaluation
from tensorstream_jax._train.fitting.sources import Arrays, Iterated
from tensorstream_jax._train.fitting.tally import Tally
from tensorstream_jax._train.positions import data_position


@dataclasses.dataclass
class Epochs:
    """Steps, validation and callbacks in their order. `place` is exact whenever one is called."""

    state: FitState
    source: Arrays | Iterated
    tally: Tally
    validation: Evaluation | None
    callbacks: Sequence[Callback]
    backup: Backup | None
    shuffle: bool
    seed: int | None

    def __post_init__(self) -> None:
        self._position = data_position(self.state.session, self.state.graph)
        self.place = Place(batching=self.source.batching)
        prefixed = [f"{VALIDATION}{name}" for name in self.tally.names if self.validation]
        self.state.history = {name: [] for name in [*self.tally.names, *prefixed]}
        if self.backup is not None:  # Last, so that a kill repeats a callback and skips none.
            self.callbacks = [*self.callbacks, self.backup]

    def run(self, epochs: int, progress: bool) -> None:
        state, backup = self.state, self.backup
        self.tally.reset()
        self._take_up(whole=backup is not None and backup.folder.restore(rewind=True))
        # A callback may call `fit` too, as for the other half of a GAN.
        outer, self._position.running = self._position.running, self._current_place
        try:
            for callback in self.callbacks:
                callback.on_begin(state)
            if backup is not None and state.epoch and (state.stopped or state.epoch >= epochs):
                warn(
                    f"nothing is trained, as the run in {backup.folder.path} ended after epoch "
                    f"{state.epoch}; a new run needs a new checkpoint_dir"
                )
            with self._bar(epochs, progress) as bar:
                while state.epoch < epochs and not state.stopped:
                    bar.set_description(f"epoch {state.epoch + 1}/{epochs}", refresh=False)
                    if self._train(bar):
                        self._end_epoch()
                        bar.set_postfix(state.metrics, refresh=False)
                    elif backup is not None:
                        backup.save(state)
            for callback in self.callbacks:
                callback.on_end(state)
        finally:
            self._position.running = outer

    def _take_up(self, *, whole: bool) -> None:
        """Go on from a restored place: in its data and, if `whole`, in its counts and history."""
        state, saved, self._position.restored = self.state, self._position.restored, None
        if saved is None:
            return
        fits = saved.batching == self.place.batching
        if fits and (not saved.batch or self.tally.load(saved.tally, saved.rows)):
            self.place = dataclasses.replace(saved, epoch=0, step=0)
        elif whole and saved.batch:
            warn(f"epoch {saved.epoch + 1} starts again, as its batches or metrics have changed")
        if whole:
            state.epoch = self.place.epoch = saved.epoch
            state.step = self.place.step = saved.step
            for name, values in state.history.items():
                values += saved.history.get(name, [math.nan] * saved.epoch)

    def _bar(self, epochs: int, progress: bool) -> "tqdm[Any]":
        # None lets tqdm look for a terminal, which a notebook's output is not.
        hidden = None if progress and "ipykernel" not in sys.modules else not progress
        steps = self.source.steps
        done = self.state.epoch * steps + self.place.batch if steps else self.state.step
        return tqdm(total=steps and epochs * steps, initial=done, unit="step", disable=hidden)

    def _train(self, bar: "tqdm[Any]") -> bool:
        """Run the rest of the epoch's steps. Returns whether that is all of them."""
        state, place = self.state, self.place
        pauses = [callback.every for callback in self.callbacks if callback.every]
        for chunk, batch_size in self.source.run(place, self._order(), pauses):
            self.tally.add(chunk.results, chunk.steps, batch_size)
            state.step = place.step
            due = [c for c in self.callbacks if c.every and place.step % c.every == 0]
            if due or not bar.disable:
                state.metrics = self._agreed(self.tally.results()) if due else self.tally.results()
                bar.set_postfix(state.metrics, refresh=False)
                bar.update(chunk.steps)
            for callback in due:
                callback.on_steps(state)
            if state.stopped:
                return False
        return True

    def _order(self) -> HostArray | None:
        if not self.shuffle or self.source.rows is None:
            return None
        return self._position.shuffle(self.seed, self.place, self.source.rows)

    def _end_epoch(self) -> None:
        state, place, results = self.state, self.place, self.tally.results()
        if self.validation is not None:
            try:
                results |= {f"{VALIDATION}{name}": v for name, v in self.validation.run().items()}
            except errors.TensorStreamError as error:
                failure = reworded(error, f"validation after epoch {state.epoch + 1}, {error}")
                raise failure from error.__cause__
        state.metrics = self._agreed(results)
        for name, value in state.metrics.items():
            state.history[name].append(value)
        state.epoch = place.epoch = place.epoch + 1
        place.batch, place.order = 0, None
        self.tally.reset()
        for callback in self.callbacks:
            callback.on_epoch(state)

    def _agreed(self, results: dict[str, float]) -> dict[str, float]:
        """Hosts weigh batches by their own shares, yet their callbacks must decide alike."""
        if not results or not placement_of(self.state.session).spans_hosts:
            return results
        return dict(zip(results, hosts.from_first(np.array([*results.values()])).tolist()))

    def _current_place(self) -> Place:
        history = self.state.history
        tally = self.tally.state() if self.place.batch else {}
        return dataclasses.replace(self.place, rows=self.tally.rows, tally=tally, history=history)
