"""Lazy branching.

A known choice just continues the walk. A traced one becomes `lax.switch` if that provably gives
the same result. Otherwise the choice is fetched to the host, which makes it known.
"""

from __future__ import annotations

import functools
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from tensorstream_jax._compiler.control.regions import (
    NotTraceable,
    Region,
    pending_steps,
    written_variables,
)
from tensorstream_jax._compiler.lowering import lower_step
from tensorstream_jax._compiler.walk.values import Cut, StepError, is_known
from tensorstream_jax._core.registry import Kind, Value

if TYPE_CHECKING:
    from tensorstream_jax._compiler.walk.state import Walk


@dataclass
class Order:
    """Watches the two liberties that a switch takes, and cuts where they could be noticed.

    Attributes:
        early: Steps that were computed before a switch since the run needs them regardless, and
            that the walk has not yet come to. A write could overtake them.
        hidden: Reads and effects that a switch may have performed, each with what its variable
            then held. Performing them again could repeat an effect, or read another value.
        performed: The reads and effects of this walk.
        enforced: False where there is no cutting, as in a loop's body.
    """

    early: dict[int, Cut] = field(default_factory=dict)
    hidden: dict[int, tuple[Cut, Value]] = field(default_factory=dict)
    performed: list[int] = field(default_factory=list)
    enforced: bool = True

    def fork(self) -> Order:
        return Order(dict(self.early), dict(self.hidden), [], self.enforced)

    def note_read(self, index: int, stored: Value) -> None:
        if self.enforced and index in self.hidden and self.hidden[index][1] is not stored:
            raise self.hidden[index][0]
        self.performed.append(index)

    def note_effect(self, index: int) -> None:
        if self.enforced and index in self.hidden:
            raise self.hidden[index][0]
        if self.enforced and self.early:
            raise next(iter(self.early.values()))
        self.performed.append(index)


def visit(walk: Walk, index: int) -> Generator[int, None, Value]:
    predicates, *branches = walk.steps[index].inputs
    choice = lower_step(walk, index, [walk.values[predicates]])
    decide = Cut(index, walk.key(index, "choice"), np.asarray, [choice], static=True)
    # A switch runs on one device, whatever the ops in its branches ask for.
    spread = walk.given.options.device_tags and not walk.in_region
    if not (is_known(choice) or walk.runs_at_once or spread or decide.key in walk.given.answers):
        yield from _hoist(walk, branches, decide)
        return _switch(walk, index, choice, decide)
    chosen = int(walk.ask(decide))
    outer, walk.entered = walk.entered, walk.entered | {(index, chosen)}
    yield branches[chosen]
    walk.entered = outer
    return walk.values[branches[chosen]]


def _hoist(walk: Walk, branches: Sequence[int], decide: Cut) -> Generator[int, None, None]:
    """Compute first what the run needs regardless, lest each branch hold a copy of it."""

    def certain(index: int) -> bool:
        free = walk.steps[index].op.kind in (Kind.CONSTANT, Kind.PLACEHOLDER)
        return not free and not walk.entered.isdisjoint(walk.given.guards[index])

    hoisted = list(filter(certain, pending_steps(walk, branches, stop=certain)))
    walk.order.early[decide.index] = decide
    yield from hoisted
    del walk.order.early[decide.index]
    walk.order.early.update(dict.fromkeys(hoisted, decide))


def _switch(walk: Walk, index: int, choice: Value, decide: Cut) -> Value:
    branches = walk.steps[index].inputs[1:]
    walk.recall_variables(index, walk.variables)
    written = written_variables(walk, branches)
    stored = [walk.variables[variable] for variable in written]

    def start(branch: int) -> Walk:
        fork = walk.fork()
        fork.entered |= {(index, branch)}
        return fork

    try:
        regions = [
            Region(functools.partial(start, branch), [root], written, [stored])
            for branch, root in enumerate(branches)
        ]
    except (Cut, NotTraceable, StepError):
        raise decide from None  # Only the chosen branch may raise, or involve the host.
    result_type = _common_type([region.shapes[0] for region in regions], decide)

    def run(chosen: Region) -> Any:
        results, updated, reports = chosen.call(stored)
        results = jax.tree.map(lambda x, to: x.astype(to.dtype), results, result_type)
        return results, updated, [reports if r is chosen else r.no_reports() for r in regions]

    (result,), updated, reports = jax.lax.switch(
        choice, [functools.partial(run, r) for r in regions]
    )
    order = walk.order
    order.early = {i: cut for r in regions for i, cut in r.walk.order.early.items()}
    for region, arrays in zip(regions, reports):
        walk.events += region.events(arrays)
        performed = region.walk.order.performed
        order.performed += performed
        for step in performed:
            order.hidden.setdefault(step, (decide, walk.variables.get(step)))
    walk.variables.update(zip(written, updated))
    return result


def _common_type(results: Sequence[Any], decide: Cut) -> Any:
    if len({jax.tree.structure(result) for result in results}) > 1:
        raise decide

    def common(*leaves: Any) -> Any:
        if any(leaf.shape != leaves[0].shape for leaf in leaves):
            raise decide
        # They differ only in a derivative, where float64 may stand in for an integer.
        return max(leaves, key=lambda leaf: leaf.dtype == np.float64)

    return jax.tree.map(common, *results)
