"""A Ruby method call as a Python one: readers, keywords, blocks, operators and symbols."""

import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.tensor import Tensor, settled
from tensorstream_jax._ruby import names
from tensorstream_jax._ruby.values import Symbol

_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "**": operator.pow,
    "&": operator.and_,
    "|": operator.or_,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": lambda a, b: settled(a == b),
    "!=": lambda a, b: settled(a != b),
    "-@": operator.neg,
    "~": operator.invert,
    "[]": lambda a, *at: a[at if len(at) > 1 else at[0]],
    "to_s": str,
    "inspect": repr,
}
# Where the gem has symbols: as the values of these members and keys, and as the keys of those.
_SYMBOL_VALUES = {"operation", "op", "padding", "type"}
_SYMBOL_KEYS = {"to_h", "attrs", "options", "collections"}


class Call(NamedTuple):
    """`keywords` are the entries with symbols as keys of a hash in last place."""

    target: Any
    name: str
    arguments: list[Any]
    keywords: dict[str, Any]
    block: Callable[..., Any] | None
    file: str
    line: int


def perform(call: Call) -> tuple[Any, bool]:
    """The result, and whether the block is still to be run, within that result."""
    target, name, arguments, keywords, block, file, line = call
    invoke = _invoker_at(file, line)
    if name in _OPERATORS:
        return invoke(_OPERATORS[name], [target, *arguments], keywords), False
    if name == "respond_to?":
        return _responds(target, *arguments), False
    if name in ("to_a", "to_f") and isinstance(target, Tensor):
        result = invoke(getattr(target, name), arguments, keywords)
        return _narrowed(result, target), False
    if _is_invocation(target, name):
        function = target
    else:
        member = names.member(target, name)
        if name.endswith("="):
            if not member.is_settable or isinstance(target, type):
                raise names.NoSuchMember(f"{member.name} cannot be assigned")
            setattr(target, member.name, keywords or arguments[0])
            return None, False
        function = getattr(target, member.name)
        if not member.is_function:
            if arguments or keywords or block:
                raise errors.TypeError(f"{name} takes no arguments and no block")
            return _with_symbols(name, function), False
    if keywords and _is_one_argument(function, arguments, keywords):
        arguments, keywords = [*arguments, keywords], {}
    if block is not None and (free := _first_missing(function, arguments, keywords)):
        keywords, block = {**keywords, free: block}, None
    return _with_symbols(name, invoke(function, arguments, keywords)), block is not None


@functools.lru_cache(4096)
def _invoker_at(file: str, line: int) -> Callable[..., Any]:
    """A function whose frame is at Ruby's line, which nodes and warnings take for the user's."""
    code = (lambda function, arguments, keywords: function(*arguments, **keywords)).__code__
    return FunctionType(code.replace(co_filename=file, co_firstlineno=line), {})


def _narrowed(numbers: Any, tensor: Tensor) -> Any:
    """Python's floats are doubles, and would show a float32's 1.1 as 1.100000023841858."""
    is_narrow = tensor.dtype in (Types.float16, Types.float32)
    return np.array(numbers, str(tensor.dtype)) if is_narrow else numbers


def _is_invocation(target: Any, name: str) -> bool:
    if isinstance(target, type):
        return name == "new" and target in names.PATHS
    return name == "call" and callable(target)


def _responds(target: Any, name: str) -> bool:
    try:
        return _is_invocation(target, name) or bool(names.member(target, name))
    except names.NoSuchMember:
        return False


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    if isinstance(function, MethodType):
        return _parameters_of_method(function.__func__)
    return inspect.signature(function).parameters


@functools.cache
def _parameters_of_method(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return dict(list(inspect.signature(function).parameters.items())[1:])


def _is_one_argument(function: Callable[..., Any], arguments: list[Any], keywords: Any) -> bool:
    """Whether a hash in last place is a value. A mistyped keyword must not pass for one."""
    parameters = _parameters(function)
    if not parameters.keys().isdisjoint(keywords) or len(arguments) >= len(parameters):
        return False
    *_, last = parameters.values()
    free = list(parameters.values())[len(arguments)]
    if last.kind is last.VAR_KEYWORD or free.kind is free.KEYWORD_ONLY:
        return False
    return free.default is free.empty or "Mapping" in str(free.annotation)


def _first_missing(function: Callable[..., Any], arguments: list[Any], keywords: Any) -> str | None:
    rest = list(_parameters(function).values())[len(arguments) :]
    needed = [p for p in rest if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    if rest and not arguments and "Callable" in str(rest[0].annotation):  # That of a decorator.
        needed = rest[:1]
    return next((p.name for p in needed if p.name not in keywords), None)


def _with_symbols(name: str, value: Any) -> Any:
    if name in _SYMBOL_VALUES and isinstance(value, str):
        return Symbol(value)
    if name in _SYMBOL_KEYS and isinstance(value, Mapping):
        return {Symbol(key): _with_symbols(key, item) for key, item in value.items()}
    return value
