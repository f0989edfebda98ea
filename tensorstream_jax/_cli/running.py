"""`tensorstream run`: values and tables in, JSON or CSV out."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any, TypeVar

from tensorstream_jax import errors
from tensorstream_jax._cli.batches import Batches
from tensorstream_jax._cli.feeding import read_feed
from tensorstream_jax._cli.models import read_checkpoint, read_graph
from tensorstream_jax._cli.results import FORMATS
from tensorstream_jax._cli.table_feeds import names_a_table, read_table_feeds
from tensorstream_jax._cli.tables import Dialect
from tensorstream_jax._formats.checkpoint.entries import Checkpoint
from tensorstream_jax._formats.checkpoint.variables import restore
from tensorstream_jax._formats.disk import write_files
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation, ancestry
from tensorstream_jax._graph.variable import variables_of
from tensorstream_jax._runtime.planning.feeds import fed_node
from tensorstream_jax._runtime.session import Session

T = TypeVar("T")


def run(
    path: Path,
    fetches: Sequence[str],
    feeds: Sequence[tuple[str, str]],
    scale_pixels: bool,
    columns: Sequence[tuple[str, Sequence[str]]],
    keep: Sequence[str],
    batch_size: int | None,
    output: Path | None,
    output_format: str | None,
    **dialect: Any,
) -> str | None:
    """The fetched values by name, as text, unless they go to `output`."""
    as_text = FORMATS[output_format or _format_of(output)]
    checkpoint = read_checkpoint(path)
    graph = read_graph(path, checkpoint)
    wanted = {name: graph.get_tensor_by_name(name).op for name in fetches}
    texts = _by_placeholder(graph, feeds, "is fed twice")
    picked = _by_placeholder(graph, columns, "has --columns twice")
    for placeholder in picked.keys() - texts.keys():
        raise errors.ValueError(f"{placeholder.name!r} has --columns, but no --feed")
    tables = {
        node: Path(os.path.expanduser(text))  # Shells leave a `~` after `=` alone.
        for node, text in texts.items()
        if node in picked or names_a_table(node, text)
    }
    fed = {n: read_feed(n, text, scale_pixels) for n, text in texts.items() if n not in tables}
    batches = None
    if tables:
        table_feeds = read_table_feeds(tables, picked, keep, Dialect(**dialect))
        batches = Batches(table_feeds, wanted, batch_size)
    elif keep or batch_size:
        raise errors.ValueError("--keep and --batch-size need a --feed from a CSV file")

    def compute() -> str:
        # What `print` ops write must not spoil the result.
        with Session() as session, redirect_stdout(sys.stderr):
            _set_variables(session, graph, wanted.values(), checkpoint)
            return as_text(
                batches.run(session, fed) if batches else session.run(wanted, feed_dict=fed)
            )

    if output is None:
        return compute()
    _require_no_input(output, [str(path), *texts.values()])
    write_files({output: _once_the_file_is_open(compute)})
    return None


def _format_of(output: Path | None) -> str:
    suffix = "json" if output is None else output.suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise errors.ValueError(f"cannot write {output}: end it in .csv or .json, or give --format")
    return suffix


def _by_placeholder(
    graph: Graph, pairs: Iterable[tuple[str, T]], if_repeated: str
) -> Mapping[Operation, T]:
    found: dict[Operation, T] = {}
    for name, value in pairs:
        placeholder = fed_node(graph, name)
        if placeholder in found:
            raise errors.ValueError(f"{name!r} {if_repeated}")
        found[placeholder] = value
    return found


def _set_variables(
    session: Session, graph: Graph, fetches: Iterable[Operation], checkpoint: Checkpoint | None
) -> None:
    needed = ancestry(fetches)
    variables = {name: v for name, v in variables_of(graph).items() if v.op in needed}
    if checkpoint is not None:
        restore(graph, variables, checkpoint)
    elif variables:
        # One variable's initial value may be made from another's.
        needed = ancestry([variable.initializer.op for variable in variables.values()])
        session.run([v.initializer for v in variables_of(graph).values() if v.op in needed])
        cause = "a graph file holds no trained values; give a Saver folder or a frozen graph"
        warnings.warn(f"using the variables' initial values, since {cause}", stacklevel=1)


def _require_no_input(output: Path, inputs: Iterable[str]) -> None:
    for text in inputs:
        is_same = False
        with suppress(OSError, ValueError):  # Not every feed is a path.
            is_same = output.is_file() and output.samefile(os.path.expanduser(text))
        if is_same:
            raise errors.ValueError(f"cannot write {output}: it is one of the inputs")


def _once_the_file_is_open(compute: Callable[[], str]) -> Iterator[bytes]:
    """So that a file which cannot be written is refused before the work is done."""
    yield f"{compute()}\n".encode(errors="backslashreplace")
