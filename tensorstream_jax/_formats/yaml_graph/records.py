"""The entries of a YAML graph: checked, in one spelling, and in an order fit for building."""

import reprlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, as_dims
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.registry import OPS, SOURCE_KINDS
from tensorstream_jax._formats.yaml.reader import Symbol, Table, read_document
from tensorstream_jax._formats.yaml_graph.gem_ops import ASSIGNMENTS, GEM_OPS

T = TypeVar("T")

FORMAT_VERSION = 1

_DTYPE_ATTRS = ("data_type", "dtype", "out_type", "output_type", "index_dtype")
_ENUMERATED_ATTRS = ("padding", "mode", "data_format", "resample_method")
_FRACTIONAL_ATTRS = ("minval", "maxval", "mean", "stddev")
_DTYPE_SYMBOLS = {f":{dtype}": dtype for dtype in Types}
_KIND_NAMES = {list: "a list", dict: "a mapping", str: "text", int: "a whole number"}


class Unsupported(errors.NotImplementedError, errors.ValueError):
    """A file that this version cannot load is both unfit and beyond what is implemented."""


@dataclass(eq=False, slots=True)
class Record:
    """One node of a file. Other nodes are given by their names in the file."""

    op: str
    name: str
    line: int
    inputs: list[str]
    attrs: dict[str, Any]
    data_type: Types | None = None  # Often wrong in the gem's files, so only a last resort.
    controls: list[str] = field(default_factory=list)
    device: str = "default"
    internal: bool = False
    initializer: str | None = None  # Of a variable.
    stream: int | None = None  # Of a random op: its position among those of its graph.
    gem_only: bool = False  # Only there for the gem to see controls, defaults and output numbers.
    needs: list[str] = field(default_factory=list)  # To be built first, though they are no inputs.


@dataclass
class Header:
    """What our files say of the graph as a whole. It rides on the first node.

    Attributes:
        shapes: Of the nodes of which more was known than their ops tell.
        saver: In a `.meta` file, the Saver that wrote it.
    """

    last_node: str | None
    seed: int | None
    collections: dict[str, list[dict[str, Any]]]
    shapes: dict[str, Dims]
    saver: dict[str, Any] | None


@dataclass
class GraphFile:
    """A file's records by name, in the file's order. The gem's files have no header."""

    origin: str
    records: dict[str, Record]
    header: Header | None

    @contextmanager
    def blaming(self, record: Record) -> Iterator[None]:
        """A block whose errors name the file and the node."""
        try:
            yield
        except errors.TensorStreamError as error:
            raise self.error(record, str(error), type(error)) from None

    def error(
        self, record: Record, cause: str, kind: type[Exception] = errors.ValueError
    ) -> Exception:
        return kind(f"{self.origin}, line {record.line}, {record.op} {record.name!r}: {cause}")

    def in_building_order(self, existing: Container[str]) -> list[Record]:
        """The records, each after those it uses. Inputs may also name `existing` nodes."""
        ordered: dict[str, Record] = {}
        for root in self.records.values():
            path = {} if root.name in ordered else {root.name: _uses(root)}
            while path:  # An explicit stack, since a chain may be far deeper than Python's.
                user = self.records[next(reversed(path))]
                name = next(path[user.name], None)
                if name is None:
                    ordered[path.popitem()[0]] = user
                elif name in path:
                    raise self.error(user, f"the inputs are circular: it depends on {name!r}")
                elif name in self.records:
                    if name not in ordered:
                        path[name] = _uses(self.records[name])
                elif name not in existing:
                    cause = f"its input {name!r} is neither in the file nor in the graph"
                    raise self.error(user, cause, errors.KeyError)
        return list(ordered.values())


def _uses(record: Record) -> Iterator[str]:
    return iter((*record.needs, *record.controls, *record.inputs))


def read_whole(content: bytes | str, origin: str) -> GraphFile:
    """Read a text, and check its structure."""
    document = read_document(content, origin)
    if not isinstance(document, list):
        found = "is empty" if document is None else f"holds {reprlib.repr(document)}"
        raise errors.ValueError(f"{origin}: a graph is a list of nodes, but the file {found}")
    file = GraphFile(origin, {}, None)
    for position, entry in enumerate(document, 1):
        if not isinstance(entry, Table):
            cause = f"entry {position} is {reprlib.repr(entry)}, not a node"
            raise errors.ValueError(f"{origin}: {cause}")
        fields = _fields(entry)
        try:
            if "graph" in fields:
                file.header = _header(_fields(_field(fields, "graph", dict)))
            record = _record(fields, entry.line)
        except errors.TensorStreamError as error:
            node = reprlib.repr(fields.get("name", position))
            raise type(error)(f"{origin}, line {entry.line}, node {node}: {error}") from None
        if file.records.setdefault(record.name, record) is not record:
            first = file.records[record.name]
            raise file.error(record, f"the node on line {first.line} has the same name")
    last = file.header and file.header.last_node
    if last and last not in file.records:
        raise errors.ValueError(f"{origin} is truncated: its last node, {last!r}, is missing")
    _check_ops(file)
    _note_restored_names(file)
    _lift_controls(file)
    return file


def _fields(table: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).removeprefix(":"): value for key, value in table.items()}


def _field(fields: dict[str, Any], key: str, kind: type[T]) -> T:
    if key not in fields:
        raise errors.ValueError(f":{key} is missing; is the file truncated?")
    value = fields[key]
    if not isinstance(value, kind):
        raise errors.ValueError(f":{key} must be {_KIND_NAMES[kind]}, not {reprlib.repr(value)}")
    return value


