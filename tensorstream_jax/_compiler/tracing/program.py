"""What decides a program, and the one order of its arguments."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import jax
import numpy as np

from tensorstream_jax._compiler.options import Options
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Kind, Value


class ProgramSpec(NamedTuple):
    """All that decides a program but its arguments.

    Attributes:
        fed: The placeholders that are fed.
        literals: The constants that are written into the program. The others are arguments.
    """

    plan: Plan
    options: Options
    fed: Sequence[int]
    literals: Mapping[int, HostArray]

    @property
    def constants(self) -> list[int]:
        return [index for index in self.plan.of_kind(Kind.CONSTANT) if index not in self.literals]

    @property
    def first_feed(self) -> int:
        return len(self.plan.of_kind(Kind.VARIABLE))

    @property
    def keys_position(self) -> int:
        return self.first_feed + len(self.fed) + len(self.constants)

    def gather_arguments(self, value_of: Callable[[int], Value], keys: Value) -> list[Value]:
        groups = self.plan.of_kind(Kind.VARIABLE), self.fed, self.constants
        variables, feeds, constants = (list(map(value_of, group)) for group in groups)
        return lay_out(variables, feeds, constants, keys)

    def read_arguments(
        self, arguments: Sequence[Value]
    ) -> tuple[dict[int, Value], dict[int, Value], Callable[[Any], Value]]:
        """Undo `lay_out`: by instruction, the variables, the other sources, and the keys."""
        variables = dict(zip(self.plan.of_kind(Kind.VARIABLE), arguments))
        supplied = zip((*self.fed, *self.constants), arguments[self.first_feed :])
        rows = {index: row for row, index in enumerate(self.plan.of_kind(Kind.RANDOM))}
        keys = arguments[self.keys_position] if rows else ()

        def key_of(index: int | tuple[int, ...]) -> Value:
            return keys[
                rows[index] if isinstance(index, int) else np.array([*map(rows.get, index)])
            ]

        return variables, {**self.literals, **dict(supplied)}, key_of

    def number_mode(self) -> AbstractContextManager[Any]:
        """To be entered around tracing and each call. JAX's global setting is the user's."""
        return jax.enable_x64(True) if self.plan.needs_x64 else nullcontext()


def lay_out(
    variables: Iterable[Value], feeds: Sequence[Value], constants: Sequence[Value], keys: Value
) -> list[Value]:
    """A program's arguments. What the host computes between stages is appended to them.

    An uninitialised variable is None. `keys` has a row for each random op; None if there is none.
    """
    return (
        [*variables, *feeds, *constants] if keys is None else [*variables, *feeds, *constants, keys]
    )
