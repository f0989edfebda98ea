"""TensorFlow's way of numbering names, and what else this namespace keeps about a graph."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tensorstream_jax._core.names import join
from tensorstream_jax._graph.graph import Graph, builder_of, scopes_of
from tensorstream_jax._v1.core.errors import StateError


@dataclass
class Ledger:
    """What only this namespace knows of one graph.

    Attributes:
        views: By the engine's object and the view's class, so that each has just one.
        names: How often each name, in lower case, has been asked for.
        shared: The variables of `get_variable`, by the names under which they were asked for.
        scope_counts: How often each variable scope has been opened.
        layer_counts: How many layers of each class have been given a default name.
        root_scope: The variable scope outside all blocks.
        iterators: Those of datasets, by their string handles.
        op_types: TensorFlow's types, for the nodes whose own op does not tell theirs.
    """

    views: dict[tuple[Any, type], Any] = field(default_factory=dict)
    names: Counter[str] = field(default_factory=Counter)
    shared: dict[str, Any] = field(default_factory=dict)
    scope_counts: Counter[str] = field(default_factory=Counter)
    layer_counts: Counter[str] = field(default_factory=Counter)
    root_scope: Any = None
    iterators: dict[bytes, Any] = field(default_factory=dict)
    is_finalized: bool = False
    op_types: dict[Any, str] = field(default_factory=dict)


def ledger_of(graph: Graph) -> Ledger:
    builder = builder_of(graph)
    if builder.ledger is None:
        builder.ledger = Ledger()
    ledger: Ledger = builder.ledger
    return ledger


def unique_name(graph: Graph, name: str, mark_as_used: bool = True) -> str:
    """`name` under the open name scope, numbered if need be. With a final `/`, as it stands."""
    builder, ledger = builder_of(graph), ledger_of(graph)
    if ledger.is_finalized:
        raise StateError("the graph is finalized, so nothing can be added to it")
    if name.endswith("/"):
        return name[:-1]
    path = candidate = join(builder.scopes.name, name)
    number = max(ledger.names[path.lower()], 1)
    while ledger.names[candidate.lower()] or _is_taken(graph, candidate):
        candidate, number = f"{path}_{number}", number + 1
    if mark_as_used:
        ledger.names[candidate.lower()] = 1
        ledger.names[path.lower()] = number
    return candidate


def _is_taken(graph: Graph, name: str) -> bool:
    """By what was loaded from a file, or made in the other namespace."""
    return name in graph.nodes or name in builder_of(graph).variables


@contextmanager
def name_scope_in(graph: Graph, name: str | None) -> Iterator[str]:
    """A block under a name of its own, or without `name` under none. Binds its path and a `/`."""
    path = unique_name(graph, name) if name else ""
    with scopes_of(graph).changed(name=path):
        yield path and f"{path}/"
