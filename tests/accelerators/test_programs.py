"""Whole programs lower for CUDA and for a TPU: the recordings, the examples and the tutorials."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

import tensorstream_jax.compat.v1 as tf
from benchmarks.tutorials import PROGRAMS
from benchmarks.tutorials.lesson import Lesson
from compat_tests.replay import load_cases, replay
from tests.accelerators.exporting import BOTH_AT_ONCE, exporting
from tests.accelerators.faults import faults
from tests.checks import sampled

pytestmark = pytest.mark.cpu_only("its devices are stand-ins")

ROOT = Path(__file__).parents[2]
RECORDINGS = list(load_cases(ROOT / "compat_tests" / "recordings"))
EXAMPLES = sorted(path.stem for path in (ROOT / "examples").glob("*.py"))
COMMANDS = {
    "language_model": [["train", "model", "--length=9000", "--epochs=1"], ["write", "model"]],
    "mnist_cnn": [["--epochs=1"]],
}


def without_expectations(step):
    """Nothing is computed, so no value can be compared, and no check of a value fails."""
    return {"may_raise" if k == "raises" else k: v for k, v in step.items() if k != "expect"}


@pytest.mark.filterwarnings("ignore:some nodes of the GraphDef will fail if run")
@pytest.mark.parametrize("case", sampled(RECORDINGS, 200), ids=lambda case: case.id)
def test_recording(case, tmp_path):
    with exporting(BOTH_AT_ONCE) as modules:
        replay(replace(case, steps=list(map(without_expectations, case.steps))), tmp_path)
    assert not modules or faults(modules) == set()


@pytest.mark.parametrize("name", sampled(EXAMPLES[::-1], len(EXAMPLES)))
def test_example(name, tmp_path, monkeypatch):
    path = ROOT / "examples" / f"{name}.py"
    source = path.read_text(encoding="utf-8")
    for package in ("mlxtend", "optax"):
        if package in source:
            pytest.importorskip(package)
    # Nothing is computed or learned here, so the example's assertions are compiled away.
    code = compile(source, path, "exec", optimize=1)
    monkeypatch.chdir(tmp_path)
    with exporting(BOTH_AT_ONCE) as modules:
        for arguments in COMMANDS.get(name, [[]]):
            monkeypatch.setattr(sys, "argv", [str(path), *arguments])
            exec(code, {"__name__": "__main__", "__file__": str(path)})
    assert faults(modules) == set()
    assert not any(module.is_refused for module in modules)


class ShortLesson(Lesson):
    def steps(self, count):
        return range(3)


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_tutorial(name, tmp_path):
    with exporting(BOTH_AT_ONCE) as modules, tf.Graph().as_default():
        PROGRAMS[name](tf, ShortLesson(tmp_path))
    assert faults(modules) == set()
    draws_candidates = name == "word_vectors"
    assert any(module.is_refused for module in modules) == draws_candidates
