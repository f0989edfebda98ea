import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "char_transformer.py"


@pytest.mark.slow
def test_the_transformer_learns_its_text(capsys):
    pytest.importorskip("optax")
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "thee to a summer's day?" in capsys.readouterr().out
