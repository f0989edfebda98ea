import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from compat_tests.test_recordings import CASES
from tests.checks import sampled

pytestmark = [
    pytest.mark.skipif(not shutil.which("ruby"), reason="needs Ruby"),
    pytest.mark.second_process,
]


@pytest.fixture(scope="module")
def failure_in_ruby():
    player = Path(__file__).with_name("replay.rb")
    command = [sys.executable, "-P", "-m", "tensorstream_jax", "ruby", player]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ruby:

        def replay(steps, folder="", files=()):
            record = {"steps": steps, "folder": str(folder), "files": dict(files)}
            ruby.stdin.write(json.dumps(record).encode() + b"\n")
            ruby.stdin.flush()
            return json.loads(ruby.stdout.readline())

        yield replay


@pytest.mark.parametrize("case", sampled(CASES, 40), ids=lambda case: case.id)
def test_recording(case, failure_in_ruby):
    assert failure_in_ruby(case.steps, case.folder, case.files) is None


@pytest.mark.parametrize(
    "wrong", [{"value": [1.5, 2.6]}, {"shape": [1, 2]}, {"dtype": "int32"}], ids=str
)
def test_a_wrong_result_is_noticed(wrong, failure_in_ruby):
    expect = {"dtype": "float32", "shape": [2], "value": [1.5, 2.5]} | wrong
    steps = [
        {"call": "constant", "args": [[1.5, 2.5]], "out": "t"},
        {"on": "t", "call": "eval", "expect": expect},
    ]
    assert "Mismatch" in failure_in_ruby(steps)
