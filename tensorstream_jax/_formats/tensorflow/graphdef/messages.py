"""GraphDef messages to and from text and bytes, by the `protobuf` library."""

import importlib
import json
from contextlib import suppress
from types import ModuleType
from typing import Any, TypeAlias

from tensorstream_jax import errors

Message: TypeAlias = Any

# Protocol buffers hold no more than this.
MAX_BYTES = 2**31 - 1
_QUOTED = 100  # The parser quotes the offending line, which may hold a whole matrix.


def protobuf(module: str) -> ModuleType:
    """One of the library's modules, imported late since most programs need none."""
    return importlib.import_module(f"google.protobuf.{module}")


def schema(name: str) -> ModuleType:
    """The module that tensorboardX generated from one of TensorFlow's `.proto` files."""
    return importlib.import_module(f"tensorboardX.proto.{name}_pb2")


def parse(content: str | bytes, source: str) -> Message:
    """The GraphDef in `content`. `source` is what errors call it."""
    if not isinstance(content, str | bytes | bytearray | memoryview):
        raise errors.TypeError(f"expected the text or bytes of a GraphDef, not {content!r}")
    if isinstance(content, str):
        return _parse_text(content, source)
    content = bytes(content)
    with suppress(protobuf("message").DecodeError):
        if _has_content(message := schema("graph").GraphDef.FromString(content)):
            return message
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeError:
        raise errors.ValueError(f"cannot read {source}: it is damaged or cut short") from None
    return _parse_text(text, source)


def _parse_text(text: str, source: str) -> Message:
    message, text_format = schema("graph").GraphDef(), protobuf("text_format")
    try:
        # The classes lack later fields, such as the library of functions.
        text_format.Parse(text.removeprefix("\ufeff"), message, allow_unknown_field=True)
    except (text_format.ParseError, RecursionError, ValueError) as error:
        cause = " ".join(str(error).split())
        if len(cause) > 2 * _QUOTED:
            cause = f"{cause[:_QUOTED]} ... {cause[-_QUOTED:]}"
        after = f", in or after node {message.node[-1].name!r}" if message.node else ""
        raise errors.ValueError(f"cannot read {source}{after}: {cause}") from None
    if not _has_content(message):
        raise errors.ValueError(f"cannot read {source}: it has no nodes")
    return message


def _has_content(message: Message) -> bool:
    return bool(message.node or message.versions.producer)


def to_text(message: Message) -> str:
    text: str = protobuf("text_format").MessageToString(message)
    return text


def to_binary(message: Message) -> bytes:
    try:
        content: bytes = message.SerializeToString(deterministic=True)
    except protobuf("message").EncodeError:
        raise errors.ValueError("the graph exceeds the 2 GiB that a GraphDef can hold") from None
    return content
