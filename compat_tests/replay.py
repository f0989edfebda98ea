"""Replay programs and graphs recorded from the gem. `recordings/README.md` gives the format."""

import base64
import contextlib
import json
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tensorstream_jax as ts

Step = dict[str, Any]

DEFAULT_TOLERANCE = 1e-4
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "**": operator.pow,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&": operator.and_,
    "neg": operator.neg,
    "[]": operator.getitem,
}


class Mismatch(AssertionError):
    """The package's behaviour differs from the recording."""


# Loading


@dataclass(frozen=True)
class Case:
    id: str
    steps: list[Step]
    folder: Path  # what `$path` and `$file` are relative to
    files: dict[str, str]  # written to the temporary folder before the first step
    note: str


def graph_steps(record: dict[str, Any]) -> list[Step]:
    """Spell a graph case as the calls that load and run it."""
    graph = record["graph"]
    kind, folder = ("$tmp", "") if "files" in record else ("$path", record["folder"])
    path = f"{folder}/{graph}" if folder else graph
    steps: list[Step] = []
    if graph.endswith(".yaml"):
        steps.append({"call": "YamlLoader", "out": "loader"})
        steps.append({"on": "loader", "call": "load_from_file", "args": [{kind: path}], "out": "g"})
    else:
        steps.append({"call": "Graph.parse_from_string", "args": [{"$text": path}], "out": "g"})
    steps.append({"on": "g", "call": "as_default", "enter": True})
    steps.append({"call": "session", "out": "sess"})
    if record.get("restore"):
        steps.append({"call": "train.Saver", "out": "saver"})
        steps.append({"on": "saver", "call": "restore", "args": [{"$": "sess"}, {kind: folder}]})
    refs: dict[str, str] = {}
    for run in record["runs"]:
        for name in run["fetch"]:
            if name not in refs:
                refs[name] = f"t{len(refs) + 1}"
                steps.append(
                    {"on": "g", "call": "get_tensor_by_name", "args": [name], "out": refs[name]}
                )
        step: Step = {
            "on": "sess",
            "call": "run",
            "args": [{"$": refs[name]} for name in run["fetch"]],
        }
        if "feed" in run:
            step["kwargs"] = {"feed_dict": {"$dict": [list(pair) for pair in run["feed"].items()]}}
        if "expect" in run:
            step["expect"] = run["expect"] if len(run["fetch"]) > 1 else run["expect"][0]
        if "raises" in run:
            step["raises"] = run["raises"]
        steps.append(step)
    return [*steps, {"exit": True}]


def parse_case(record: dict[str, Any], folder: Path) -> Case:
    steps = graph_steps(record) if "graph" in record else record["steps"]
    note = ": ".join(record[key] for key in ("oracle", "why") if key in record)
    return Case(record["id"], steps, folder, record.get("files", {}), note)


def load_cases(folder: Path) -> Iterator[Case]:
    for path in sorted(folder.glob("*.jsonl")):
        for line in path.read_text(encoding="utf-8").splitlines():
            yield parse_case(json.loads(line), folder)


# Comparing


def brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 160 else text[:157] + "..."


def check_numbers(actual: np.ndarray, expect: dict[str, Any]) -> None:
    if actual.dtype.kind == "f":
        wanted = np.array(expect["value"], dtype=np.float64).reshape(
            actual.shape
        )  # reads "nan", "inf"
        tolerance = expect.get("tol", DEFAULT_TOLERANCE)
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1.0)
        same = np.isclose(
            actual, wanted, rtol=tolerance, atol=tolerance * scale / 10, equal_nan=True
        )
    else:
        wanted = np.array(expect["value"], dtype=object).reshape(actual.shape)
        same = np.asarray(actual.astype(object) == wanted)
    if not same.all():
        at = tuple(int(i) for i in np.argwhere(~same)[0])
        count = f"{(~same).sum()} of {same.size} differ"
        raise Mismatch(f"at {list(at)} expected {wanted[at]}, got {actual[at]} ({count})")


def check_array(actual: Any, expect: dict[str, Any]) -> None:
    shape = tuple(expect["shape"])
    dtype = expect.get("dtype")
    kind = np.ndarray if shape else str if dtype == "string" else np.generic
    if not isinstance(actual, kind):
        raise Mismatch(
            f"expected a {kind.__name__}, got a {type(actual).__name__}: {brief(actual)}"
        )
    array = np.asarray(actual)
    if array.shape != shape:
        raise Mismatch(f"expected shape {list(shape)}, got {list(array.shape)}")
    if dtype not in (None, "string") and array.dtype != np.dtype(
        "bool" if dtype == "boolean" else dtype
    ):
        raise Mismatch(f"expected dtype {dtype}, got {array.dtype}")
    if "value" in expect:
        check_numbers(array, expect)


