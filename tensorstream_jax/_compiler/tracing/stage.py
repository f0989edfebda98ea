"""A stage: a plan traced, for given argument shapes, up to its end or its first `Cut`.

Every stage starts again from the top, with the host's earlier answers in hand, and XLA drops
what it does not need. Nothing is committed before the last, so derivatives, branches and
transactions need not know about stages.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tensorstream_jax._compiler.lowering import any_check_failed
from tensorstream_jax._compiler.options import Options
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.walk.state import Given, Walk
from tensorstream_jax._compiler.walk.values import (
    Argument,
    Cut,
    Event,
    Text,
    extract,
    fill,
    is_text,
)
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.rows import dense


class Source(NamedTuple):
    """All that decides a program but its arguments.

    The arguments are the plan's variables (None if uninitialised), the `supplied` steps, the
    random keys if there are any, and what the host has computed so far.

    Attributes:
        literals: The constants that are written into the program, by step.
        supplied: The fed placeholders, then the other constants.
    """

    plan: Plan
    options: Options
    literals: Mapping[int, HostArray]
    supplied: tuple[int, ...]

    def start(
        self,
        arguments: Sequence[Value],
        answers: Mapping[Hashable, Any],
        observer: Callable[[int, Value], None] | None = None,
    ) -> Walk:
        variables = self.plan.of_kind(Kind.VARIABLE)
        sources = {**self.literals, **dict(zip(self.supplied, arguments[len(variables) :]))}
        rows = {index: row for row, index in enumerate(self.plan.of_kind(Kind.RANDOM))}

        def key(index: int) -> Value:
            return arguments[len(variables) + len(self.supplied)][rows[index]]

        given = Given(self.plan, self.options, sources, key, dict(answers), observer)
        return Walk(given, dict(zip(variables, arguments)))

    def number_mode(self) -> AbstractContextManager[Any]:
        """To be entered around tracing and each call. JAX's global setting is the user's."""
        return jax.enable_x64(True) if self.plan.needs_x64 else nullcontext()


@contextmanager
def standard_promotion() -> Iterator[None]:
    """Lowerings rely on NumPy's rules, whatever stricter ones the user has chosen."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def new_values(walk: Walk, arguments: Sequence[Value]) -> dict[int, Value]:
    """What the walk wrote, by the variable's position among the arguments."""
    pairs = enumerate(zip(walk.variables.values(), arguments))
    return {position: new for position, (new, old) in pairs if new is not old}


class Stage:
    """Traces at once; compiling is left to whoever jits `everything` or `in_place`.

    The templates refer to the outputs and arguments: see `values.fill`.

    Args:
        may_lend: A stage that computes nothing may give a variable's own array as a result.
            The caller must copy it before any other run can donate it.

    Attributes:
        cut: What the host must compute next, or None for the last stage.
        results: A template of the fetched values, or of the values that `cut` takes.
        lends_variables: Whether `results` may hold a variable's own array.
        written: The variables that the stage writes, by their position among the arguments.
        stored: A template of their new values.
        events: A template of the checks and effects, in order.
        output_count: How many arrays `everything` returns, the first `result_count` for `results`.
        largest: The most elements that any of its values has.
        updates_in_place: Whether `in_place` may be used.
    """

    def __init__(
        self,
        source: Source,
        arguments: Sequence[Value],
        answers: Mapping[Hashable, Any],
        *,
        may_lend: bool = False,
    ) -> None:
        self.source, self._answers = source, dict(answers)
        self._may_lend = may_lend
        self._texts = {i: Text(i, a.shape) for i, a in enumerate(arguments) if is_text(a)}
        self.takes_text = bool(self._texts)
        self._traced = jax.jit(self._lower, inline=True)
        arrays = self.for_device(arguments)
        outputs = jax.eval_shape(self._traced, *arrays)[0]
        self.output_count = len(outputs)
        self.has_checks = any(event.is_check for event in self.events)
        stored = fill(self.stored, outputs, arguments)
        self.updates_in_place: bool = (
            self.cut is None
            and all(event.is_check for event in self.events)
            and not any(map(is_text, stored))
            and all(arrays[position] is not None for position in self.written)
        )

    def for_device(self, arguments: Sequence[Value]) -> Sequence[Value]:
        """The arguments less the strings."""
        if not self._texts:
            return arguments
        return [None if i in self._texts else value for i, value in enumerate(arguments)]

    def everything(self, *arguments: Value) -> list[Value]:
        """All the outputs that the templates refer to."""
        outputs: list[Value] = self._traced(*arguments)[0]
        return outputs

    def jaxpr(self, *arguments: Value) -> Any:
        """The traced program itself. Its first outputs are those of `everything`."""
        return self._traced.trace(*arguments).jaxpr

    def in_place(self, *arguments: Value) -> tuple[Value, ...]:
        """The written variables, the outputs for `results` and, given checks, whether one failed.

        A failed check leaves the variables as they were, so their buffers can be donated.
        """
        outputs, failed = self._traced(*arguments)
        stored = fill(self.stored, outputs)
        if not self.has_checks:
            return (*stored, *outputs[: self.result_count])
        kept = [
            new if position in self._guarded else jnp.where(failed, arguments[position], new)
            for position, new in zip(self.written, stored)
        ]
        return (*kept, *outputs[: self.result_count], failed)

    def _lower(self, *arrays: Value) -> tuple[list[Value], Value]:
        arguments = [self._texts.get(position, array) for position, array in enumerate(arrays)]
        answers = {key: fill(answer, [], arguments) for key, answer in self._answers.items()}
        walk = self.source.start(arguments, answers)
        given = {id(array): Argument(position) for position, array in enumerate(arrays)}
        outputs: list[Value] = []
        self.cut: Cut | None = None
        stored: dict[int, Value] = {}
        with standard_promotion():
            try:
                results = dense(tuple(walk.evaluate(self.source.plan.fetches)))
                stored = new_values(walk, arguments)
            except Cut as cut:
                results = dense(cut.values)
                self.cut = Cut(cut.index, cut.key, cut.function, (), cut.static)
            traced = [leaf for leaf in jax.tree.leaves(results) if isinstance(leaf, jax.Array)]
            computes = stored or walk.events or any(id(leaf) not in given for leaf in traced)
            self.lends_variables = self._may_lend and bool(walk.variables) and not computes
            first = 0 if self.lends_variables else len(walk.variables)
            at_hand = {key: item for key, item in given.items() if item.position >= first}
            self.results = extract(results, outputs, at_hand)
            self.result_count = len(outputs)
            self.written, self.largest = tuple(stored), walk.given.largest
            values = [value if is_text(value) else jnp.asarray(value) for value in stored.values()]
            self.stored: list[Value] = extract(values, outputs)
            self.events: list[Event] = extract(walk.events, outputs, at_hand)
            self._guarded = {
                position
                for position, value in stored.items()
                if any(value is rows and count == len(walk.events) for rows, count in walk.guarded)
            }
            return outputs, any_check_failed(walk.events)
