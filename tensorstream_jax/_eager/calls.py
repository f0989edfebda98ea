"""A plan with values for its sources: the unit that is run eagerly, and that tapes record."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._compiler.tracing.program import ProgramSpec
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray, to_host
from tensorstream_jax._core.registry import OPS, SMALL, Kind, OpDef, Outputs, Spec, Value
from tensorstream_jax._graph.handle import TensorHandle, array_of, array_signature
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._graph.variable import Variable


class Read(NamedTuple):
    """What a variable held."""

    variable: Variable
    array: Value


Input: TypeAlias = TensorHandle | Read | HostArray


class Call(NamedTuple):
    """`inputs` has a value for each source instruction, and a key for each random one."""

    plan: Plan
    inputs: Mapping[int, Input]

    def literals(self) -> dict[int, HostArray]:
        """The constants that are written into the program."""
        arrays = {
            index: input_array(self.inputs[index]) for index in self.plan.of_kind(Kind.CONSTANT)
        }
        return {index: to_host(array) for index, array in arrays.items() if array.size <= SMALL}

    def arguments(self, spec: ProgramSpec) -> list[Value]:
        keys = [input_array(self.inputs[index]) for index in self.plan.of_kind(Kind.RANDOM)]
        return spec.gather_arguments(
            lambda index: input_array(self.inputs[index]), np.stack(keys) if keys else None
        )


class Several(TensorHandle):
    """The result of an op that has several outputs."""

    __slots__ = ("parts",)

    def __init__(self, parts: Sequence[TensorHandle], executor: Any) -> None:
        super().__init__(None, array_signature(None), executor)
        self.parts = parts

    @property
    def _spec(self) -> Spec:
        dtypes, dims = [part.dtype for part in self.parts], [dims_of(p) for p in self.parts]
        return Spec(next(iter(dtypes), None), outputs=Outputs(dtypes, dims))

    @property
    def value(self) -> list[Any]:
        return [part.value for part in self.parts]


def input_array(given: Input) -> Value:
    if isinstance(given, TensorHandle):
        return array_of(given)
    return given.array if isinstance(given, Read) else given


def source_instruction(op: str, spec: Spec) -> Instruction:
    return Instruction(OPS[op], (), (), (), spec.dtype, spec.dims)


def op_instruction(
    op: OpDef, inputs: Sequence[int], dtype: Types | None, /, **attrs: Any
) -> Instruction:
    return Instruction(op, tuple(attrs.items()), tuple(inputs), (), dtype, None)


def renumbered(instruction: Instruction, indices: Mapping[int, int] | Sequence[int]) -> Instruction:
    """`instruction` for another plan, in which those that it refers to have other indices."""
    inputs, controls = (
        [indices[i] for i in instruction.inputs],
        [indices[i] for i in instruction.controls],
    )
    return Instruction(
        instruction.op,
        instruction.attrs,
        tuple(inputs),
        tuple(controls),
        instruction.dtype,
        instruction.dims,
    )
