"""A plan with values for its sources: the unit that is run eagerly, and that tapes record."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorstream_jax._compiler.plan import Plan, Step
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import OPS, SMALL, Kind, OpDef, Outputs, Spec, Value
from tensorstream_jax._graph.handle import TensorHandle, signature_of_array
from tensorstream_jax._graph.variable import Variable


class Read(NamedTuple):
    """What a variable held."""

    variable: Variable
    array: Value


Input: TypeAlias = TensorHandle | Read | HostArray


class Call(NamedTuple):
    """`inputs` has a value for each source step, and a key for each random one."""

    plan: Plan
    inputs: Mapping[int, Input]

    def literals(self) -> dict[int, HostArray]:
        """The constants that are written into the program."""
        arrays = {index: array_of(self.inputs[index]) for index in self.plan.of_kind(Kind.CONSTANT)}
        return {index: np.asarray(array) for index, array in arrays.items() if array.size <= SMALL}

    def supplied(self, literals: Mapping[int, HostArray]) -> tuple[int, ...]:
        large = (index for index in self.plan.of_kind(Kind.CONSTANT) if index not in literals)
        return (*self.plan.of_kind(Kind.PLACEHOLDER), *large)

    def arguments(self, supplied: Sequence[int]) -> list[Value]:
        """In the order that `Source` lays down."""
        variables, draws = self.plan.of_kind(Kind.VARIABLE), self.plan.of_kind(Kind.RANDOM)
        arguments = [array_of(self.inputs[index]) for index in (*variables, *supplied)]
        if draws:
            arguments.append(np.stack([array_of(self.inputs[index]) for index in draws]))
        return arguments


class Several(TensorHandle):
    """The result of an op that has several outputs."""

    __slots__ = ("parts",)

    def __init__(self, parts: Sequence[TensorHandle], context: Any) -> None:
        super().__init__(None, signature_of_array(None), context)
        self.parts = parts

    @property
    def _spec(self) -> Spec:  # type: ignore[override]
        dtypes, dims = [part.dtype for part in self.parts], [p._spec.dims for p in self.parts]
        return Spec(next(iter(dtypes), None), outputs=Outputs(dtypes, dims))

    @property
    def value(self) -> list[Any]:
        return [part.value for part in self.parts]


def array_of(given: Input) -> Value:
    if isinstance(given, TensorHandle):
        return given._array
    return given.array if isinstance(given, Read) else given


def source_step(op: str, spec: Spec) -> Step:
    return Step(OPS[op], (), (), (), spec.dtype, spec.dims)


def op_step(op: OpDef, inputs: Sequence[int], dtype: Types | None, /, **attrs: Any) -> Step:
    return Step(op, tuple(attrs.items()), tuple(inputs), (), dtype, None)


def renumbered(step: Step, indices: Mapping[int, int] | Sequence[int]) -> Step:
    """`step` for another plan, in which the steps that it refers to have other indices."""
    inputs, controls = [indices[i] for i in step.inputs], [indices[i] for i in step.controls]
    return Step(step.op, step.attrs, tuple(inputs), tuple(controls), step.dtype, step.dims)
