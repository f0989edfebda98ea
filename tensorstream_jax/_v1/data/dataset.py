"""The dataset, as programs build it.

Options for parallelism and prefetching have no effect: a run makes its own elements, in order.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from tensorstream_jax import errors
from tensorstream_jax._graph.graph import runs_in_order
from tensorstream_jax._v1.core.calls import unsupported
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.dtypes import int64
from tensorstream_jax._v1.core.errors import StateError
from tensorstream_jax._v1.core.missing import attribute_error
from tensorstream_jax._v1.data import batching, iterators, sources, steps
from tensorstream_jax._v1.data.eager import EagerIterator
from tensorstream_jax._v1.data.pipelines import Pipeline, pipeline_of
from tensorstream_jax._v1.data.specs import Described, TensorSpec, components, packed, specs_from

__all__ = ["AUTOTUNE", "Dataset"]

AUTOTUNE = -1


class Dataset(Described):
    """A sequence of elements, each a tensor or tuples and dicts of them."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self.element_spec = pipeline, pipeline.specs

    def __getattr__(self, name: str) -> NoReturn:
        raise attribute_error(f"data.Dataset.{name}", dir(Dataset))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: Any = None) -> Dataset:
        return Dataset(sources.slices(tensors))

    @staticmethod
    def from_tensors(tensors: Any, name: Any = None) -> Dataset:
        return Dataset(sources.single(tensors))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
        name: Any = None,
    ) -> Dataset:
        if output_signature is None:
            if output_types is None:
                raise errors.TypeError("from_generator needs output_types or output_signature")
            output_signature = specs_from(output_types, output_shapes)
        elif output_types is not None or output_shapes is not None:
            raise errors.TypeError("output_signature replaces output_types and output_shapes")
        if not all(isinstance(spec, TensorSpec) for spec in components(output_signature)):
            raise errors.TypeError(f"output_signature holds TensorSpecs, not {output_signature!r}")
        return Dataset(sources.generated(generator, output_signature, () if args is None else args))

    @staticmethod
    def range(*args: Any, **kwargs: Any) -> Dataset:
        if unknown := kwargs.keys() - {"output_type", "name"}:
            raise errors.TypeError(f"range takes no argument named {min(unknown)}")
        return Dataset(sources.numbers(args, kwargs.get("output_type", int64)))

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: Any = None) -> Dataset:
        structure = datasets if not args else args[0] if len(args) == 1 else args
        if bool(args) == (datasets is not None) or not components(structure):
            raise errors.TypeError("zip takes a tuple or dict of datasets")
        return Dataset(steps.zipped(structure, list(map(pipeline_of, components(structure)))))

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: Any = None,
        deterministic: Any = None,
        synchronous: Any = None,
        use_unbounded_threadpool: bool = False,
        name: Any = None,
    ) -> Dataset:
        return Dataset(steps.mapped(self._pipeline, map_func))

    def filter(self, predicate: Callable[..., Any], name: Any = None) -> Dataset:
        return Dataset(steps.filtered(self._pipeline, predicate))

    def flat_map(self, map_func: Callable[..., Dataset], name: Any = None) -> Dataset:
        return Dataset(steps.flattened(self._pipeline, map_func))

    def shuffle(
        self,
        buffer_size: Any,
        seed: Any = None,
        reshuffle_each_iteration: Any = True,
        name: Any = None,
    ) -> Dataset:
        reshuffles = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        return Dataset(steps.shuffled(self._pipeline, buffer_size, seed, reshuffles))

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: Any = None,
        name: Any = None,
    ) -> Dataset:
        return Dataset(batching.batched(self._pipeline, batch_size, drop_remainder))

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: Any = None,
    ) -> Dataset:
        options = batch_size, padded_shapes, padding_values, drop_remainder
        return Dataset(batching.padded(self._pipeline, *options))

    def unbatch(self, name: Any = None) -> Dataset:
        return Dataset(batching.unbatched(self._pipeline))

    def repeat(self, count: Any = None, name: Any = None) -> Dataset:
        return Dataset(steps.repeated(self._pipeline, count))

    def take(self, count: Any, name: Any = None) -> Dataset:
        return Dataset(steps.taken(self._pipeline, count))

    def skip(self, count: Any, name: Any = None) -> Dataset:
        return Dataset(steps.skipped(self._pipeline, count))

    def shard(self, num_shards: Any, index: Any, name: Any = None) -> Dataset:
        return Dataset(steps.sharded(self._pipeline, num_shards, index))

    def concatenate(self, dataset: Dataset, name: Any = None) -> Dataset:
        return Dataset(steps.concatenated(self._pipeline, pipeline_of(dataset)))

    def enumerate(self, start: Any = 0, name: Any = None) -> Dataset:
        return Dataset.zip(Dataset.range(start, sys.maxsize), self)

    def cache(self, filename: Any = "", name: Any = None) -> Dataset:
        unsupported("cache", filename=filename or None)
        return Dataset(steps.cached(self._pipeline))

    def prefetch(self, buffer_size: Any, name: Any = None) -> Dataset:
        return self

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        return Dataset(pipeline_of(transformation_func(self)))

    def make_one_shot_iterator(self) -> Any:
        return iterators.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> iterators.Iterator:
        return iterators.make_initializable_iterator(self, shared_name)

    def __iter__(self) -> EagerIterator:
        if not runs_in_order():
            raise StateError(
                "only eager execution can loop over a dataset; in a session, run "
                "make_one_shot_iterator().get_next()"
            )
        return EagerIterator(self._pipeline)

    def as_numpy_iterator(self) -> Any:
        return (packed(item, [x.numpy() for x in components(item)]) for item in self)

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"


unwrap.register(Dataset, lambda dataset: dataset._pipeline)
