"""Settings that send every run one way, where the package would choose by its facts."""

import math

from tensorstream_jax._compiler.analysis import repeats
from tensorstream_jax._runtime.compilation import churn, effort
from tensorstream_jax._runtime.execution.bound_program import BoundProgram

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
}


def take_way(monkeypatch, name):
    for setting in WAYS[name]:
        monkeypatch.setattr(*setting)