def check_static_shape(actual: list[int | None] | None, expect: dict[str, Any]) -> None:
    """`static_shape` is what has to be inferred; `true_shape` is what must not be contradicted."""
    least, truth = expect["static_shape"], expect.get("true_shape")
    if least is not None and (
        actual is None
        or len(actual) != len(least)
        or any(want is not None and want != got for want, got in zip(least, actual))
    ):
        raise Mismatch(f"expected static shape {least} or a more precise one, got {actual}")
    if truth is None or actual is None:
        return
    if len(actual) != len(truth) or any(
        None not in pair and pair[0] != pair[1] for pair in zip(truth, actual)
    ):
        raise Mismatch(f"static shape {actual} contradicts the true shape {truth}")


# Running


class Player:
    """Runs the steps of one case."""

    def __init__(self, folder: Path, tmp: Path) -> None:
        self.folder = folder
        self.tmp = tmp
        self.refs: dict[str, Any] = {}
        self.scopes: list[contextlib.ExitStack] = []

    def lookup(self, ref: str) -> Any:
        value = self.refs[ref]
        if isinstance(value, Exception):  # raised early by a `may_raise` step
            raise value
        return value

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        tag, body = next(iter(node.items()))
        decoders: dict[str, Callable[[], Any]] = {
            "$": lambda: self.lookup(body),
            "$float": lambda: float(body),
            "$bytes": lambda: base64.b64decode(body),
            "$slice": lambda: slice(*body),
            "$array": lambda: np.array(self.decode(body), dtype=node["dtype"]),
            "$dict": lambda: {self.decode(key): self.decode(value) for key, value in body},
            "$fn": lambda: lambda: self.call_lambda(node),
            "$tmp": lambda: str(self.tmp / body),
            "$path": lambda: str(self.folder / body),
            "$file": lambda: (self.folder / body).read_bytes(),
            "$text": lambda: (self.folder / body).read_text(encoding="utf-8"),
        }
        return decoders[tag]()

    def call_lambda(self, node: dict[str, Any]) -> Any:
        for step in node["$fn"]:
            self.play(step)
        return self.decode(node["return"])

    def bind(self, out: Any, value: Any) -> None:
        if isinstance(out, str):
            self.refs[out] = value
        elif out is not None:
            values = [value] * len(out) if isinstance(value, Exception) else value
            if not isinstance(values, (list, tuple)) or len(values) != len(out):
                raise Mismatch(f"expected a list of {len(out)}, got {brief(value)}")
            for name, item in zip(out, values):
                self.bind(name, item)

    def perform(self, step: Step) -> Any:
        if "exit" in step:
            return self.scopes.pop().close()
        target = self.lookup(step["on"]) if "on" in step else ts
        if "get" in step:
            return getattr(target, step["get"])
        function = (
            OPERATORS[step["op"]] if "op" in step else operator.attrgetter(step["call"])(target)
        )
        kwargs = {key: self.decode(value) for key, value in step.get("kwargs", {}).items()}
        result = function(*self.decode(step.get("args", [])), **kwargs)
        if "enter" in step:
            self.scopes.append(contextlib.ExitStack())
            result = self.scopes[-1].enter_context(result)
        return result

    def check(self, actual: Any, expect: Any) -> None:
        if isinstance(expect, list):
            if not isinstance(actual, (list, tuple)) or len(actual) != len(expect):
                raise Mismatch(f"expected a list of {len(expect)}, got {brief(actual)}")
            for position, (item, wanted) in enumerate(zip(actual, expect)):
                try:
                    self.check(item, wanted)
                except Mismatch as error:
                    raise Mismatch(f"item {position}: {error}") from None
        elif "is" in expect:
            if actual is not self.decode(expect["is"]):
                raise Mismatch(f"expected {expect['is']['$']} itself, got {brief(actual)}")
        elif "equals" in expect:
            same = actual == expect["equals"]
            if not (isinstance(same, (bool, np.bool_)) and same):
                raise Mismatch(f"expected {expect['equals']!r}, got {brief(actual)}")
        elif "static_shape" in expect:
            check_static_shape(None if actual.shape is None else list(actual.shape), expect)
        elif "shape" in expect:
            check_array(actual, expect)

    def play(self, step: Step) -> None:
        error_name = step.get("raises") or step.get("may_raise")
        if error_name is None:
            result = self.perform(step)
        else:
            try:
                result = self.perform(step)
            except getattr(ts, error_name) as error:
                self.bind(step.get("out"), error)
                return
            if "raises" in step:
                raise Mismatch(f"expected ts.{error_name}, got {brief(result)}")
        self.bind(step.get("out"), result)
        self.check(result, step.get("expect", {}))


def replay(case: Case, tmp: Path) -> None:
    """Perform the case's steps; an error gains a note that names the step."""
    for name, text in case.files.items():
        (tmp / name).write_text(text, encoding="utf-8")
    player = Player(case.folder, tmp)
    try:
        for number, step in enumerate(case.steps, start=1):
            try:
                player.play(step)
            except Exception as error:
                error.add_note(f"step {number}: {brief(step)}\n{case.note}")
                raise
    finally:
        for scope in reversed(player.scopes):
            scope.close()
