import re
import runpy
import sys
from pathlib import Path

import jax
import pytest

import tensorstream_jax as ts

EXAMPLE = Path(__file__).parents[1] / "examples" / "language_model.py"


@pytest.mark.slow
@pytest.mark.cpu_only("a GPU adds up an embedding's gradient in no fixed order")
def test_a_killed_run_ends_like_an_unbroken_one_and_its_frozen_file_writes(
    tmp_path, monkeypatch, capsys
):
    # The child needs as many devices, and so threads, for its sums to be split alike.
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", str(len(jax.devices("cpu"))))

    def example(action, folder):
        ts.Graph.create_default()
        options = [action, str(tmp_path / folder), "--length=45000", "--epochs=3"]
        monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *options])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsys.readouterr().out

    resumed = example("both", "killed")
    assert 0 < int(re.search(r"going on from step (\d+)", resumed)[1]) < 120
    example("train", "unbroken")
    killed, unbroken = (tmp_path / run / "last" / "model-.ckpt" for run in ("killed", "unbroken"))
    assert killed.read_bytes() == unbroken.read_bytes()

    first, second = (output.rstrip("\n")[-200:] for output in (resumed, example("write", "killed")))
    assert first != second
    assert first.count(" ") > 10