def _optional(fields: dict[str, Any], key: str, kind: type[T]) -> T | None:
    return None if fields.get(key) is None else _field(fields, key, kind)


def _name(value: Any) -> str:
    if not isinstance(value, str | int) or isinstance(value, bool) or value == "":
        raise errors.ValueError(f"a name is text, not {reprlib.repr(value)}; put it in quotes")
    return str(value)


def _header(fields: dict[str, Any]) -> Header:
    version = _field(fields, "format_version", int)
    if version > FORMAT_VERSION:
        raise Unsupported(
            f"the file has format version {version}, but this release reads only up to "
            f"{FORMAT_VERSION}; upgrade tensorstream-jax"
        )
    collections = {}
    for key, members in (_optional(fields, "collections", dict) or {}).items():
        if not isinstance(members, list) or not all(isinstance(m, dict) for m in members):
            raise errors.ValueError(f"the collection {key!r} must be a list of mappings")
        collections[key] = list(map(_fields, members))
    return Header(
        _optional(fields, "last_node", str),
        _optional(fields, "seed", int),
        collections,
        {name: as_dims(dims) for name, dims in (_optional(fields, "shapes", dict) or {}).items()},
        _optional(fields, "saver", dict),
    )


def _record(fields: dict[str, Any], line: int) -> Record:
    op = _field(fields, "op", str).removeprefix(":")
    inputs = list(_field(fields, "inputs", list))
    while inputs and inputs[-1] is None:  # An optional input that was left out.
        inputs.pop()
    given = _fields(_field(fields, "attrs", dict))
    if op in GEM_OPS:
        given = {key: given[key] for key in GEM_OPS[op].attrs if given.get(key) is not None}
    given.update(_fields(_optional(fields, "extra_attrs", dict) or {}))
    record = Record(op, _name(_field(fields, "name", object)), line, list(map(_name, inputs)), {})
    record.attrs = {key: _attr(op, key, value) for key, value in given.items()}
    if isinstance(declared := fields.get("data_type"), str):
        record.data_type = _DTYPE_SYMBOLS.get(declared)
    record.device = _optional(fields, "device", str) or "default"
    record.internal, record.gem_only = bool(fields.get("internal")), bool(fields.get("gem_only"))
    record.initializer = _optional(fields, "initializer", str)
    record.stream = _optional(fields, "stream", int)
    return record


def _attr(op: str, key: str, value: Any) -> Any:
    if op not in GEM_OPS or key not in GEM_OPS[op].attrs:
        return _hashable(key, value)
    if key == "value":
        return value
    if key == "container":
        return _fields(_field({key: value}, key, dict))
    if key == "var_name":
        return _name(value)
    if key == "shape":
        return as_dims(value)
    if key in _DTYPE_ATTRS:
        return as_dtype(str(value).removeprefix(":"))
    if key in _ENUMERATED_ATTRS:
        return str(value).removeprefix(":")
    if key in ("message", "data"):
        return str(value)
    if key in _FRACTIONAL_ATTRS and isinstance(value, str):
        try:
            return float(value)  # As people type it: `1e-3`.
        except ValueError:
            raise errors.ValueError(f":{key} must be a number, not {value!r}") from None
    return _hashable(key, value)


def _hashable(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        raise errors.ValueError(f"the attr :{key} cannot hold a mapping")
    if isinstance(value, list):
        return tuple(_hashable(key, item) for item in value)
    return _DTYPE_SYMBOLS.get(value, str(value)) if isinstance(value, Symbol) else value


def _check_ops(file: GraphFile) -> None:
    records = file.records.values()
    unknown = {r.op: r for r in reversed(records) if r.op not in OPS}
    if unknown:
        listed = ", ".join(f"{op} (node {unknown[op].name!r})" for op in sorted(unknown))
        raise Unsupported(f"{file.origin}: unknown ops: {listed}")
    for record in records:
        known = GEM_OPS.get(record.op)
        if known and len(record.inputs) not in known.arity:
            raise file.error(record, f"the op cannot take {len(record.inputs)} inputs")
        if record.op in ASSIGNMENTS and len(record.inputs) + ("var_name" in record.attrs) < 2:
            raise file.error(record, "it needs the attr :var_name, or the variable as an input")


def _note_restored_names(file: GraphFile) -> None:
    """Move the string constants that name a `restore_ts`'s variables into an attr."""
    for record in file.records.values():
        if record.op == "restore_ts":
            constants = map(file.records.get, record.inputs[1:])
            record.attrs = {"keys": [item and item.attrs.get("value") for item in constants]}
            del record.inputs[1:]


def _lift_controls(file: GraphFile) -> None:
    """Turn each `identity(op, no_op)` into control inputs of `op`, and drop what is `gem_only`."""
    records = file.records
    positions = {name: position for position, name in enumerate(records)}
    for record in list(records.values()):
        if record.op == "identity" and len(record.inputs) == 2 and record.name in records:
            control = record.inputs.pop()
            wrapped = records.get(record.inputs[0], record)
            older = positions.get(control, -1) >= positions[wrapped.name]
            if older or OPS[wrapped.op].kind in SOURCE_KINDS:
                wrapped = record
            bundle = records.get(control)
            wrapped.controls += bundle.inputs if bundle and bundle.gem_only else [control]
            if record.gem_only and wrapped is not record:
                del records[wrapped.name]
                wrapped.name, records[record.name] = record.name, wrapped
    helpers = {name for name, record in records.items() if record.gem_only}
    file.records = {name: record for name, record in records.items() if name not in helpers}
    for record in file.records.values():
        if record.op in ("index", "strided_slice") and record.inputs[-1] in helpers:
            record.inputs.pop()
