"""Whole TensorFlow 1 programs, each in a new process: here, and on TensorFlow."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

from benchmarks.rows import Row, at_most
from benchmarks.timing import paired_ratio, take_turns
from benchmarks.tutorials import PROGRAMS

_PACKAGES = ("tensorstream_jax", "tensorflow")


def measure(quick: bool) -> Iterator[Row]:
    if not (find_spec("tensorflow") and find_spec("tf_keras")):
        return
    for name in PROGRAMS:
        samplers = {package: partial(_seconds, package, name) for package in _PACKAGES}
        samples = take_turns(samplers, rounds=1 if quick else 3)
        ours, theirs = (list(zip(*samples[package])) for package in _PACKAGES)
        yield Row(f"{name}, time / TensorFlow's", paired_ratio(ours[0], theirs[0]), at_most(1))
        yield Row(f"{name}, the same after the import", paired_ratio(ours[1], theirs[1]))


def _seconds(package: str, name: str) -> tuple[float, float]:
    """Those of the whole process, and those after its import."""
    command = [sys.executable, "-m", "benchmarks.tutorials", package, name]
    # On a GPU, TensorFlow would multiply in TF32.
    environment = {**os.environ, "TF_USE_LEGACY_KERAS": "1", "NVIDIA_TF32_OVERRIDE": "0"}
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, float(done.stdout.split()[-1])
