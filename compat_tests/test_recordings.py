from pathlib import Path

import pytest

from compat_tests.replay import load_cases, replay
from tests.checks import sampled
from tests.ways import take_way

HERE = Path(__file__).parent
# The gem's own specs and data files are not ours to ship; they are replayed where present.
GEM_CORPUS = HERE.parent / "../shared/conformance"
FOLDERS = [HERE / "recordings", GEM_CORPUS / "gem-specs", GEM_CORPUS / "gem-files"]
CASES = [case for folder in FOLDERS for case in load_cases(folder)]


# TensorFlow's own files hold its Saver's ops, which draw this warning, as they should.
pytestmark = pytest.mark.filterwarnings("ignore:some nodes of the GraphDef will fail if run")


@pytest.mark.parametrize("case", sampled(CASES, 6), ids=lambda case: case.id)
def test_recording(case, tmp_path):
    replay(case, tmp_path)


# `--way` sends all the cases one way.
@pytest.mark.slow
@pytest.mark.parametrize("way", ["host", "quick", "rolled"])
@pytest.mark.parametrize("case", CASES[3::20], ids=lambda case: case.id)
def test_recording_on_another_way(case, way, tmp_path, monkeypatch):
    take_way(monkeypatch, way)
    replay(case, tmp_path)
