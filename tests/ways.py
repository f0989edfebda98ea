"""Settings that send every run one way, where the package would choose by its facts."""

import math
from dataclasses import replace
from typing import NamedTuple

from tensorstream_jax._compiler.analysis import repeats
from tensorstream_jax._ops.nn.kernels import passes
from tensorstream_jax._runtime.compilation import churn, effort
from tensorstream_jax._runtime.devices.placement import Placement
from tensorstream_jax._runtime.execution.bound_program import BoundProgram


class StandIn(NamedTuple):
    """As much of a device as decides what code it gets."""

    platform: str
    process_index: int = 0


def moved_to(platform, placement):
    """`placement` with a stand-in for each of its CPUs."""
    device = StandIn(platform)
    spread = tuple((spelling, device) for spelling, _ in placement.spread)
    return replace(placement, devices=(device,) * len(placement.devices), spread=spread)


def _as_on_a_gpu(name):
    decide = getattr(Placement, name).func

    def decision(self):
        return decide(self if isinstance(self.devices[0], StandIn) else moved_to("gpu", self))

    return Placement, name, property(decision)


_NO_HOST = (BoundProgram, "host_walk", lambda _: None)
_ALL_CHURNS = (churn, "STEADY_SHAPES", 0)
WAYS = {
    "plain": [
        _NO_HOST,
        (churn, "STEADY_SHAPES", math.inf),
        (effort, "LIGHT", -1),
        (effort, "LIGHT_GRADIENT", -1),
        (repeats, "FEWEST_INSTRUCTIONS", math.inf),
    ],
    "unrolled": [(repeats, "FEWEST_INSTRUCTIONS", math.inf)],
    "rolled": [(repeats, "FEWEST_INSTRUCTIONS", 0), (repeats, "FEWEST_PASSES", 2)],
    "quick": [_NO_HOST, _ALL_CHURNS],
    "host": [_ALL_CHURNS],
    "accelerator": [
        _as_on_a_gpu("options"),
        _as_on_a_gpu("varies_effort"),
        (passes, "_FOR_CPU", passes._PLAIN),  # JAX picks these by the platform that it lowers for.
    ],
}


def take_way(monkeypatch, name):
    for setting in WAYS[name]:
        monkeypatch.setattr(*setting)
