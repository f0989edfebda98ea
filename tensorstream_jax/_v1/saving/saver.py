"""Saving a session's variables under a path prefix, and restoring them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.support import logger
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.checkpoint.meta_graph import SaverRecord, meta_graph_text
from tensorstream_jax._formats.checkpoint.saved_graph import state_of
from tensorstream_jax._formats.checkpoint.variables import snapshot
from tensorstream_jax._formats.tensorflow.bundle.files import as_prefix, replace_bundle
from tensorstream_jax._formats.tensorflow.bundle.state import STATE_FILE, write_state
from tensorstream_jax._formats.tensorflow.bundle.writer import bundle_contents
from tensorstream_jax._formats.yaml_graph.serializer import UnwritableNode
from tensorstream_jax._graph.build import graph_of
from tensorstream_jax._graph.graph import Graph, GraphKeys, builder_of
from tensorstream_jax._graph.nodes import warn
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._graph.variable import Cells, Variable, as_variable
from tensorstream_jax._runtime.session import Session, cells_of, placement_of, wait_for_other_hosts
from tensorstream_jax._train.saver import step_number
from tensorstream_jax._v1.core.calls import unsupported
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.errors import OpError, StateError
from tensorstream_jax._v1.core.naming import unique_name
from tensorstream_jax._v1.saving import folders
from tensorstream_jax._v1.saving.exporting import ExportedGraph, export_meta_graph
from tensorstream_jax._v1.saving.failures import as_file_errors
from tensorstream_jax._v1.saving.readers import checkpoint_at, why_missing
from tensorstream_jax._v1.saving.retention import Retention
from tensorstream_jax._v1.saving.values import saved_values

__all__ = ["Saver"]


class Saver:
    """Writes and reads TensorFlow's own checkpoints. It adds no nodes to the graph."""

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = folders.SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        unsupported("Saver", saver_def=saver_def, builder=builder)
        folders.require_v2(write_version)
        if defer_build and var_list:
            raise errors.ValueError("give var_list or defer_build, not both")
        if not isinstance(max_to_keep, int | np.integer | None):
            raise errors.TypeError(f"max_to_keep must be a count or None, not {max_to_keep!r}")
        self._retention = Retention(int(max_to_keep or 0), float(keep_checkpoint_every_n_hours))
        self._var_list, self._name, self._allow_empty = var_list, name, allow_empty
        self._reshape, self._is_relative = bool(reshape), save_relative_paths
        self._step_format = "08d" if pad_step_number else "d"
        self._variables: dict[str, Variable] = {}
        self._graph_text: tuple[object, bytes | None] = None, None
        self.saver_def: SaverRecord | None = None
        if not defer_build:
            self.build()

    def build(self) -> None:
        if self.saver_def is not None:
            return
        self._variables = _by_key(unwrap(self._var_list))
        if not self._variables and not self._allow_empty:
            raise errors.ValueError("there are no variables to save; make the Saver after them")
        self._graph = graph_of(*self._variables.values())
        self.saver_def = SaverRecord(
            unique_name(self._graph, self._name or "save"),
            {key: builder_of(self._graph).own(v).name for key, v in self._variables.items()},
            self._retention.count,
            self._retention.hours,
            self._reshape,
        )

    def as_saver_def(self) -> SaverRecord | None:
        """What `export_meta_graph` takes as `saver_def`."""
        return self.saver_def

    def save(
        self,
        sess: Any,
        save_path: Any,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """If this raises or is killed, the last checkpoint still restores."""
        cells, prefix = self._cells(sess), as_prefix(save_path)
        stem, state_name = os.path.basename(prefix), latest_filename or STATE_FILE
        if os.path.dirname(state_name):
            raise errors.ValueError(f"latest_filename is a name, not a path: {state_name!r}")
        if global_step is None and stem == state_name:
            raise errors.ValueError(f"save_path cannot be named {stem!r}, as the list of saves is")
        if not self._variables:
            return None
        with builder_of(self._graph).store.lock:  # So that the step is that of the values.
            if sess is not None and isinstance(global_step, Tensor | str):
                global_step = sess.run(global_step)
            if global_step is not None:
                prefix += f"-{step_number(global_step):{self._step_format}}"
            with as_file_errors():
                values = snapshot(self._graph, self._variables, cells)
        if sess is not None and placement_of(sess).spans_hosts and jax.process_index():
            return prefix
        folder, meta = Path(os.path.dirname(prefix)), Path(f"{prefix}.{meta_graph_suffix}")
        if blocker := next(filter(os.path.isfile, [folder, *folder.parents]), None):
            raise errors.ValueError(f"cannot save to {prefix}: {blocker} is a file, not a folder")
        text = self._meta_graph() if write_meta_graph and sess is not None else None
        with as_file_errors(), disk.reporting("save to", folder):
            folder.mkdir(parents=True, exist_ok=True)
            with disk.taking_turns(folder):
                for start in (stem, state_name):
                    disk.remove_unfinished(folder, disk.names_from(start))
                beside = {} if text is None or _holds(meta, text) else {meta: [text]}
                replace_bundle(prefix, *bundle_contents(values), beside)
                if write_state:
                    self._record(prefix, state_name, meta_graph_suffix)
        return prefix

    def _record(self, prefix: str, state_name: str, meta_graph_suffix: str) -> None:
        listed = self._retention.listed_with(prefix)
        write_state(os.path.dirname(prefix), state_name, listed, relative=self._is_relative)
        for old in self._retention.add(prefix):
            try:
                folders.remove_checkpoint(old, meta_graph_suffix=meta_graph_suffix)
            except OpError as error:
                logger.warning("An old checkpoint stays: %s", error)

    def _meta_graph(self) -> bytes | None:
        """Made anew only once the graph has changed."""
        state = state_of(self._graph), list(map(dims_of, self._graph.nodes.values()))
        if state != self._graph_text[0]:
            try:
                self._graph_text = state, meta_graph_text(self._graph, self.saver_def)
            except UnwritableNode as error:
                self._graph_text = state, None
                warn(f"saving the variables without their graph: {error}")
        return self._graph_text[1]

    def restore(self, sess: Any, save_path: Any) -> None:
        """Set all the variables or, if this raises, none."""
        cells = self._cells(sess)
        if not self._variables:
            return
        if save_path is None:
            raise errors.ValueError("save_path is None; did latest_checkpoint find no checkpoint?")
        wait_for_other_hosts(sess)
        if not folders.checkpoint_exists(prefix := as_prefix(save_path)):
            raise errors.ValueError(why_missing(prefix))
        values = saved_values(checkpoint_at(prefix), self._variables, self._reshape)
        builder_of(self._graph).store.write(map(cells, self._variables.values()), values)

    def _cells(self, sess: Any) -> Cells:
        if self.saver_def is None:
            raise StateError("this Saver was made with defer_build; call its build first")
        if sess is None and self._graph.eager_execution:
            return cells_of(None)
        if not isinstance(sess, Session):
            raise errors.TypeError(f"the first argument must be a session, not {sess!r}")
        if sess.closed:
            raise StateError("the session is closed")
        if self._variables and unwrap(getattr(sess, "graph", self._graph)) is not self._graph:
            raise errors.TypeError("the session runs another graph than this Saver's variables")
        return cells_of(sess)

    def export_meta_graph(
        self,
        filename: Any = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> ExportedGraph:
        return export_meta_graph(
            filename,
            saver_def=self.saver_def,
            collection_list=collection_list,
            graph=graph_of(*self._variables.values()),
            export_scope=export_scope,
            clear_devices=clear_devices,
        )

    @property
    def last_checkpoints(self) -> list[str]:
        return [prefix for prefix, _ in self._retention.recent]

    def set_last_checkpoints(self, last_checkpoints: Iterable[str]) -> None:
        self.set_last_checkpoints_with_time((prefix, np.inf) for prefix in last_checkpoints)

    def set_last_checkpoints_with_time(
        self, last_checkpoints_with_time: Iterable[tuple[str, float]]
    ) -> None:
        self._retention.recent = list(last_checkpoints_with_time)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[str]) -> None:
        present = list(filter(folders.checkpoint_exists, checkpoint_paths))
        self.set_last_checkpoints_with_time(zip(present, folders.get_checkpoint_mtimes(present)))


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _by_key(var_list: Any) -> dict[str, Variable]:
    if var_list is None:
        var_list = Graph.get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES)
    if isinstance(var_list, Tensor) or not isinstance(var_list, Iterable):
        raise errors.TypeError(f"var_list must be a list or dict of variables, not {var_list!r}")
    if not isinstance(var_list, Mapping):
        return {v.name.removesuffix(":0"): v for v in map(as_variable, var_list)}
    keys: dict[Variable, str] = {}
    for key, variable in zip(var_list, map(as_variable, var_list.values())):
        if not isinstance(key, str) or not key:
            raise errors.TypeError(f"a key of var_list must be a name, not {key!r}")
        if (first := keys.setdefault(variable, key)) != key:
            raise errors.ValueError(f"var_list has {variable.name!r} as {first!r} and as {key!r}")
    return {key: variable for variable, key in keys.items()}
