"""Message classes made from tables, for what tensorboardX's classes lack."""

import functools
import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import Any

# By message and field, the field's number and type. `*T` is a list, and `K:V` a map. A type that
# starts with a dot is another package's.
Table = Mapping[str, Mapping[str, tuple[int, str]]]

_ATTRS = "string:.tensorboardX.AttrValue"
_GRAPHS: Table = {
    "GraphDef": {
        "node": (1, "*.tensorboardX.NodeDef"),
        "library": (2, "FunctionDefLibrary"),
        "version": (3, "int32"),
        "versions": (4, ".tensorboardX.VersionDef"),
        "debug_info": (5, "GraphDebugInfo"),
    },
    "GraphDebugInfo": {},
    "FunctionDefLibrary": {"function": (1, "*FunctionDef")},
    "FunctionDef": {
        "signature": (1, "OpDef"),
        "node_def": (3, "*.tensorboardX.NodeDef"),
        "ret": (4, "string:string"),
        "attr": (5, _ATTRS),
        "control_ret": (6, "string:string"),
        "arg_attr": (7, "uint32:ArgAttrs"),
    },
    "ArgAttrs": {"attr": (1, _ATTRS)},
    "OpDef": {
        "name": (1, "string"),
        "input_arg": (2, "*ArgDef"),
        "output_arg": (3, "*ArgDef"),
        "is_stateful": (17, "bool"),
        "control_output": (20, "*string"),
    },
    "ArgDef": {"name": (1, "string"), "type": (3, ".tensorboardX.DataType")},
}


def protobuf(module: str) -> ModuleType:
    """One of the library's modules, imported late since most programs need none."""
    return importlib.import_module(f"google.protobuf.{module}")


def schema(name: str) -> ModuleType:
    """The module that tensorboardX generated from one of TensorFlow's `.proto` files."""
    return importlib.import_module(f"tensorboardX.proto.{name}_pb2")


@functools.cache
def graph_def_class() -> Any:
    """Unlike tensorboardX's, it has the library of functions, which frozen text files name."""
    used = [schema(name) for name in ("attr_value", "node_def", "types", "versions")]
    return message_classes("graphs", _GRAPHS, *used)["GraphDef"]


def message_classes(topic: str, table: Table, *used: ModuleType) -> dict[str, Any]:
    """The classes of a table's messages, which may hold those of the `used` modules."""
    file = protobuf("descriptor_pb2").FileDescriptorProto(
        name=f"tensorstream_jax/{topic}.proto",
        package=f"tensorstream_jax.{topic}",
        dependency=[module.DESCRIPTOR.name for module in used],
        syntax="proto3",
    )
    for name, fields in table.items():
        _add_fields(file.message_type.add(name=name), fields)
    added = protobuf("descriptor_pool").Default().AddSerializedFile(file.SerializeToString())
    class_of = protobuf("message_factory").GetMessageClass
    return {name: class_of(added.message_types_by_name[name]) for name in table}


def _add_fields(message: Any, fields: Mapping[str, tuple[int, str]]) -> None:
    for name, (number, kind) in fields.items():
        if ":" in kind:
            key, value = kind.split(":")
            entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry")
            entry.options.map_entry = True
            _add_fields(entry, {"key": (1, key), "value": (2, value)})
            kind = f"*{entry.name}"
        field = message.field.add(name=name, number=number)
        field.label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
        if (kind := kind.removeprefix("*")).islower():
            field.type = field.Type.Value(f"TYPE_{kind.upper()}")
        else:
            field.type_name = kind
