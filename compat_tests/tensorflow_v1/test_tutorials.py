"""Whole programs: from equal weights, the same losses, results and names."""

import functools
import tempfile
from pathlib import Path

import pytest

from benchmarks.tutorials import PROGRAMS
from benchmarks.tutorials.lesson import Lesson
from compat_tests.tensorflow_v1.twins import equal_weights, on_both

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated and will be removed")


@pytest.mark.parametrize("name", PROGRAMS)
@on_both(tolerance=1e-3)
def test_program(tf, name):
    with tempfile.TemporaryDirectory() as folder:
        lesson = Lesson(Path(folder), functools.partial(equal_weights, scale=0.05))
        return PROGRAMS[name](tf, lesson)
