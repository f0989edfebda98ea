"""Writes the list of public names and the API reference: `python -m tools.public_api`."""

import enum
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf

ROOT = Path(__file__).parent.parent
LISTING, REFERENCE = ROOT / "compat_tests/public_api.txt", ROOT / "docs/api.md"


class Entry(NamedTuple):
    """A public name. `original` is the name under which the same object came first."""

    name: str
    value: Any
    original: str | None
    is_member: bool = False

    @property
    def declaration(self) -> str:
        """The name, with its parameters and their defaults if it is called."""
        value = self.value
        plain_class = inspect.isclass(value) and issubclass(value, BaseException | enum.Enum)
        if not callable(value) or plain_class or _is_made_by_the_package(value):
            return self.name
        parameters = [
            parameter.replace(annotation=parameter.empty)
            for parameter in inspect.signature(value).parameters.values()
            if parameter.name != "self"
        ]
        return f"{self.name}{inspect.Signature(parameters)}"

    @property
    def needs_docstring(self) -> bool:
        return callable(self.value) or isinstance(self.value, ModuleType | property)


def _is_made_by_the_package(value: Any) -> bool:
    """Whether a class's constructor is private. Among tensors, only `Variable`'s is public."""
    if not inspect.isclass(value) or value is ts.Variable:
        return False
    return issubclass(value, ts.Tensor) or value in (ts.Initializer, ts.train.Optimizer)


def entries() -> Iterator[Entry]:
    first_names: dict[int, str] = {}
    modules = [("ts", ts)]
    for prefix, module in modules:
        # An object's own name goes before its aliases.
        def is_alias(name: str, module: ModuleType = module) -> bool:
            return getattr(getattr(module, name), "__name__", name).rpartition(".")[2] != name

        for name in sorted(module.__all__, key=lambda name: (is_alias(name), name.lower(), name)):
            value, path = getattr(module, name), f"{prefix}.{name}"
            original = first_names.get(id(value))
            first_names.setdefault(id(value), path)
            yield Entry(path, value, original)
            if original is None and isinstance(value, ModuleType):
                modules.append((path, value))
            elif original is None and inspect.isclass(value):
                yield from _members(path, value)


def _members(path: str, cls: type) -> Iterator[Entry]:
    """What a class has beyond its public and builtin bases."""
    inherited = {name for base in cls.__mro__[1:] if not _is_private(base) for name in dir(base)}
    for name in sorted({*dir(cls), *getattr(cls, "__members__", ())}):
        overrides = name in vars(cls) and not issubclass(cls, enum.Enum | tuple)
        if not name.startswith("_") and (name not in inherited or overrides):
            yield Entry(f"{path}.{name}", getattr(cls, name), None, is_member=True)


def _is_private(cls: type) -> bool:
    return cls.__name__.startswith("_")


def tensorflow_names(module: ModuleType = tf, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """What `compat.v1` offers, by its path under `tf`. TensorFlow's own manual describes it."""
    for name in module.__all__:
        yield prefix + name, (value := getattr(module, name))
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{module.__name__}."):
            yield from tensorflow_names(value, f"{prefix}{name}.")


def listing() -> str:
    lines = [f"{e.name} = {e.original}" if e.original else e.declaration for e in entries()]
    lines += [f"tf.{name}" for name, _ in tensorflow_names()]
    return "".join(f"{line}\n" for line in sorted(lines))


def _markdown(docstring: str) -> str:
    """A docstring with its `Args:` and `Attributes:` sections as lists."""

    def section(match: re.Match[str]) -> str:
        body = re.sub(r"\n +", " ", textwrap.dedent(match[2]))
        items = re.sub(r"^(\w+):", r"- `\1`:", body, flags=re.MULTILINE)
        return f"*{match[1]}*\n\n{items}"

    return re.sub(
        r"^(Args|Attributes|Returns|Raises):\n((?: +.*\n?)+)", section, docstring, flags=re.M
    )


def reference() -> str:
    everything = list(entries())
    parts = [
        "# API reference\n\nMade from the docstrings by `python -m tools.public_api`. "
        "`ts` is `tensorstream_jax`. A tensor argument may be anything that "
        "`convert_to_tensor` takes.\n\n## `ts`"
    ]
    module = "ts"
    for entry in everything:
        if entry.original and entry.original.rpartition(".")[0] == entry.name.rpartition(".")[0]:
            continue
        if not entry.is_member and (owner := entry.name.rpartition(".")[0]) != module:
            module = owner
            parts.append(f"## `{module}`")
        aliases = [f"`{other.name}`" for other in everything if other.original == entry.name]
        doc = inspect.getdoc(entry.value) if entry.needs_docstring else None
        if entry.original:
            parts.append(f"`{entry.name}` is `{entry.original}`.")
        elif entry.is_member or doc is None:
            declaration = entry.declaration.removeprefix(f"{module}.")
            parts.append(f"**`{declaration}`**" + (f": {_markdown(doc)}" if doc else ""))
        else:
            also = f"\n\nAlso {', '.join(aliases)}." if aliases else ""
            parts.append(f"### `{entry.declaration}`\n\n{_markdown(doc).rstrip()}{also}")
    return "\n\n".join(part.rstrip() for part in parts) + "\n"


if __name__ == "__main__":
    LISTING.write_text(listing(), encoding="utf-8")
    REFERENCE.write_text(reference(), encoding="utf-8")
