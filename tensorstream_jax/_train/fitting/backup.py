"""The checkpoints from which a killed `fit` goes on."""

from tensorstream_jax._formats.disk import PathLike
from tensorstream_jax._train.fitting.callbacks import Callback, FitState
from tensorstream_jax._train.fitting.model_folder import ModelFolder


class Backup(Callback):
    def __init__(self, state: FitState, folder: PathLike, every: int | None) -> None:
        self.folder, self.every = ModelFolder(state.session, state.graph, folder), every

    def on_begin(self, state: FitState) -> None:
        self.folder.check()

    def save(self, state: FitState) -> None:
        self.folder.save(state.step)

    on_steps = on_epoch = save
