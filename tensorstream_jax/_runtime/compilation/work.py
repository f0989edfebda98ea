"""Measuring what a stage computes, from its trace."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.core import Literal
from jax.extend.core.primitives import remat_p

from tensorstream_jax._compiler.tracing.stage import Stage
from tensorstream_jax._core.registry import Value

# These cost nothing, or are a library's code at any effort.
_FREE = {"broadcast_in_dim", "dot_general", "reduce_precision", "reshape", "squeeze"}
_PICKING = {"dynamic_slice", "gather", "slice"}
# The work of these is not that of their elements.
_CONVOLVING = {"conv_general_dilated", "convolution_pass"}
_OPEN_ENDED = {*_CONVOLVING, "scan", "sort", "while"}


class Work(NamedTuple):
    """What a stage computes.

    Attributes:
        steps: How many of JAX's primitives it has.
        elements: How many elements those go through that optimising would speed up.
        largest: The size of the largest argument or value.
        open_ended: Whether it also has loops or the like, which `elements` does not measure.
        convolves: Whether it has a convolution.
        transposes: Whether it transposes a matrix, or multiplies by a transposed one.
        recomputes: Whether it computes values a second time, which XLA must not merge.
    """

    steps: int
    elements: int
    largest: int
    open_ended: bool
    convolves: bool
    transposes: bool
    recomputes: bool

    @classmethod
    def of(cls, stage: Stage, arguments: Sequence[Value]) -> "Work":
        jaxpr = stage.jaxpr(*arguments).jaxpr
        equations = list(_nested(jaxpr))
        arrays = (*jaxpr.invars, *(result for step in equations for result in step.outvars))
        return cls(
            len(equations),
            sum(map(_elements, equations)),
            max(map(_size, arrays), default=0),
            any(step.primitive.name in _OPEN_ENDED for step in equations),
            any(step.primitive.name in _CONVOLVING for step in equations),
            any(map(_transposes, equations)),
            any(step.primitive is remat_p and step.params["prevent_cse"] for step in equations),
        )


def live(equations: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
    """The equations that `outputs` need."""
    needed, kept = set(variables_among(outputs)), []
    for equation in reversed(equations):
        if equation.effects or not needed.isdisjoint(equation.outvars):
            needed.update(variables_among(equation.invars))
            kept.append(equation)
    return kept[::-1]


def variables_among(atoms: Sequence[Any]) -> list[Any]:
    return [atom for atom in atoms if not isinstance(atom, Literal)]


def _nested(jaxpr: Any) -> Iterator[Any]:
    for equation in live(jaxpr.eqns, jaxpr.outvars):
        yield equation
        for inner in _inner(equation):
            yield from _nested(inner)


def _inner(equation: Any) -> list[Any]:
    parameters = jax.tree.leaves(equation.params)
    return [getattr(item, "jaxpr", item) for item in parameters if hasattr(item, "eqns")]


def _elements(equation: Any) -> int:
    name = equation.primitive.name
    if name in _FREE or _inner(equation):
        return 0
    operands = () if name in _PICKING else equation.invars
    return max(map(_size, (*operands, *equation.outvars)), default=0)


def _transposes(equation: Any) -> bool:
    if equation.primitive.name == "dot_general":
        (_, summed), (_, batched) = equation.params["dimension_numbers"]
        return bool(summed and summed[0] > len(batched))
    return equation.primitive.name == "transpose" and len(equation.params["permutation"]) == 2


def _size(atom: Any) -> int:
    return getattr(atom.aval, "size", 0)
