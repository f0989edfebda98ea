"""Reading YAML as Ruby writes it, into plain data. No document can run code or exhaust memory.

Values are built straight from the parser's events, which is several times as fast as `yaml.load`.
"""

import base64
import math
import re
from typing import Any

import yaml
from yaml import AliasEvent, MappingStartEvent, ScalarEvent, SequenceStartEvent

from tensorstream_jax import errors

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 10_000_000

_CHARACTERS_PER_VALUE = 8  # What a string counts for when an alias repeats it.
_CORE = "tag:yaml.org,2002:"
_COLLECTION_TAGS = (None, "!", f"{_CORE}seq", f"{_CORE}map")
# Without its dot and the exponent's sign, Ruby takes a number such as `1e3` for a string.
_NUMBER = re.compile(
    r"[-+]?(?:(?P<float>(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+][0-9]+)?)|0|[1-9][0-9]*)"
)
_WORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null"], None),
    **dict.fromkeys(["true", "yes", "on"], True),
    **dict.fromkeys(["false", "no", "off"], False),
    ".nan": math.nan,
    ".inf": math.inf,
    "+.inf": math.inf,
    "-.inf": -math.inf,
}


class Symbol(str):
    """A Ruby symbol. It keeps its colon, so where text is wanted it is what the file says."""

    __slots__ = ()


class Table(dict[Any, Any]):
    """A mapping, with the line on which it starts."""

    __slots__ = ("line",)

    line: int


def read_document(content: bytes | str, origin: str) -> Any:
    """The one document in `content`, or `None` if there is none. Errors name `origin`."""
    parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # PyYAML may be built without libyaml.
    try:
        return _Composer().document(parser(content))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = " ".join(filter(None, [error.problem, error.context]))
        raise errors.ValueError(f"{origin}, line {line}: cannot read the YAML: {cause}") from None
    except (yaml.reader.ReaderError, UnicodeEncodeError) as error:
        cause = error.reason
        raise errors.ValueError(f"{origin} is not YAML text in UTF-8 or UTF-16: {cause}") from None


class _Composer:
    """Puts events together. Its recursion is bounded by `MAX_DEPTH`."""

    def __init__(self) -> None:
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # Each value, its size and its height.
        self._size = 0  # How many values there are so far, with aliases expanded.
        self._aliased = 0
        self._deepest = 0

    def document(self, parser: Any) -> Any:
        self._next = parser.get_event
        documents = []
        while (event := self._next()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                document = self._value(self._next(), 0)
                documents += [] if document is None else [document]
                if len(documents) > 1:
                    raise _problem("a second document starts here", event)
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._content(event, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._content(event, depth)
        self._anchors[event.anchor] = value, self._size - size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _problem(f"the alias *{event.anchor} is undefined or refers to itself", event)
        value, size, height = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _problem(f"aliases expand to more than {MAX_ALIASED_VALUES:,} values", event)
        self._reach(depth + height, event)
        return value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise _problem(f"lists and mappings are nested more than {MAX_DEPTH} deep", event)
        self._deepest = max(depth, self._deepest)

    def _content(self, event: Any, depth: int) -> Any:
        self._size += 1
        if type(event) is ScalarEvent:
            self._size += len(event.value) // _CHARACTERS_PER_VALUE
            try:
                return _scalar(event)
            except ValueError as error:
                raise _problem(str(error), event) from None
        if event.tag not in _COLLECTION_TAGS:
            raise _problem(f"the tag {event.tag} is not allowed", event)
        self._reach(depth + 1, event)
        if type(event) is MappingStartEvent:
            return self._table(event, depth + 1)
        assert type(event) is SequenceStartEvent
        return self._list(depth + 1)

    def _list(self, depth: int) -> list[Any]:
        items: list[Any] = []
        next_event, match, floats = self._next, _NUMBER.fullmatch, 0
        while type(event := next_event()) is not yaml.SequenceEndEvent:
            # Nearly all of a large file is floats in lists, so they take no call.
            plain = type(event) is ScalarEvent and event.implicit[0] and event.anchor is None
            if plain and (number := match(event.value)) and number.lastgroup:
                items.append(float(event.value))
                floats += 1
            else:
                items.append(self._value(event, depth))
        self._size += floats
        return items

    def _table(self, start: Any, depth: int) -> Table:
        table, merged = Table(), dict[Any, Any]()
        table.line = start.start_mark.line + 1
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, value = self._value(event, depth), self._value(self._next(), depth)
            if isinstance(key, list | dict):
                raise _problem("a key must be a scalar", event)
            if key in table:
                raise _problem(f"the key {key} occurs twice", event)
            if key == "<<" and isinstance(value, dict) and _is_plain(event):
                merged.update(value)
            else:
                table[key] = value
        if merged:
            table.update({**merged, **table})
        return table


def _is_plain(event: Any) -> bool:
    return type(event) is ScalarEvent and not event.style and event.tag is None


def _scalar(event: Any) -> Any:
    text, tag = event.value, event.tag
    if tag is None:
        return text if event.style else _plain(text)
    if tag == "!":  # To Psych this tag undoes the quotes, which a symbol such as `:a: b` needs.
        return _plain(text)
    if tag in ("!str", f"{_CORE}str"):
        return text
    if tag in ("!binary", f"{_CORE}binary"):
        return base64.b64decode("".join(text.split()), validate=True)
    if tag in ("!ruby/symbol", "!ruby/sym"):
        return Symbol(f":{text}")
    if tag in ("!float", f"{_CORE}float"):
        return float(_WORDS.get(text.lower()) or text)
    if tag in (f"{_CORE}{kind}" for kind in ("int", "bool", "null")):
        return _plain(text)
    raise ValueError(f"the tag {tag} is not allowed")


def _plain(text: str) -> Any:
    if text.startswith(":") and len(text) > 1:
        quoted = len(text) > 2 and text[1] == text[-1] and text[1] in "'\""
        return Symbol(f":{text[2:-1]}" if quoted else text)
    if number := _NUMBER.fullmatch(text):
        return float(text) if number.lastgroup else int(text)
    return _WORDS.get(text.lower(), text)


def _problem(cause: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=event.start_mark)
