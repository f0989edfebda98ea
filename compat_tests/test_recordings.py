from pathlib import Path

import jax
import pytest

import tensorstream_jax as ts
from compat_tests.replay import load_cases, replay
from tensorstream_jax._graph.variable import cell_of
from tests.checks import sampled
from tests.ways import take_way

HERE = Path(__file__).parent
# The gem's own specs and data files are not ours to ship; they are replayed where present.
GEM_CORPUS = HERE.parent / "../shared/conformance"
FOLDERS = [HERE / "recordings", GEM_CORPUS / "gem-specs", GEM_CORPUS / "gem-files"]
CASES = [case for folder in FOLDERS for case in load_cases(folder)]


# TensorFlow's own files hold its Saver's ops, which draw this warning, as they should.
pytestmark = pytest.mark.filterwarnings("ignore:some nodes of the GraphDef will fail if run")


def pytest_generate_tests(metafunc):
    if metafunc.function is test_recording:
        every = 1 if metafunc.config.getoption("--device") else 6
        metafunc.parametrize("case", sampled(CASES, every), ids=lambda case: case.id)


def test_recording(case, tmp_path):
    replay(case, tmp_path)


def test_a_recording_runs_on_the_chosen_device(tmp_path, monkeypatch, pytestconfig):
    weights, run = [], ts.Session.run

    def watched(*arguments, **options):
        results = run(*arguments, **options)
        weights[:] = [cell_of(variable).value for variable in ts.trainable_variables()]
        return results

    monkeypatch.setattr(ts.Session, "run", watched)
    replay(next(case for case in CASES if case.id == "graph-model-iris-001"), tmp_path)
    assert {value.device for value in weights} == {jax.devices(pytestconfig.option.device)[0]}


# `--way` sends all the cases one way.
@pytest.mark.slow
@pytest.mark.parametrize("way", ["host", "quick", "rolled", "accelerator"])
@pytest.mark.parametrize("case", CASES[3::20], ids=lambda case: case.id)
def test_recording_on_another_way(case, way, tmp_path, monkeypatch):
    take_way(monkeypatch, way)
    replay(case, tmp_path)
