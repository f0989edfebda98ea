"""What the import contract in `pyproject.toml` cannot see."""

import ast
import re
from pathlib import Path

import pytest

import tensorstream_jax as ts

PACKAGE = Path(ts.__file__).parent
STANDARD = {"_exit", "_fields", "_getframe", "_replace"}  # Of `os`, named tuples and `sys`.


def foreign_attributes(source):
    """The underscore attributes that a module uses on other objects, but does not define."""
    used, own = set(), set(STANDARD)
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), attr=name):
                own.add(name)
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super"))):
                pass
            case ast.Attribute(attr=name):
                used.add(name)
            case ast.Call(func=ast.Name(id="attrgetter" | "getattr"), args=arguments):
                paths = [item.value for item in arguments if isinstance(item, ast.Constant)]
                used.update(part for path in paths for part in str(path).split("."))
            case ast.ClassDef(body=body):
                for member in body:
                    target = getattr(member, "target", None) or getattr(member, "targets", [0])[0]
                    own.add(getattr(member, "name", getattr(target, "id", "")))
    return {name for name in used - own if re.fullmatch("_[a-z].*", name)}


def test_no_module_reaches_into_anothers_underscore_attributes():
    found = {
        str(path.relative_to(PACKAGE)): names
        for path in PACKAGE.rglob("*.py")
        if (names := foreign_attributes(path.read_text(encoding="utf-8")))
    }
    assert found == {}


@pytest.mark.parametrize("source", ["node._def.op", "attrgetter('_def')", "getattr(x, '_def', 0)"])
def test_such_a_use_is_noticed(source):
    assert foreign_attributes(source) == {"_def"}
