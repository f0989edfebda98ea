"""Reading a graph file without its large initial values, which are most of a `model.yaml`."""

import re
from collections.abc import Container

from tensorstream_jax._formats.yaml.reader import read_document
from tensorstream_jax._formats.yaml_graph.records import GraphFile, read_whole

_LARGE = 4096  # Bytes of text.
_VALUE_KEY = b"\n    :value:"
_VALUE_END = re.compile(rb"\n(?!    [ -]|\r?\n)")
# What follows a value in our files. The gem's values may have anchors, and so must be read.
_NEXT_KEYS = (b"\n  :inputs:", b"\n  :graph:")
_LABEL = "unread-{}"


def read_outline(content: bytes, origin: str, wanted: Container[str] = ()) -> GraphFile:
    """A file's records. Large constants that only initialise, unless `wanted`, are placeholders."""
    outline, unread = _without_large_values(content)
    file = read_whole(outline, origin)
    records = file.records.values()
    initializers = {record.initializer for record in records}
    needless = {name for record in records if record.name in initializers for name in record.inputs}
    for record in records:
        needless.difference_update(record.controls)
        needless.difference_update(() if record.name in initializers else record.inputs)
    for record in records:
        if isinstance(label := record.attrs.get("value"), str) and label in unread:
            text = unread.pop(label)
            if record.name not in needless or record.name in wanted:
                where = f"{origin}, the value of {record.name!r}"
                record.attrs["value"] = read_document(b"    value:" + text, where)["value"]
            else:
                record.op = "placeholder"
                del record.attrs["value"]
    return read_whole(content, origin) if unread else file  # They only looked like constants.


def _without_large_values(content: bytes) -> tuple[bytes, dict[str, memoryview]]:
    """The text with labels in their place and its lines numbered as before, and them by label."""
    kept, copied, position = [], 0, 0
    unread: dict[str, memoryview] = {}
    while (key := content.find(_VALUE_KEY, position)) >= 0:
        start = key + len(_VALUE_KEY)
        end = _VALUE_END.search(content, start)
        position = end.start() if end else start
        if position - start > _LARGE and content.startswith(_NEXT_KEYS, position):
            label = _LABEL.format(len(unread))
            unread[label] = memoryview(content)[start:position]
            lines = b"\n" * content.count(b"\n", start, position)
            kept += [content[copied:start], f" {label}".encode(), lines]
            copied = position
    return b"".join([*kept, content[copied:]]), unread
