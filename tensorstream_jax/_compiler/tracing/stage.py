"""A stage: a plan traced, for given argument shapes, up to its end or its first host request.

Every stage starts again from the top, with the host's earlier answers in hand, and XLA drops
what it does not need. Nothing is committed before the last, so derivatives, branches and
transactions need not know about stages.
"""

import functools
from collections.abc import Collection, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from tensorstream_jax._compiler.lowering import any_check_failed
from tensorstream_jax._compiler.tracing.interpreter import interpret
from tensorstream_jax._compiler.tracing.program import ProgramSpec
from tensorstream_jax._compiler.walk.values import (
    Argument,
    Event,
    HostRequest,
    Text,
    extract,
    fill,
    is_text,
)
from tensorstream_jax._core.registry import Value


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class _Report:
    """What tracing found out. The templates refer to the outputs and arguments: see `fill`.

    Attributes:
        request: What the host must compute next, or None for the last stage.
        results: A template of the fetched values, or of the values that `request` takes.
        lends_variables: Whether `results` may hold a variable's own array.
        written: The variables that the stage writes, by their position among the arguments.
        guarded: Those of them that a failed check leaves as they were.
        stored: A template of their new values.
        events: A template of the checks and effects, in order.
        output_count: How many arrays `everything` returns, the first `result_count` for `results`.
    """

    request: HostRequest | None
    results: Sequence[Any]
    result_count: int
    lends_variables: bool
    written: tuple[int, ...]
    guarded: Container[int]
    stored: list[Value]
    events: list[Event]
    has_checks: bool
    output_count: int


@dataclass(frozen=True, eq=False)
class Stage(_Report):
    """A traced function. Compiling is left to whoever jits `everything` or `in_place`.

    Attributes:
        texts: The positions of the arguments that hold strings.
        updates_in_place: Whether `in_place` may be used.
    """

    spec: ProgramSpec
    traced: jax.stages.Wrapped
    texts: Collection[int]
    updates_in_place: bool

    def for_device(self, arguments: Sequence[Value]) -> Sequence[Value]:
        """The arguments less the strings."""
        return _without(self.texts, arguments) if self.texts else arguments

    def everything(self, *arguments: Value) -> list[Value]:
        """All the outputs that the templates refer to."""
        outputs: list[Value] = self.traced(*arguments)[0]
        return outputs

    def jaxpr(self, *arguments: Value) -> Any:
        """The traced equations. Their first outputs are those of `everything`."""
        return self.traced.trace(*arguments).jaxpr

    def in_place(self, *arguments: Value) -> tuple[Value, ...]:
        """The written variables, the outputs for `results` and, given checks, whether one failed.

        A failed check leaves the variables as they were, so their buffers can be donated.
        """
        outputs, failed, _ = self.traced(*arguments)
        stored = fill(self.stored, outputs)
        if not self.has_checks:
            return (*stored, *outputs[: self.result_count])
        kept = [
            new if position in self.guarded else jnp.where(failed, arguments[position], new)
            for position, new in zip(self.written, stored)
        ]
        return (*kept, *outputs[: self.result_count], failed)


def trace_stage(
    spec: ProgramSpec,
    arguments: Sequence[Value],
    answers: Mapping[Hashable, Any],
    *,
    may_lend: bool = False,
) -> Stage:
    """With `may_lend`, a stage that computes nothing may give a variable's own array as a result.

    The caller must copy that before any other run can donate it.
    """
    texts = {i: Text(i, value.shape) for i, value in enumerate(arguments) if is_text(value)}
    traced = jax.jit(functools.partial(_lower, spec, texts, dict(answers), may_lend), inline=True)
    arrays = _without(texts, arguments)
    outputs, _, report = jax.eval_shape(traced, *arrays)
    in_place = (
        report.request is None
        and all(event.is_check for event in report.events)
        and not any(map(is_text, fill(report.stored, outputs, arguments)))
        and all(arrays[position] is not None for position in report.written)
    )
    return Stage(**vars(report), spec=spec, traced=traced, texts=texts, updates_in_place=in_place)


def _without(positions: Container[int], arguments: Sequence[Value]) -> list[Value]:
    return [None if i in positions else value for i, value in enumerate(arguments)]


def _lower(
    spec: ProgramSpec,
    texts: Mapping[int, Text],
    answers: Mapping[Hashable, Any],
    may_lend: bool,
    *arrays: Value,
) -> tuple[list[Value], Value, _Report]:
    arguments = [texts.get(position, array) for position, array in enumerate(arrays)]
    answers = {key: fill(answer, [], arguments) for key, answer in answers.items()}
    results, stored, events, request, guarded = interpret(spec, arguments, answers)
    given = {id(array): Argument(position) for position, array in enumerate(arrays)}
    traced = [leaf for leaf in jax.tree.leaves(results) if isinstance(leaf, jax.Array)]
    computes = stored or events or any(id(leaf) not in given for leaf in traced)
    lends = may_lend and spec.first_feed > 0 and not computes
    at_hand = {
        key: item for key, item in given.items() if lends or item.position >= spec.first_feed
    }
    outputs: list[Value] = []
    report = _Report(
        request=request,
        results=extract(results, outputs, at_hand),
        result_count=len(outputs),
        lends_variables=lends,
        written=tuple(stored),
        guarded=guarded,
        stored=extract([v if is_text(v) else jnp.asarray(v) for v in stored.values()], outputs),
        events=extract(events, outputs, at_hand),
        has_checks=any(event.is_check for event in events),
        output_count=len(outputs),
    )
    return outputs, any_check_failed(events), report
