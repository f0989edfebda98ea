"""The checkpoints from which a killed `fit` goes on."""

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._formats.disk import PathLike, as_path
from tensorstream_jax._graph.graph import GraphKeys
from tensorstream_jax._train.fitting.callbacks import Callback, FitState, saver_of
from tensorstream_jax._train.saver import latest_checkpoint


class Backup(Callback):
    """One checkpoint without a number, which each save replaces, so that none is ever deleted."""

    def __init__(self, state: FitState, folder: PathLike, every: int | None) -> None:
        self._folder, self.every = as_path(folder), every
        self._saver = saver_of(state.graph, folder)

    def restore(self, state: FitState) -> bool:
        found = latest_checkpoint(self._folder) is not None
        return found and self._saver.restore(state.session, self._folder, rewind=True)

    def save(self, state: FitState) -> None:
        # A NaN gradient spoils the weights one step before the loss shows it.
        for variable in state.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES):
            if variable.dtype.is_floating and np.isnan(variable.read_value()).any():
                raise errors.InvalidArgumentError(
                    f"step {state.step - 1}: {variable.name!r} holds NaN, so the last checkpoint "
                    f"in {self._folder} is kept; add_check_numerics_ops finds the cause"
                )
        self._saver.save(state.session, self._folder)

    on_steps = on_epoch = save
