"""Checks an installation without extras, from an empty folder: `python installed.py`."""

import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path

import tensorstream_jax as ts

CHECKOUT = Path(__file__).resolve().parent.parent


def command(name, *arguments):
    program = Path(sys.executable).with_name(name)
    return subprocess.run(
        [program, *arguments], check=True, text=True, stdout=subprocess.PIPE
    ).stdout


def main():
    package = Path(ts.__file__).resolve().parent
    assert package != CHECKOUT / "tensorstream_jax", "this is the checkout, not an installation"
    assert (package / "py.typed").is_file()
    assert not any(map(importlib.util.find_spec, ["PIL", "optax"]))

    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0], {})  # Saves to `model`.
    command("model_utils", "model", "frozen.yaml")
    assert "Variables: none" in command("tensorstream", "inspect", "frozen.yaml")
    printed = command(
        "tensorstream", "run", "frozen.yaml", "--fetch", "prediction", "--feed", "x=[10]"
    )
    assert abs(json.loads(printed)["prediction"][0] - 21) < 0.1
    command("tensorstream", "freeze", "model", "frozen.pb")
    assert ts.train.load_variable(CHECKOUT / "tests/formats/bundle/sample", "global_step") == 7
    subprocess.run([sys.executable, CHECKOUT / "examples/linear_regression.py"], check=True)

    assert "prediction" in ts.Graph.parse_from_string(Path("frozen.pb").read_bytes())
    ts.summary.FileWriter("logs", ts.get_default_graph()).close()

    try:
        ts.image.decode_png(b"")
        message = ""
    except ts.ImportError as error:
        message = str(error)
    assert "pip install pillow" in message, message
    print("the installation works")


if __name__ == "__main__":
    main()
