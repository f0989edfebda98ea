"""`pytest --device`, on a small suite of its own."""

import os
import subprocess
import sys
from importlib.util import find_spec

import jax
import pytest

import tensorstream_jax as ts
from benchmarks.hardware import DEVICES, choose
from tests import hardware

RECORDINGS = """
import pytest

@pytest.fixture
def spoiled():
    yield
    raise OSError

@pytest.mark.parametrize("case", ["right", "wrong"])
def test_recording(case):
    assert case == "right"

def test_teardown(spoiled): ...
"""
OTHERS = """
import os, pytest

@pytest.mark.cpu_only("its kernels")
def test_children_are_told():
    assert os.environ["JAX_PLATFORMS"] == "cpu"

def test_skipped():
    pytest.skip()

def test_failed():
    raise OSError
"""


@pytest.fixture
def run_pytest(tmp_path, pytestconfig):
    (tmp_path / "compat_tests").mkdir()
    (tmp_path / "compat_tests/test_recorded.py").write_text(RECORDINGS)
    (tmp_path / "test_others.py").write_text(OTHERS)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = cpu_only")
    environment = os.environ | {
        "PYTHONPATH": str(pytestconfig.rootpath),
        "PYTHONUTF8": "1",
        "JAX_PLATFORMS": "",
        "CUDA_VISIBLE_DEVICES": "-1",
    }

    def run(*arguments):
        command = [sys.executable, "-m", "pytest", "-p", hardware.__name__, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
        )

    return run


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_the_report_counts_each_test_once_and_names_the_failed_recordings(run_pytest, workers):
    if workers:
        pytest.importorskip("xdist")
    done = run_pytest("--device=cpu", *[f"-n{workers}"] * bool(workers))
    assert done.returncode == pytest.ExitCode.TESTS_FAILED
    assert " × cpu\n- Platform: " in done.stdout
    assert f"- JAX and jaxlib: {jax.__version__} and " in done.stdout
    assert (
        "| Recordings (`compat_tests/`) | 1 | 2 | 0 |\n| The rest | 1 | 1 | 1 |\n\n"
        "Failed recordings:\n\n"
        "- `compat_tests/test_recorded.py::test_recording[wrong]`\n"
        "- `compat_tests/test_recorded.py::test_teardown`\n="
    ) in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["--device=gpu"], 'pip install ".[cuda]"'),
        pytest.param(["--device=tpu"], 'pip install "jax[tpu]"', marks=pytest.mark.slow),
        pytest.param(["--device=tpu", "-n2"], "leave out -n", marks=pytest.mark.slow),
    ],
)
@pytest.mark.skipif(find_spec("libtpu") is not None, reason="this machine may have a TPU")
def test_no_test_runs_without_the_device(run_pytest, arguments, cure):
    if "-n2" in arguments:
        pytest.importorskip("xdist")
    done = run_pytest(*arguments)
    assert (done.returncode, done.stdout) == (pytest.ExitCode.USAGE_ERROR, "")
    assert cure in done.stderr


@pytest.mark.parametrize("device", DEVICES)
def test_markers_skip_by_the_device(request, monkeypatch, device):
    def is_skipped(marker):
        with monkeypatch.context() as patch:
            patch.setattr(jax, "default_backend", lambda: device)
            patch.setattr(request.config.option, "way", None)
            patch.setattr(request.node, "own_markers", [marker.mark])
            try:
                hardware.pytest_runtest_setup(request.node)
            except pytest.skip.Exception:
                return True
        return False

    assert is_skipped(pytest.mark.cpu_only("its kernels")) == (device != "cpu")
    assert is_skipped(pytest.mark.second_process) == (device == "tpu")
    assert not is_skipped(pytest.mark.slow)


@pytest.mark.parametrize(
    ("device", "message", "raised"),
    [
        ("tpu", "a TPU cannot compute in float64, as exp would here", pytest.skip.Exception),
        ("tpu", "no such op", ts.NotImplementedError),
        ("cpu", "a TPU cannot compute in float64, as exp would here", ts.NotImplementedError),
    ],
)
def test_only_a_tpus_refusal_of_float64_counts_as_skipped(monkeypatch, device, message, raised):
    monkeypatch.setattr(jax, "default_backend", lambda: device)
    next(around_a_test := hardware.pytest_runtest_call())
    with pytest.raises((pytest.skip.Exception, ts.NotImplementedError)) as caught:
        around_a_test.throw(ts.NotImplementedError(message))
    assert caught.type is raised


def test_processes_on_a_gpu_take_memory_as_they_need_it(monkeypatch):
    monkeypatch.setattr(os, "environ", {"JAX_PLATFORMS": "cpu"})
    choose("gpu")
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert not os.environ["JAX_PLATFORMS"]


@pytest.fixture
def first_device(pytestconfig):
    return f"/{pytestconfig.option.device or jax.default_backend()}:0"


def test_eager_ops_run_on_the_chosen_device(first_device):
    ts.enable_eager_execution()
    assert ts.tanh(ts.ones([2000])).device == first_device


@pytest.mark.slow
@pytest.mark.second_process
def test_so_do_those_of_a_process_that_a_test_starts(first_device):
    program = """
import tensorstream_jax as ts
ts.enable_eager_execution()
print(ts.tanh(ts.ones([2000])).device)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True).strip() == first_device
    )
