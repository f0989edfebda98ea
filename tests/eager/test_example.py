import pytest

from examples import eager_training


@pytest.mark.slow
def test_the_example_learns(capsys):
    eager_training.main()
    assert "accuracy on new points" in capsys.readouterr().out
