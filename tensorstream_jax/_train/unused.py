"""Finding the variables that a loss does not use. Their gradient is zeros, not `None`."""

import functools
from collections.abc import Sequence

from tensorstream_jax._eager.tape import UNREACHED
from tensorstream_jax._graph.nodes import Operation, gradient_paths, post_order
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable

# A gradient stays absent through scaling and clipping, and through a sum of absent ones.
_SCALINGS = {"cast", "check_numerics", "div", "identity", "max", "min", "mul", "negate", "reshape"}
_SUMS = {"add", "add_n", "sub"}


def unused_variables(pairs: Sequence[tuple[Tensor, Variable]]) -> set[Variable]:
    """Those whose gradient TensorFlow would give as `None`."""
    reaching = functools.cache(_reaching)

    def is_absent(node: Operation) -> bool:
        if node.operation == "output" and (derivative := node.inputs[0]).operation == "gradients":
            source = derivative.inputs[derivative.options["targets"] + node.options["index"]]
            return source not in reaching(derivative)
        terms = [term in absent for term in _terms(node)]
        from_tape = id(node) in UNREACHED
        return from_tape or (all(terms) if node.operation in _SUMS else any(terms))

    absent: set[Tensor] = {gradient for gradient, _ in pairs if id(gradient) in UNREACHED}
    for node in post_order([g for g, _ in pairs if isinstance(g, Operation)], _terms):
        if is_absent(node):
            absent.add(node)
    return {variable for gradient, variable in pairs if gradient in absent}


def _terms(node: Operation) -> list[Operation]:
    if node.operation in _SUMS or node.operation == "mul":
        return node.inputs
    return node.inputs[:1] if node.operation in _SCALINGS else []


def _reaching(derivative: Operation) -> set[Operation]:
    return set(gradient_paths(derivative.inputs[: derivative.options["targets"]]))
