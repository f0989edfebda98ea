"""What passes through a walk beside arrays, and how it crosses the edge of a traced function."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._core.registry import Value, is_symbolic


class InstructionError(Exception):
    """An error, and the instruction that raised it, whose node only the runtime knows.

    A check may blame another instruction than its own, by giving one of these as its error.
    """

    def __init__(self, index: int, error: Exception) -> None:
        self.index: int = error.index if isinstance(error, InstructionError) else index
        self.error: Exception = error.error if isinstance(error, InstructionError) else error


class HostRequest(NamedTuple):
    """That the host compute `function(*values)`, which XLA cannot.

    Attributes:
        asker: The instruction that asks.
        key: Names the answer in the next walk.
        static: The answer is written into the next stage, instead of being an argument of it.
        is_choice: The answer says which way to go, and is no size.
        acts: The function is not pure. Each run calls it once, after the effects before it.
    """

    asker: int
    key: Hashable
    function: Callable[..., Any]
    values: Sequence[Value]
    static: bool
    is_choice: bool = False
    acts: bool = False


class NeedsHost(Exception):
    """The walk cannot go on until the host has answered."""

    def __init__(self, request: HostRequest) -> None:
        self.request = request


class Event(NamedTuple):
    """Something for the host to do after the program, if `happened` is true.

    A check's action gives the error to raise.
    """

    instruction: int
    is_check: bool
    action: Callable[..., Any]
    happened: Value
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Argument:
    """Stands for one of a stage's arguments."""

    position: int


@dataclass(frozen=True)
class Text(Argument):
    """An argument that holds strings, and so never leaves the host."""

    shape: tuple[int, ...]


@dataclass(frozen=True)
class Output:
    """Stands for one of the arrays that a traced function returns."""

    position: int


def is_known(value: Value) -> bool:
    return isinstance(value, np.ndarray)


def is_text(value: Value) -> bool:
    return isinstance(value, Text) or (
        is_known(value) and value.dtype == object and not is_symbolic(value)
    )


def extract(tree: Any, arrays: list[Value], arguments: Mapping[int, Argument] | None = None) -> Any:
    """Move the JAX arrays in `tree` to `arrays`, and return a template for `fill`.

    `arguments` maps the `id` of arrays that the host already has to their stand-ins.
    """

    def stand_in(leaf: Any) -> Any:
        if not isinstance(leaf, jax.Array):
            return leaf
        if arguments and id(leaf) in arguments:
            return arguments[id(leaf)]
        arrays.append(leaf)
        return Output(len(arrays) - 1)

    return jax.tree.map(stand_in, tree)


def fill(template: Any, arrays: Sequence[Value], arguments: Sequence[Value] | None = None) -> Any:
    """Undo `extract`. Without `arguments`, their stand-ins remain."""

    def value(leaf: Any) -> Any:
        if isinstance(leaf, Output):
            return arrays[leaf.position]
        if arguments is not None and isinstance(leaf, Argument):
            return arguments[leaf.position]
        return leaf

    return jax.tree.map(value, template)


def is_float(value: Value) -> bool:
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jnp.floating)
