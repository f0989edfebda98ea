"""The event file that TensorBoard reads."""

import operator
import secrets
import struct
import threading
import time
from pathlib import Path
from typing import Any, Self

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.disk import PathLike
from tensorstream_jax._formats.tensorflow.bundle.encoding import checksum
from tensorstream_jax._graph.graph import Graph, unviewed
from tensorstream_jax._summary import messages


class FileWriter:
    """Writes summaries and graphs to a new event file in `logdir`, for TensorBoard to show.

    Each event reaches the file before the call that adds it returns, so a crash loses none.

    Args:
        logdir: The folder, which is made if it is missing.
        graph: A graph to add at once.
        filename_suffix: The end of the event file's name.

    `max_queue` and `flush_secs` are accepted for TensorFlow's sake, and change nothing.
    """

    def __init__(
        self,
        logdir: PathLike,
        graph: Graph | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        *,
        filename_suffix: str | None = None,
    ) -> None:
        self._event_class = messages.summary_class("Event")
        self._folder, self._suffix = disk.as_path(logdir), filename_suffix or ""
        self._lock = threading.Lock()
        self._path: Path | None = None
        self.reopen()
        if graph is not None:
            self.add_graph(graph)

    def get_logdir(self) -> str:
        """The folder of the event file."""
        return str(self._folder)

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Add what a run gave for a summary op, or a `Summary` message, at that step."""
        if hasattr(summary, "SerializeToString"):
            summary = summary.SerializeToString()
        elif hasattr(summary, "numpy"):
            summary = summary.numpy()
        if not isinstance(summary, bytes):
            raise errors.TypeError(f"expected what a run gives for a summary, not {summary!r}")
        event = self._event(global_step)
        messages.merge_into(event.summary, summary)
        self._append(event)

    def add_graph(self, graph: Graph, global_step: Any = None) -> None:
        """Add a graph's nodes, edges and shapes, for TensorBoard to draw."""
        if not isinstance(graph := unviewed(graph), Graph):
            raise errors.TypeError(f"expected a graph, not {graph!r}")
        event = self._event(global_step)
        event.graph_def = messages.graph_outline(graph).SerializeToString()
        self._append(event)

    def flush(self) -> None:
        """Returns at once: no event is ever held back."""

    def close(self) -> None:
        """Refuse further events, until `reopen`."""
        self._path = None

    def reopen(self) -> None:
        """Start a new event file, if this writer is closed."""
        if self._path is not None:
            return
        with disk.reporting("write to", self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
        # TensorBoard reads a folder's files in the order of their names.
        name = f"events.out.tfevents.{time.time():.6f}.{secrets.token_hex(4)}{self._suffix}"
        self._path = self._folder.absolute() / name
        self._append(self._event_class(wall_time=time.time(), file_version="brain.Event:2"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _event(self, global_step: Any) -> Any:
        try:
            step = 0 if global_step is None else np.asarray(global_step).item()
            whole = int(step) if isinstance(step, float) and step.is_integer() else step
            return self._event_class(wall_time=time.time(), step=operator.index(whole))
        except (TypeError, ValueError):
            cause = f"global_step must be a whole number, not {global_step!r}"
            raise errors.ValueError(cause) from None

    def _append(self, event: Any) -> None:
        path, data = self._path, event.SerializeToString()
        if path is None:
            raise errors.FailedPreconditionError("the writer is closed")
        parts = struct.pack("<Q", len(data)), data
        record = b"".join(part + struct.pack("<I", checksum([part])) for part in parts)
        with self._lock, disk.reporting("write", path), path.open("ab") as stream:
            stream.write(record)
