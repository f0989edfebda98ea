"""The pipelines that are made of others."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._v1.core.errors import InvalidArgumentError
from tensorstream_jax._v1.core.shapes import as_dims
from tensorstream_jax._v1.data import cursors
from tensorstream_jax._v1.data.cursors import Cursor
from tensorstream_jax._v1.data.elements import Elements
from tensorstream_jax._v1.data.functions import ElementFunction
from tensorstream_jax._v1.data.pipelines import Context, Pipeline, as_count, inputs_of, pipeline_of
from tensorstream_jax._v1.data.specs import TensorSpec, components, packed, with_shapes


def _counted(source: Pipeline, step: Callable[..., Cursor], **counts: Any) -> Pipeline:
    """`step` takes the context, and the values of `counts`."""
    arguments = [as_count(count, name) for name, count in counts.items()]

    def start(context: Context) -> Cursor:
        return step(context, *map(context.number, arguments))

    return Pipeline(source.specs, inputs_of([source, *arguments]), start)


def _or_all(count: int) -> int:
    return sys.maxsize if count < 0 else count


def taken(source: Pipeline, count: Any) -> Pipeline:
    return _counted(source, lambda c, n: cursors.taken(source.start(c), _or_all(n)), count=count)


def skipped(source: Pipeline, count: Any) -> Pipeline:
    return _counted(source, lambda c, n: cursors.skipped(source.start(c), _or_all(n)), count=count)


def repeated(source: Pipeline, count: Any) -> Pipeline:
    def start(context: Context, epochs: int) -> Cursor:
        return cursors.repeated(functools.partial(source.start, context), range(_or_all(epochs)))

    return _counted(source, start, count=-1 if count is None else count)


def sharded(source: Pipeline, num_shards: Any, index: Any) -> Pipeline:
    def start(context: Context, shards: int, own: int) -> Cursor:
        if not 0 <= own < shards:
            raise InvalidArgumentError(f"there is no shard {own} among {shards}")
        return cursors.sharded(source.start(context), shards, own)

    return _counted(source, start, num_shards=num_shards, index=index)


def shuffled(source: Pipeline, buffer_size: Any, seed: Any, reshuffles: bool) -> Pipeline:
    graph, seeds = Graph.get_default_graph(), {}
    if graph.random_seed is not None:
        seeds = {"graph_seed": graph.random_seed, "seed": builder_of(graph).number_draw(None)}
    if seed is not None:
        seeds["seed"] = seed

    def start(context: Context, size: int, *entropy: int) -> Cursor:
        if size < 1:
            raise InvalidArgumentError(f"buffer_size must be positive, but is {size}")
        if start not in context.kept:
            context.kept[start] = np.random.SeedSequence([n % 2**64 for n in entropy] or None)
        root = context.kept[start]
        random = np.random.default_rng(root.spawn(1)[0] if reshuffles else root)
        return cursors.shuffled(source.start(context), size, random)

    return _counted(source, start, buffer_size=buffer_size, **seeds)


def cached(source: Pipeline) -> Pipeline:
    """An epoch that is left before its end caches nothing."""

    def start(context: Context) -> Cursor:
        if start in context.kept:
            return cursors.through(context.kept[start])
        parts: list[Elements] = []

        def keep(part: Elements, is_last: bool) -> None:
            parts.append(part)
            if is_last and start not in context.kept:
                context.kept[start] = Elements.joined(parts)

        return cursors.observed(source.start(context), keep)

    return Pipeline(source.specs, source.inputs, start)


def concatenated(first: Pipeline, second: Pipeline) -> Pipeline:
    def types(specs: Any) -> Any:
        return packed(specs, (spec.dtype for spec in components(specs)))

    if types(first.specs) != types(second.specs):
        raise errors.TypeError(f"cannot concatenate {first.specs} and {second.specs}")
    pairs = zip(components(first.specs), components(second.specs))
    dims = (shapes.either(as_dims(a.shape), as_dims(b.shape)) for a, b in pairs)

    def start(context: Context) -> Cursor:
        return cursors.chained(iter([first.start(context), second.start(context)]))

    return Pipeline(with_shapes(first.specs, dims), inputs_of([first, second]), start)


def zipped(structure: Any, sources: Sequence[Pipeline]) -> Pipeline:
    def start(context: Context) -> Cursor:
        return cursors.zipped([source.start(context) for source in sources])

    return Pipeline(packed(structure, (s.specs for s in sources)), inputs_of(sources), start)


def mapped(source: Pipeline, map_func: Callable[..., Any]) -> Pipeline:
    function = ElementFunction("map", map_func, source.specs)
    if not function.outputs:
        raise errors.TypeError("the function of map must return at least one tensor")
    specs = (TensorSpec(node.shape, node.dtype) for node in function.outputs)

    def start(context: Context) -> Cursor:
        read = source.start(context)
        return lambda count: function.on_all(context, read(count))

    return Pipeline(packed(function.result, specs), inputs_of([source, *function.captured]), start)


def filtered(source: Pipeline, predicate: Callable[..., Any]) -> Pipeline:
    function = ElementFunction("filter", predicate, source.specs)
    verdicts = [TensorSpec((), bool).is_compatible_with(node) for node in function.outputs]
    if verdicts != [True]:
        raise errors.ValueError(f"a predicate gives one boolean, not {function.result!r}")

    def start(context: Context) -> Cursor:
        return cursors.filtered(source.start(context), functools.partial(function.on_all, context))

    return Pipeline(source.specs, inputs_of([source, *function.captured]), start)


def flattened(source: Pipeline, map_func: Callable[..., Any]) -> Pipeline:
    """The function's outputs are the inputs of the pipeline that it makes."""
    function = ElementFunction("flat_map", map_func, source.specs, lambda d: pipeline_of(d).inputs)
    inner = pipeline_of(function.result)

    def start(context: Context) -> Cursor:
        def start_inner(element: Any) -> Cursor:
            values = dict(zip(inner.inputs, function.on_one(context, element)))
            return inner.start(Context(context.run, values))

        return cursors.chained(map(start_inner, cursors.each(source.start(context))))

    return Pipeline(inner.specs, inputs_of([source, *function.captured]), start)
