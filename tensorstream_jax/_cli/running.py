"""`tensorstream run`: values in from the command line, JSON out."""

import base64
import json
import math
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._cli.feeding import read_feed
from tensorstream_jax._cli.models import read_checkpoint, read_graph
from tensorstream_jax._core.dtypes import as_dtype
from tensorstream_jax._formats.checkpoint.variables import restore
from tensorstream_jax._graph.nodes import Placeholder, ancestry
from tensorstream_jax._graph.variable import variables_of
from tensorstream_jax._runtime.planning.feeds import resolve_placeholder
from tensorstream_jax._runtime.session import Session


def run(
    path: Path, fetches: Sequence[str], feeds: Sequence[tuple[str, str]], scale_pixels: bool
) -> str:
    """A JSON object of the fetched values by name."""
    checkpoint = read_checkpoint(path)
    graph = read_graph(path, checkpoint)
    wanted = {name: graph.get_tensor_by_name(name).op for name in fetches}
    feed_dict: dict[Placeholder, Any] = {}
    for name, text in feeds:
        placeholder = resolve_placeholder(graph, name)
        if placeholder in feed_dict:
            raise errors.ValueError(f"{name!r} is fed twice")
        feed_dict[placeholder] = read_feed(placeholder, text, scale_pixels)
    needed = ancestry(list(wanted.values()))
    variables = {name: v for name, v in variables_of(graph).items() if v.op in needed}
    # What `print` ops write must not spoil the JSON.
    with Session() as session, redirect_stdout(sys.stderr):
        if checkpoint is not None:
            restore(graph, variables, checkpoint)
        elif variables:
            # One variable's initial value may be made from another's.
            needed = ancestry([variable.initializer.op for variable in variables.values()])
            session.run([v.initializer for v in variables_of(graph).values() if v.op in needed])
            cause = "a graph file holds no trained values; give a Saver folder or a frozen graph"
            warnings.warn(f"using the variables' initial values, since {cause}", stacklevel=1)
        values = session.run(wanted, feed_dict=feed_dict)
    return json.dumps({name: _as_json(value) for name, value in values.items()}, allow_nan=False)


def _as_json(value: Any) -> Any:
    if isinstance(value, list | np.ndarray):
        return [_as_json(item) for item in value]
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, str | None):
        return value
    if not as_dtype(value.dtype).is_floating:
        return value.item()
    # Through text, for the digits of the value's own precision: 0.1, not 0.10000000149011612.
    return float(str(value)) if math.isfinite(value) else str(value)
