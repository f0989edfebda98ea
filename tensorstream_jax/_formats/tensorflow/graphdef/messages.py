"""GraphDef messages to and from text and bytes, by the `protobuf` library."""

import json
from contextlib import suppress
from typing import Any, TypeAlias

from tensorstream_jax import errors
from tensorstream_jax._formats.tensorflow.graphdef.schemas import graph_class, protobuf

Message: TypeAlias = Any

# Protocol buffers hold no more than this.
MAX_BYTES = 2**31 - 1
_QUOTED = 100  # The parser quotes the offending line, which may hold a whole matrix.


def parse(content: str | bytes, source: str) -> Message:
    """The GraphDef in `content`. `source` is what errors call it."""
    if not isinstance(content, str | bytes | bytearray | memoryview):
        raise errors.TypeError(f"expected the text or bytes of a GraphDef, not {content!r}")
    if isinstance(content, str):
        return _parse_text(content, source)
    content = bytes(content)
    with suppress(protobuf("message").DecodeError):
        if _has_content(message := graph_class("GraphDef").FromString(content)):
            return message
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeError:
        raise errors.ValueError(f"cannot read {source}: it is damaged or cut short") from None
    return _parse_text(text, source)


def _parse_text(text: str, source: str) -> Message:
    message, text_format = graph_class("GraphDef")(), protobuf("text_format")
    try:
        # The classes lack later fields, such as a node's full type.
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
