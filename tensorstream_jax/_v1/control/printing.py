"""Printing values as they are computed."""

import pprint
import sys
import uuid
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import listed, optional_whole
from tensorstream_jax._v1.core.calls import op

__all__ = ["Print", "print"]

_GAP = "\0tensor\0"


class _Gap:
    """Keeps a tensor's place while the rest of a structure is written out."""

    def __repr__(self) -> str:
        return _GAP


@op("Print")
def Print(
    input_: Any,
    data: Any,
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: Any = None,
) -> Any:
    if isinstance(data, Tensor):
        raise errors.TypeError("the data of Print is a list of tensors: Print(x, [x])")
    count = _number(first_n, "first_n", -1)
    return apply(
        "print_data",
        input_,
        *listed(data, "data"),
        message=message or "",
        summarize=_number(summarize, "summarize", 3),
        first_n=count,
        tally="" if count < 0 else uuid.uuid4().hex,
    )


@op("PrintV2")
def print(*inputs: Any, **kwargs: Any) -> Any:
    if unknown := kwargs.keys() - {"output_stream", "summarize", "sep", "end", "name"}:
        raise errors.ValueError(f"print takes no argument named {min(unknown)}")
    tensors: list[Tensor] = []

    def written(item: Any) -> str:
        if isinstance(item, str):
            return item
        tensors.extend(leaf for leaf in jax.tree.leaves(item) if isinstance(leaf, Tensor))
        return pprint.pformat(jax.tree.map(lambda x: _Gap() if isinstance(x, Tensor) else x, item))

    text = kwargs.get("sep", " ").join(map(written, inputs)) + kwargs.get("end", "\n")
    return apply(
        "print_text",
        *tensors,
        pieces=text.split(_GAP),
        summarize=_number(kwargs.get("summarize"), "summarize", 3),
        to_stdout=_is_stdout(kwargs.get("output_stream", sys.stderr)),
    )


def _number(value: Any, what: str, default: int) -> int:
    number = optional_whole(value, what)
    return default if number is None else number


def _is_stdout(stream: Any) -> bool:
    if stream in (sys.stdout, sys.__stdout__, "stdout"):
        return True
    if stream in (sys.stderr, sys.__stderr__, "stderr"):
        return False
    raise errors.NotImplementedError(f"print writes to sys.stdout or sys.stderr, not {stream!r}")
