"""`python -m benchmarks --device`: who runs, and what is shown. No time is judged here."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext
from importlib.util import find_spec
from types import SimpleNamespace
from unittest import mock

import pytest

import tensorstream_jax as ts
from benchmarks import __main__ as command, extras, hardware, lineup, training
from benchmarks.backends import Setup
from benchmarks.extras import precision
from benchmarks.rows import Row, at_most
from benchmarks.worker import Losses
from tensorstream_jax._compiler.options import PRECISIONS

TINY = "mlp:batch=2,widths=4x3,steps=5"


@pytest.fixture(autouse=True)
def _leave_no_choice_behind():
    with mock.patch.dict(os.environ):
        yield
    lineup.obstacle.cache_clear()


@pytest.fixture
def report_on(monkeypatch, capsys):
    """The report from a pretended machine without PyTorch, whose TensorFlow is the CPU's build."""

    def measure(model, workers, effort):
        seconds = {name: [1.0] for name in [training.RUN, training.RUN_STEPS, *list(workers)[1:]]}
        return training.Measurements(seconds, {}, dict.fromkeys(seconds, Losses(2, 1)))

    def run(device, *arguments):
        def worker(backend, beside=None):
            platform = "cpu" if backend == "tensorflow" else device
            return nullcontext(SimpleNamespace(call=lambda _: Setup("1.0", "Card", platform)))

        monkeypatch.setattr(lineup, "Worker", worker)
        assert command.main(["--device", device, *arguments]) == 0
        return capsys.readouterr().out

    monkeypatch.setattr(lineup, "is_installed", lambda backend: backend != "pytorch")
    monkeypatch.setattr(command, "in_new_process", lambda function, *values: function(*values))
    monkeypatch.setattr(hardware, "start", lambda _: {"Device": "2 × Card"})
    monkeypatch.setattr(training, "measure", measure)
    monkeypatch.setattr(extras, "measure", lambda name, _: [Row(f"{name} ran", 1, at_most(2))])
    return run


def test_peers_that_cannot_use_the_device_are_named_and_not_compared(report_on):
    report = report_on("gpu", "--models", "mlp")
    assert "Device:           2 × Card" in report
    assert "skipped: this build of TensorFlow would use the CPU, not the GPU" in report
    assert "skipped: torch is not installed" in report
    assert "time / JAX's" in report
    assert "TensorFlow's" not in report


@pytest.mark.parametrize("device", hardware.DEVICES)
def test_targets_are_shown_for_the_cpu_alone(report_on, tmp_path, device):
    report = report_on(device, "--json", str(tmp_path / "rows.json"))
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    shown = "at most" in report, "targets met" in report, any(row["target"] for row in rows)
    assert shown == (device == "cpu",) * 3


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("cpu", set(extras.names()) - {"precision"}),
        ("gpu", {"checkpoints", "dispatch", "eager", "precision", "start_up"}),
        ("tpu", {"checkpoints", "dispatch", "eager", "precision"}),
    ],
)
def test_extras_that_do_not_suit_the_device_are_skipped_by_name(report_on, device, expected):
    report = report_on(device)
    assert {name for name in extras.names() if f"{name} ran" in report} == expected
    for name in set(extras.names()) - expected - {"precision"}:
        assert f"\n{name}\n  skipped: " in report
    assert ("\nlarge\n" in report) == (device != "cpu")


@pytest.fixture
def benchmark_process(pytestconfig):
    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "benchmarks", *arguments],
            cwd=pytestconfig.rootpath,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
        )

    return run


@pytest.mark.skipif(find_spec("libtpu") is not None, reason="this machine may have a TPU")
@pytest.mark.parametrize("device", ["gpu", pytest.param("tpu", marks=pytest.mark.slow)])
def test_nothing_is_measured_without_the_device(benchmark_process, device):
    done = benchmark_process("--device", device, "--quick", "--peers", "--models", TINY)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"JAX cannot run on a {device.upper()}: " in done.stderr
    assert "pip install" in done.stderr


@pytest.mark.slow
def test_the_whole_way_on_the_cpu(benchmark_process):
    parts = "--peers", "--models", TINY, "--extras", "eager"
    done = benchmark_process("--device=cpu", "--quick", *parts)
    assert done.returncode == 0, done.stderr
    for text in ["× cpu", "losses agree", "first step: run", "eager tanh(x)"]:
        assert text in done.stdout


@pytest.mark.slow
def test_a_device_for_one_process_is_shared_by_ours_and_jax(monkeypatch, capsys):
    pytest.importorskip("optax")
    processes, measure = set(), training.measure

    def watched(model, workers, effort):
        processes.update(worker._process.submit(os.getpid).result() for worker in workers.values())
        return measure(model, workers, effort)

    monkeypatch.setattr(hardware, "EXCLUSIVE", "cpu")
    monkeypatch.setattr(training, "measure", watched)
    assert command.main(["--device=cpu", "--quick", "--peers", "jax", "--models", TINY]) == 0
    report = capsys.readouterr().out
    assert len(processes) == 1
    assert "with Optax" in report
    assert "first step: not measured" in report


@pytest.mark.slow
def test_each_precision_trains_in_a_session_of_its_own(monkeypatch):
    sessions, session = {}, ts.session
    monkeypatch.setattr(
        ts,
        "session",
        lambda precision: sessions.setdefault(precision, session(precision=precision)),
    )
    rows = list(precision.measure(True, [TINY]))
    assert list(sessions) == list(PRECISIONS)
    assert len(rows) == len(PRECISIONS) - 1
    assert all(own.compilation_report().programs for own in sessions.values())
