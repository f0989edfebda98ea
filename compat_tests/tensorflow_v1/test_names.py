"""Each public name is TensorFlow's, takes its parameters, and is used by a test beside this."""

import inspect
import re
from operator import attrgetter
from pathlib import Path

import pytest

from compat_tests.tensorflow_v1.twins import ours, theirs
from tools.public_api import tensorflow_names

NAMES = dict(tensorflow_names())
ROOT = Path(__file__).parents[2]


def test_every_name_is_tensorflows():
    def exists(name):
        module, _, last = name.rpartition(".")
        return hasattr(attrgetter(module)(theirs) if module else theirs, last)

    assert [name for name in NAMES if not exists(name)] == []


def parameters(function):
    """Those that can be given by position, each with whether it must be given."""
    listed = inspect.signature(function).parameters.values()
    return [(p.name, p.default is p.empty) for p in listed if p.kind is p.POSITIONAL_OR_KEYWORD]


def test_every_function_takes_tensorflows_parameters():
    differing = {}
    for name, value in NAMES.items():
        is_own = getattr(value, "__module__", "").startswith("tensorstream_jax")
        if is_own and inspect.isfunction(value):
            got, expected = parameters(value), parameters(attrgetter(name)(theirs))
            passes_on = inspect.getfullargspec(inspect.unwrap(value)).varargs
            if got[: len(expected)] != expected[: len(got) if passes_on else None]:
                differing[name] = got, expected
    assert differing == {}


def test_every_name_is_compared():
    files = [*Path(__file__).parent.glob("*.py"), *ROOT.glob("benchmarks/tutorials/*.py")]
    words = {word for file in files for word in re.findall(r"\w+", file.read_text("utf-8"))}
    used = {id(value) for name, value in NAMES.items() if name.rpartition(".")[2] in words}
    assert [name for name, value in NAMES.items() if id(value) not in used] == []


def test_the_names_that_tutorials_use_are_there():
    listing = ROOT.parent / "shared/spec/tf1.md"
    if not listing.exists():
        pytest.skip("needs the list of those names")
    rows = re.findall(r"^\|.*?\|(.*)\|$", listing.read_text("utf-8"), re.MULTILINE)
    wanted = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", " ".join(rows)))))
    known = {name.rpartition(".")[2] for name in NAMES} | set(dir(ours.data.Dataset))
    assert wanted - known - {"tensorstream_jax", "sequence_length"} == set()
