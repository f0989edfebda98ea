"""Flattening what users fetch, and giving the results the same structure."""

from collections.abc import Iterator, Mapping
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.tensor import Tensor, settled


def leaves(fetches: Any, graph: Graph | None = None) -> list[Tensor]:
    """The tensors in nested lists, tuples and dicts, from left to right. Names are `graph`'s."""
    if isinstance(fetches, Tensor):
        return [settled(fetches)]
    if isinstance(fetches, list | tuple | Mapping):
        items = fetches.values() if isinstance(fetches, Mapping) else fetches
        return [leaf for item in items for leaf in leaves(item, graph)]
    if isinstance(fetches, str):
        return [(graph or Graph.get_default_graph()).get_tensor_by_name(fetches)]
    raise errors.TypeError(
        f"cannot fetch {fetches!r}: a fetch is a tensor, a name, or a list, tuple or dict of them"
    )


def restructure(fetches: Any, values: Iterator[Any]) -> Any:
    """`fetches` with the next of `values` in place of each leaf."""
    if isinstance(fetches, Tensor | str):
        return next(values)
    if isinstance(fetches, Mapping):
        return {key: restructure(item, values) for key, item in fetches.items()}
    items = [restructure(item, values) for item in fetches]
    if isinstance(fetches, list):
        return items
    return type(fetches)(*items) if hasattr(fetches, "_fields") else tuple(items)


def split_feed(
    fetches: tuple[Any, ...], feed_dict: Mapping[Any, Any] | None
) -> tuple[Any, Mapping[Any, Any]]:
    """What `run` was asked for, and its feed, which TensorFlow's users pass by position."""
    last = fetches[-1] if len(fetches) > 1 and feed_dict is None else None
    if isinstance(last, Mapping) and _is_feed(last):
        fetches, feed_dict = fetches[:-1], last
    if not isinstance(feed_dict, Mapping | None):
        raise errors.TypeError(f"feed_dict maps placeholders to values, but is {feed_dict!r}")
    return fetches[0] if len(fetches) == 1 else list(fetches), feed_dict or {}


def _is_feed(last: Mapping[Any, Any]) -> bool:
    """Whether a dict is empty, is keyed by tensors, or holds data, which cannot be fetched."""
    return not last or any(isinstance(key, Tensor) for key in last) or _holds_data(last)


def _holds_data(item: Any) -> bool:
    if isinstance(item, list | tuple | Mapping):
        return any(map(_holds_data, item.values() if isinstance(item, Mapping) else item))
    return not isinstance(item, Tensor | str)
