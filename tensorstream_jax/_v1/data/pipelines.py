"""What a dataset is behind its methods, and what one initialisation of it holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._core.registry import Kind, Spec, constant_spec
from tensorstream_jax._graph.build import convert_to_tensor, tensors_in, value_dtype
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.handle import TensorHandle
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor, node_def, spec_of
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.data.cursors import Cursor

# What a dataset is given. An array stays out of the graph, and so out of files and off devices.
Argument = HostArray | Operation
# A session's run of the engine's tensors.
Run = Callable[[tuple[Tensor, ...], dict[Any, Any]], Sequence[Any]]


@dataclass
class Context:
    """Lasts from one initialisation of an iterator to the next.

    Attributes:
        values: Of the pipeline's inputs, as they were at the initialisation.
        kept: What steps carry over from epoch to epoch, each under a key of its own.
    """

    run: Run
    values: Mapping[Operation, HostArray]
    kept: dict[object, Any] = field(default_factory=dict)

    def value(self, argument: Argument) -> HostArray:
        return self.values[argument] if isinstance(argument, Operation) else argument

    def number(self, argument: Argument) -> int:
        return int(self.value(argument))


@dataclass(frozen=True, repr=False)
class Pipeline:
    """`specs` are nested like the elements, and `inputs` are the nodes that `start` needs."""

    specs: Any
    inputs: tuple[Operation, ...]
    start: Callable[[Context], Cursor]


def pipeline_of(dataset: Any) -> Pipeline:
    if not isinstance(pipeline := unwrap(dataset), Pipeline):
        raise errors.TypeError(f"expected a tf.data.Dataset, not {dataset!r}")
    return pipeline


def inputs_of(parts: Iterable[Argument | Pipeline]) -> tuple[Operation, ...]:
    groups = (part.inputs if isinstance(part, Pipeline) else [part] for part in parts)
    return tuple(dict.fromkeys(x for group in groups for x in group if isinstance(x, Operation)))


def as_argument(value: Any, dtype: Types | None = None) -> Argument:
    value = unwrap(value)
    if next(tensors_in([value]), None) is None:
        return to_array(value, dtype)
    tensor = convert_to_tensor(value)
    value_dtype(tensor)
    if isinstance(tensor, TensorHandle):
        return np.array(tensor)
    return builder_of(tensor.graph).own(tensor)


def as_count(value: Any, what: str) -> Argument:
    argument = as_argument(value)
    dtype, dims = spec_of_argument(argument)[:2]
    if dtype is None or not dtype.is_integer or dims:
        raise errors.TypeError(f"{what} must be a whole number, not {value!r}")
    return argument


def spec_of_argument(argument: Argument) -> Spec:
    return spec_of(argument) if isinstance(argument, Operation) else constant_spec(argument)


def is_constant(node: Operation) -> bool:
    return node_def(node).op.kind is Kind.CONSTANT


def as_array(value: Any, node: Operation) -> HostArray:
    """What a run gave for `node`, which at rank 0 is a scalar."""
    return np.asarray(value, value_dtype(node).as_numpy_dtype)
