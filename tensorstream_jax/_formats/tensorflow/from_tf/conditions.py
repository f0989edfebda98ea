"""`Switch` and `Merge`. A switch only passes its data on; a merge is a `case`, which is lazy."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._ops.control.branching import case
from tensorstream_jax._ops.math.binary import logical_and
from tensorstream_jax._ops.math.unary import logical_not

# What must hold for a tensor to have a value. Switches get their predicate through different
# identities, so each is listed under its origin and the outcome.
Conditions = Mapping[tuple[Operation, bool], Operation]


class Output(NamedTuple):
    value: Operation
    conditions: Conditions


def all_conditions(outputs: Sequence[Output]) -> Conditions:
    return {key: test for output in outputs for key, test in output.conditions.items()}


def shared_conditions(outputs: Sequence[Output]) -> Conditions:
    listed = outputs[0].conditions.items()
    return {key: test for key, test in listed if all(key in o.conditions for o in outputs)}


def switch(
    inputs: Sequence[Operation], given: Conditions, origins: Mapping[Operation, Operation]
) -> list[Output]:
    """The data, for a false and for a true predicate."""
    if len(inputs) != 2:
        raise errors.ValueError("Switch takes data and a predicate")
    data, predicate = inputs
    origin = origins.get(predicate, predicate)
    return [Output(data, {**given, (origin, side): predicate}) for side in (False, True)]


def merge(inputs: Sequence[Output]) -> Output:
    """The one of `inputs` whose conditions hold."""
    if not inputs:
        raise errors.ValueError("Merge needs an input")
    *others, last = inputs
    shared, pairs = shared_conditions(inputs), []
    for value, conditions in others:
        tests = [
            test if side else logical_not(test)
            for (origin, side), test in conditions.items()
            if (origin, side) not in shared
        ]
        if not tests:
            raise errors.NotImplementedError("Merge is supported only for the branches of a Switch")
        pairs.append((functools.reduce(logical_and, tests), value))
    return Output(case(pairs, last.value).op if pairs else last.value, shared)
