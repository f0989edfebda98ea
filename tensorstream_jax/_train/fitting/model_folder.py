"""A folder in which `fit` keeps a model."""

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._formats.checkpoint.variables import require_initialised
from tensorstream_jax._formats.disk import PathLike, as_path, reporting
from tensorstream_jax._graph.graph import Graph, GraphKeys
from tensorstream_jax._runtime.session import Session, cells_of
from tensorstream_jax._train.saver import Saver, latest_checkpoint


class ModelFolder:
    """One checkpoint without a number, which each save replaces, so that none is ever deleted."""

    def __init__(self, session: Session, graph: Graph, path: PathLike) -> None:
        self._session, self.path = session, as_path(path)
        self._variables = {v.name: v for v in graph.get_collection(GraphKeys.GLOBAL_VARIABLES)}
        with graph.as_default():
            self._saver = Saver(self._variables)

    def check(self) -> None:
        """Refuse now what would make the first save fail."""
        require_initialised(self._variables, cells_of(self._session))
        with reporting("save to", self.path):
            self.path.mkdir(parents=True, exist_ok=True)

    def save(self, steps: int) -> None:
        # A NaN gradient spoils the weights one step before the loss shows it.
        for name, variable in self._variables.items():
            is_weight = variable.trainable and variable.dtype.is_floating
            if is_weight and np.isnan(cells_of(self._session)(variable).read()).any():
                raise errors.InvalidArgumentError(
                    f"step {steps - 1}: {name!r} holds NaN, so the last checkpoint in "
                    f"{self.path} is kept; add_check_numerics_ops finds the cause"
                )
        self._saver.save(self._session, self.path)

    def restore(self, *, rewind: bool) -> bool:
        """Returns whether there is a checkpoint."""
        found = self.path.is_dir() and latest_checkpoint(self.path) is not None
        return found and self._saver.restore(self._session, self.path, rewind=rewind)
