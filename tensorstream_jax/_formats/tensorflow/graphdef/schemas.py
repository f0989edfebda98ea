"""Message classes made from tables, and the table of a GraphDef.

TensorBoard's packages have such classes, but are large, or take seconds to import.
"""

import functools
import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import Any

# By message and field, the field's number and type. `*T` is a list and `K:V` a map. Of a message's
# fields of a type `|T`, only one is set: its `value`.
Table = Mapping[str, Mapping[str, tuple[int, str]]]

REFERENCE = 100  # Added to a dtype's number for a reference to a variable.
_DTYPES = """
INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16
QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64
"""
DTYPE_NAMES = {
    number + offset: f"DT_{name}{suffix}"
    for offset, suffix in [(0, ""), (REFERENCE, "_REF")]
    for number, name in enumerate(_DTYPES.split())
}
_ATTR_KINDS = {
    "s": (2, "bytes"),
    "i": (3, "int64"),
    "f": (4, "float"),
    "b": (5, "bool"),
    "type": (6, "DataType"),
    "shape": (7, "TensorShapeProto"),
    "tensor": (8, "TensorProto"),
}
_ATTRS = "string:AttrValue"
_GRAPHS: Table = {
    "GraphDef": {
        "node": (1, "*NodeDef"),
        "library": (2, "FunctionDefLibrary"),
        "version": (3, "int32"),
        "versions": (4, "VersionDef"),
        "debug_info": (5, "GraphDebugInfo"),
    },
    "VersionDef": {
        "producer": (1, "int32"),
        "min_consumer": (2, "int32"),
        "bad_consumers": (3, "*int32"),
    },
    "GraphDebugInfo": {},
    "NodeDef": {
        "name": (1, "string"),
        "op": (2, "string"),
        "input": (3, "*string"),
        "device": (4, "string"),
        "attr": (5, _ATTRS),
        "experimental_debug_info": (6, "Origins"),
    },
    "Origins": {"original_node_names": (1, "*string"), "original_func_names": (2, "*string")},
    "AttrValue": {
        "list": (1, "|ListValue"),
        **{name: (number, f"|{kind}") for name, (number, kind) in _ATTR_KINDS.items()},
        "placeholder": (9, "|string"),
        "func": (10, "|NameAttrList"),
    },
    "ListValue": {
        **{name: (number, f"*{kind}") for name, (number, kind) in _ATTR_KINDS.items()},
        "func": (9, "*NameAttrList"),
    },
    "NameAttrList": {"name": (1, "string"), "attr": (2, _ATTRS)},
    "TensorShapeProto": {"dim": (2, "*Dim"), "unknown_rank": (3, "bool")},
    "Dim": {"size": (1, "int64"), "name": (2, "string")},
    "TensorProto": {
        "dtype": (1, "DataType"),
        "tensor_shape": (2, "TensorShapeProto"),
        "version_number": (3, "int32"),
        "tensor_content": (4, "bytes"),
        "float_val": (5, "*float"),
        "double_val": (6, "*double"),
        "int_val": (7, "*int32"),
        "string_val": (8, "*bytes"),
        "scomplex_val": (9, "*float"),
        "int64_val": (10, "*int64"),
        "bool_val": (11, "*bool"),
        "dcomplex_val": (12, "*double"),
        "half_val": (13, "*int32"),
        "uint32_val": (16, "*uint32"),
        "uint64_val": (17, "*uint64"),
    },
    "FunctionDefLibrary": {"function": (1, "*FunctionDef")},
    "FunctionDef": {
        "signature": (1, "OpDef"),
        "node_def": (3, "*NodeDef"),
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
    "ArgDef": {"name": (1, "string"), "type": (3, "DataType")},
}


def protobuf(module: str) -> ModuleType:
    """One of the library's modules, imported late since most programs need none."""
    return importlib.import_module(f"google.protobuf.{module}")


def graph_class(name: str) -> Any:
    """The class of a GraphDef, or of one of the messages within it."""
    return _graph_classes()[name]


@functools.cache
def _graph_classes() -> dict[str, Any]:
    return message_classes("graphs", _GRAPHS, DataType=DTYPE_NAMES)


def message_classes(topic: str, table: Table, **enums: Mapping[int, str]) -> dict[str, Any]:
    file = protobuf("descriptor_pb2").FileDescriptorProto(
        name=f"tensorstream_jax/{topic}.proto", package=f"tensorstream_jax.{topic}", syntax="proto3"
    )
    for name, labels in enums.items():
        file.enum_type.add(name=name, value=[{"number": n, "name": labels[n]} for n in labels])
    for name, fields in table.items():
        _add_fields(file.message_type.add(name=name), fields)
    added = protobuf("descriptor_pool").Default().AddSerializedFile(file.SerializeToString())
    class_of = protobuf("message_factory").GetMessageClass
    return {name: class_of(added.message_types_by_name[name]) for name in table}


def _add_fields(message: Any, fields: Mapping[str, tuple[int, str]]) -> None:
    if any(kind.startswith("|") for _, kind in fields.values()):
        message.oneof_decl.add(name="value")
    for name, (number, kind) in fields.items():
        if ":" in kind:
            key, value = kind.split(":")
            entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry")
            entry.options.map_entry = True
            _add_fields(entry, {"key": (1, key), "value": (2, value)})
            kind = f"*{entry.name}"
        field = message.field.add(name=name, number=number)
        field.label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
        if kind.startswith("|"):
            field.oneof_index = 0
        if (kind := kind.lstrip("*|")).islower():
            field.type = field.Type.Value(f"TYPE_{kind.upper()}")
        else:
            field.type_name = kind
