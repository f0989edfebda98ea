"""Loading a graph with a large constant, against PyYAML merely parsing the same text."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import yaml

import tensorstream_jax as ts
from benchmarks.rows import Row, at_least
from benchmarks.timing import paired_ratio, seconds_taken, take_turns

_SHAPE = (400, 300)


def measure(quick: bool) -> Iterator[Row]:
    text = _as_the_gem_writes(np.random.default_rng(0).normal(size=_SHAPE))
    ours = partial(seconds_taken, lambda: ts.YamlLoader(ts.Graph()).load_from_string(text))
    theirs = partial(seconds_taken, lambda: yaml.load(text, yaml.CSafeLoader))
    samples = take_turns({"ours": ours, "theirs": theirs}, rounds=3 if quick else 9)
    speed = paired_ratio(samples["theirs"], samples["ours"])
    yield Row("loading 120,000 numbers of YAML, speed against yaml.load", speed, at_least(2))


def _as_the_gem_writes(weights: np.ndarray) -> bytes:
    attrs = {":value": weights.tolist(), ":data_type": ":float32", ":shape": list(weights.shape)}
    node = {":op": ":const", ":name": "w", ":inputs": [], ":attrs": attrs}
    return yaml.dump([node], Dumper=yaml.CSafeDumper, sort_keys=False, encoding="utf-8")
