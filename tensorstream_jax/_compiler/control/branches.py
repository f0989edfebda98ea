"""Lazy branching.

A known choice just continues the walk. A traced one becomes `lax.switch` if that provably gives
the same result. Otherwise the choice is fetched to the host, which makes it known.
"""

import functools
from collections.abc import Generator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._compiler.control.regions import (
    NotTraceable,
    Region,
    pending,
    written_variables,
)
from tensorstream_jax._compiler.lowering import any_check_failed, lower_op
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import (
    HostRequest,
    InstructionError,
    NeedsHost,
    is_known,
)
from tensorstream_jax._core.buffers import enlarged, is_blank
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.support import logger


def visit(walk: Walk, index: int) -> Generator[int, None, Value]:
    predicates, *branches = walk.plan[index].inputs
    choice = lower_op(walk, index, [walk.values[predicates]])
    key = walk.key(index, "choice")
    decide = HostRequest(index, key, np.asarray, [choice], static=True, is_choice=True)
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


def _hoist(walk: Walk, branches: Sequence[int], decide: HostRequest) -> Generator[int, None, None]:
    """Compute first what the run needs regardless, lest each branch hold a copy of it."""

    def certain(index: int) -> bool:
        free = walk.plan[index].op.kind in (Kind.CONSTANT, Kind.PLACEHOLDER)
        return not free and not walk.entered.isdisjoint(walk.given.guards[index])

    hoisted = list(filter(certain, pending(walk, branches, stop=certain)))
    walk.order.early[decide.asker] = decide
    yield from hoisted
    del walk.order.early[decide.asker]
    walk.order.early.update(dict.fromkeys(hoisted, decide))


def _switch(walk: Walk, index: int, choice: Value, decide: HostRequest) -> Value:
    branches = walk.plan[index].inputs[1:]
    walk.recall_variables(index, walk.variables)
    written = written_variables(walk, branches)
    stored = [walk.variables[variable] for variable in written]

    def start(branch: int) -> Walk:
        fork = walk.fork()
        fork.entered |= {(index, branch)}
        if (journal := walk.journal) is not None:
            fork.journal = journal._replace(muted=journal.muted | any_check_failed(walk.events))
        return fork

    try:
        regions = [
            Region(functools.partial(start, branch), [root], written, [stored])
            for branch, root in enumerate(branches)
        ]
    except (NeedsHost, NotTraceable, InstructionError) as obstacle:
        # Only the chosen branch may raise, or involve the host.
        logger.debug("The host chooses a branch, because of %r.", obstacle)
        raise NeedsHost(decide) from None
    result_type = _common_type([region.shapes[0] for region in regions], decide)

    def run(chosen: Region) -> Any:
        results, updated, reports = chosen.call(stored)
        results = jax.tree.map(
            lambda x, to: enlarged(jnp, x, to.shape).astype(to.dtype), results, result_type
        )
        return results, updated, [reports if r is chosen else r.no_reports() for r in regions]

    (result,), updated, reports = jax.lax.switch(
        choice, [functools.partial(run, r) for r in regions]
    )
    order = walk.order
    order.early = {i: request for r in regions for i, request in r.report.early.items()}
    for region, arrays in zip(regions, reports):
        walk.events += region.events(arrays)
        performed = region.report.performed
        order.performed += performed
        for instruction in performed:
            order.hidden.setdefault(instruction, (decide, walk.variables.get(instruction)))
    walk.variables.update(zip(written, updated))
    return result


def _common_type(results: Sequence[Any], decide: HostRequest) -> Any:
    if len({jax.tree.structure(result) for result in results}) > 1:
        raise NeedsHost(decide)

    def common(*leaves: Any) -> Any:
        # A buffer that only some branches write takes its shape from those.
        shapes = {leaf.shape for leaf in leaves if not is_blank(leaf.shape)} or {leaves[0].shape}
        if len(shapes) > 1 or len({leaf.shape[:1] for leaf in leaves}) > 1:
            raise NeedsHost(decide)
        # Dtypes differ only in a derivative, where float64 may stand in for an integer.
        widest = max(leaves, key=lambda leaf: leaf.dtype == np.float64)
        return jax.ShapeDtypeStruct(shapes.pop(), widest.dtype)

    return jax.tree.map(common, *results)
