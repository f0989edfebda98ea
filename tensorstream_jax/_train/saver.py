"""Saving variables to a folder, and restoring them."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._formats.checkpoint import folder, ops  # noqa: F401  (Registers the ops.)
from tensorstream_jax._formats.checkpoint.bundles import any_checkpoint
from tensorstream_jax._formats.checkpoint.saved_graph import GraphToSave, state_of
from tensorstream_jax._formats.checkpoint.variables import restore, slots_by_key, snapshot
from tensorstream_jax._formats.disk import PathLike, as_path
from tensorstream_jax._formats.yaml_graph.loader import GRAPH_FILE
from tensorstream_jax._formats.yaml_graph.serializer import UnwritableNode
from tensorstream_jax._graph.build import graph_of
from tensorstream_jax._graph.defaults import executing_eagerly
from tensorstream_jax._graph.graph import Graph, GraphKeys, builder_of
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable, as_variable, node_of, variables_of
from tensorstream_jax._runtime.planning.feeds import is_graph_tensor
from tensorstream_jax._runtime.session import (
    Session,
    cells_of,
    require_session,
    wait_for_other_hosts,
)
from tensorstream_jax._train.positions import progress_of, resume

P = TypeVar("P", bound=PathLike)

_NO_VARIABLES = (
    "this Saver has no variables; make it after the model, while the model's graph is the default"
)


class Saver:
    """Writes variables to a folder that the gem can read too, and reads them back.

    Args:
        var_list: The variables, or a dict of checkpoint keys to variables. By default, those
            that the default graph has now.
        max_to_keep: How many numbered checkpoints a save leaves in its folder, the most recently
            written. `None` and 0 keep all.
    """

    def __init__(
        self,
        var_list: Iterable[Variable] | Mapping[str, Variable] | None = None,
        *,
        max_to_keep: int | None = None,
    ) -> None:
        if not isinstance(max_to_keep, int | np.integer | None) or (max_to_keep or 0) < 0:
            raise errors.ValueError(f"max_to_keep must be a count or None, not {max_to_keep!r}")
        self._max_to_keep = max_to_keep
        self._seen: tuple[object, GraphToSave] | None = None
        self._warned_of: GraphToSave | None = None
        self._variables = _by_key(var_list)
        self._graph = graph_of(*self._variables.values())
        for variable in self._variables.values():
            builder_of(self._graph).own(variable)

    def save(
        self,
        session: Session | None,
        outputdir: P,
        global_step: int | Tensor | str | None = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
    ) -> P:
        """Write a checkpoint, and make it the folder's current one. Returns `outputdir`.

        If this raises or is killed, the folder's last checkpoint still restores. Of several
        hosts, only process 0 writes; with sharded variables, all must call this.

        Args:
            session: Computes `global_step`, if need be. Under eager execution, `None` will do.
            outputdir: The folder, which is made if it is missing.
            global_step: The checkpoint's number: an integer, a tensor, or a tensor's name.
            write_meta_graph: Write the graph too, as `model.yaml`.

        The other arguments are accepted for the gem's sake, and change nothing.
        """
        self._require_usable(session)
        if not self._variables and any(map(variables_of, (self._graph, Graph.get_default_graph()))):
            raise errors.FailedPreconditionError(f"nothing to save: {_NO_VARIABLES}")
        path = as_path(outputdir)
        with builder_of(self._graph).store.lock:  # So that the step is that of the values.
            step = self._step(session, global_step)
            values = snapshot(self._graph, self._variables, cells_of(session))
            progress = None if session is None else progress_of(session, self._graph)
        if jax.process_index() == 0:
            graph = self._graph_to_save()
            folder.write_folder(
                path,
                step,
                values,
                slots_by_key(self._graph, self._variables),
                progress,
                graph,
                with_graph=bool(write_meta_graph) and self._can_write(graph),
                max_to_keep=self._max_to_keep,
            )
        return outputdir

    def restore(
        self, session: Session | None, modelpath: PathLike, *, rewind: bool = False
    ) -> bool:
        """Set the variables from a folder's current checkpoint, or from a checkpoint file.

        TensorFlow's checkpoints will do too, by their folder or their prefix. No initializer need
        have run. If a variable is missing from the file or has another shape there, or the file
        is damaged, this raises and changes nothing.

        The session's seeded random ops, and its next `fit`, go on where the saving session was.
        Sequences that this session has taken further stay there, unless it is to `rewind`.
        So do all if only a part of the checkpoint is taken, as for a new model.

        Returns:
            `True`; or `False`, with a warning, where there is no checkpoint yet.
        """
        self._require_usable(session)
        wait_for_other_hosts(session)
        checkpoint = any_checkpoint(modelpath)
        if checkpoint is None:
            warnings.warn(f"nothing restored: {folder.why_no_checkpoint(modelpath)}", stacklevel=2)
            return False
        restore(self._graph, self._variables, checkpoint, cells_of(session))
        if session is not None and (rewind or len(self._variables) >= len(checkpoint.keys)):
            with builder_of(self._graph).store.lock:
                resume(session, self._graph, checkpoint.progress, rewind=rewind)
        if not self._variables:
            warnings.warn(f"nothing restored: {_NO_VARIABLES}", stacklevel=2)
        return True

    def _require_usable(self, session: Session | None) -> None:
        if any(
            builder_of(self._graph).is_stale(node_of(variable))
            for variable in self._variables.values()
        ):
            cause = "this Saver's variables are from before the graph was reset; make a new Saver"
            raise errors.FailedPreconditionError(cause)
        if session is not None or not executing_eagerly():
            require_session(session)

    def _step(self, session: Session | None, step: Any) -> int | None:
        if step is None:
            return None
        if isinstance(step, str):
            step = self._graph.get_tensor_by_name(step)
        if is_graph_tensor(step):
            step = step.eval() if session is None else session.run(step)
        return step_number(step)

    def _graph_to_save(self) -> GraphToSave:
        """The same one until the graph changes."""
        state = state_of(self._graph)
        if self._seen is None or self._seen[0] != state:
            self._seen = state, GraphToSave(self._graph)
        return self._seen[1]

    def _can_write(self, graph: GraphToSave) -> bool:
        if not isinstance(graph.text, UnwritableNode):
            return True
        if self._warned_of is not graph:
            self._warned_of = graph
            cause = f"saving the variables without {GRAPH_FILE}: {graph.text}"
            warnings.warn(f"{cause}. write_meta_graph=False silences this.", stacklevel=3)
        return False


def step_number(step: Any) -> int:
    value = np.asarray(step)
    if value.size != 1 or value.dtype.kind not in "iuf" or not float(value.item()).is_integer():
        raise errors.ValueError(f"global_step must be one whole number, not {value.tolist()!r}")
    return int(value.item())


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    """The path of a folder's current checkpoint, which `Saver.restore` takes; `None` if none.

    `latest_filename` changes nothing, as in `Saver.save`.
    """
    path = folder.current_file(checkpoint_dir)
    return None if path is None else str(path)


def _by_key(var_list: Any) -> dict[str, Variable]:
    if var_list is None:
        var_list = Graph.get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES)
    if isinstance(var_list, Mapping):
        if len(set(map(str, var_list))) < len(var_list):
            raise errors.ValueError(f"two keys of var_list are the same as text: {list(var_list)}")
        return {str(key): as_variable(item) for key, item in var_list.items()}
    if isinstance(var_list, Tensor) or not isinstance(var_list, Iterable):
        raise errors.TypeError(f"var_list must be a list or dict of variables, not {var_list!r}")
    return {variable.name: variable for variable in map(as_variable, var_list)}
