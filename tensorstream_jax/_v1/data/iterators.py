"""Iterators, as programs build them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._graph.build import convert_to_tensor
from tensorstream_jax._graph.graph import Graph, builder_of, runs_in_order
from tensorstream_jax._graph.nodes import ancestry
from tensorstream_jax._graph.tensor import node_def
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.state.sources import constant
from tensorstream_jax._v1.core import nest
from tensorstream_jax._v1.core.calls import op, unsupported
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.errors import StateError
from tensorstream_jax._v1.core.naming import ledger_of
from tensorstream_jax._v1.core.shapes import as_dims
from tensorstream_jax._v1.data.eager import EagerIterator
from tensorstream_jax._v1.data.nodes import GET_NEXT, MAKE_ITERATOR, Read, Resource, Start
from tensorstream_jax._v1.data.pipelines import Pipeline, pipeline_of
from tensorstream_jax._v1.data.specs import Described, components, packed, specs_from

__all__ = [
    "Iterator", "get_output_classes", "get_output_shapes", "get_output_types",
    "make_initializable_iterator", "make_one_shot_iterator",
]  # fmt: skip


class Iterator(Described):
    """Each session has its own position. A run advances it once for each `get_next` it needs."""

    def __init__(self, resource: Resource, pipeline: Pipeline | None = None) -> None:
        self._resource, self.element_spec = resource, resource.specs
        self._graph = Graph.get_default_graph()
        self._initializer = pipeline and self._start(pipeline, "MakeIterator")
        resources = ledger_of(self._graph).iterators
        self._token = f"Iterator_{len(resources)}".encode()
        resources[self._token] = resource
        self._handle = self.string_handle("IteratorToStringHandle")

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: str | None = None,
        output_classes: Any = None,
    ) -> Iterator:
        unsupported("an iterator", shared_name=shared_name or None)
        return Iterator(Resource(specs_from(output_types, output_shapes)))

    @staticmethod
    def from_string_handle(
        string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        handle = builder_of(Graph.get_default_graph()).own(convert_to_tensor(unwrap(string_handle)))
        if handle.dtype is not Types.string:
            raise errors.ValueError(f"a string_handle is a string, not {string_handle!r}")
        return Iterator(Resource(specs_from(output_types, output_shapes), handle=handle))

    @property
    def initializer(self) -> Any:
        if self._initializer is None:
            raise errors.ValueError(
                "only make_initializable_iterator gives an initializer; see make_initializer"
            )
        return self._initializer

    def make_initializer(self, dataset: Any, name: str | None = None) -> Any:
        pipeline = pipeline_of(dataset)
        nest.assert_same_structure(self.element_spec, pipeline.specs)
        for own, given in zip(components(self.element_spec), components(pipeline.specs)):
            if not own.is_compatible_with(given):
                raise errors.TypeError(f"the iterator gives {own}, but the dataset has {given}")
        return self._start(pipeline, name or "make_initializer")

    def _start(self, pipeline: Pipeline, name: str) -> Any:
        attrs = {"start": Start(self._resource, pipeline)}
        emit = builder_of(self._graph).emit
        return self._named(name, lambda: emit(MAKE_ITERATOR, pipeline.inputs, attrs, None))

    def get_next(self, name: str | None = None) -> Any:
        builder, read = builder_of(self._graph), Read(self._resource)

        def outputs() -> Any:
            attrs = [
                {"data_type": unwrap(spec.dtype), "shape": as_dims(spec.shape), "read": read}
                for spec in components(self.element_spec)
            ]
            read.outputs = [builder.emit(GET_NEXT, (), own, None) for own in attrs]
            # A node that is fed waits for nothing.
            return list(map(identity, read.outputs)) if builder.scopes.controls else read.outputs

        return packed(self.element_spec, self._named(name or "IteratorGetNext", outputs))

    def string_handle(self, name: str | None = None) -> Any:
        return self._handle if name is None else self._named(name, lambda: constant(self._token))

    def _named(self, name: str, build: Callable[[], Any]) -> Any:
        with self._graph.as_default():
            return op(name)(build)()


def make_initializable_iterator(dataset: Any, shared_name: str | None = None) -> Iterator:
    unsupported("an iterator", shared_name=shared_name or None)
    if runs_in_order():
        raise StateError("under eager execution, use `for element in dataset`")
    pipeline = pipeline_of(dataset)
    return Iterator(Resource(pipeline.specs), pipeline)


def make_one_shot_iterator(dataset: Any) -> Any:
    pipeline = pipeline_of(dataset)
    if runs_in_order():
        return EagerIterator(pipeline)
    for node in ancestry(pipeline.inputs):
        if node_def(node).op.kind in (Kind.PLACEHOLDER, Kind.VARIABLE):
            raise errors.ValueError(
                f"a one-shot iterator cannot depend on {wrap(node)!r}; "
                "use make_initializable_iterator"
            )
    return Iterator(Resource(pipeline.specs, pipeline))


def get_output_classes(dataset_or_iterator: Described) -> Any:
    return dataset_or_iterator.output_classes


def get_output_shapes(dataset_or_iterator: Described) -> Any:
    return dataset_or_iterator.output_shapes


def get_output_types(dataset_or_iterator: Described) -> Any:
    return dataset_or_iterator.output_types
