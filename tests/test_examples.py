"""Each small example asserts that it learned, so to run one is to test it."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize(
    "name",
    [
        "iris_mlp",
        "linear_regression",
        "logistic_regression",
        "nearest_neighbor",
        "rnn_echo",
        "tensorflow_lstm",
        "word_embeddings",
    ],
)
def test_example(name, capsys):
    if name in ("iris_mlp", "tensorflow_lstm"):
        pytest.importorskip("mlxtend")
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert capsys.readouterr().out
