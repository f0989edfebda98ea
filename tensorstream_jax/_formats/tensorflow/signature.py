"""The inputs and attrs of a TensorFlow op type, written as in `Sum (T, Tidx; keep_dims)`.

Each input is named by the attr that holds its dtype, or by its dtype if that is fixed. `T*` is a
list of tensors of one dtype, and `T...` one of any dtypes. After the semicolon come the other
attrs, as `theirs=ours` where the names differ, and with `!` where they are required.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types, optional_dtype
from tensorstream_jax._graph.build import convert_to_tensor, operands
from tensorstream_jax._graph.tensor import Tensor

T = TypeVar("T")


class Input(NamedTuple):
    dtype: str
    is_list: bool
    mixed: bool

    @classmethod
    def parse(cls, word: str) -> Input:
        return cls(word.rstrip("*."), word.endswith(("*", "...")), word.endswith("..."))

    @property
    def fixed_dtype(self) -> Types | None:
        return Types.__members__.get(self.dtype)


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: tuple[Input, ...]
    attrs: Mapping[str, str]  # TensorFlow's names, with ours.
    required: frozenset[str]
    op: str | None  # Ours, if that takes the same inputs in the same order.

    @classmethod
    def parse(cls, row: str) -> Iterator[Signature]:
        types, _, rest = row.removesuffix(")").partition("(")
        inputs, _, attrs = (part.split() for part in rest.replace(",", " ").partition(";"))
        names = {word.split("=")[0].rstrip("!"): word.split("=")[-1].rstrip("!") for word in attrs}
        required = frozenset(name for name, word in zip(names, attrs) if word.endswith("!"))
        for name, _, op in (word.partition("=") for word in types.split()):
            yield cls(name, tuple(map(Input.parse, inputs)), names, required, op or None)

    def nest(self, flat: Sequence[T]) -> list[T | list[T]]:
        """One item for each input. If several inputs are lists, they are equally long."""
        lists = sum(item.is_list for item in self.inputs)
        spare = len(flat) - (len(self.inputs) - lists)
        if spare < 0 or (spare % lists if lists else spare):
            raise self._miscounted(len(flat))
        supply = iter(flat)
        return [
            [next(supply) for _ in range(spare // lists)] if item.is_list else next(supply)
            for item in self.inputs
        ]

    def flatten(self, nested: Sequence[Any]) -> Iterator[tuple[Input, Any]]:
        if len(nested) != len(self.inputs):
            raise self._miscounted(len(nested))
        for position, (item, value) in enumerate(zip(self.inputs, nested)):
            if item.is_list and not isinstance(value, list | tuple):
                raise errors.ValueError(f"input {position} of {self.name} must be a list")
            yield from ((item, one) for one in (value if item.is_list else [value]))

    def tensors(self, nested: Sequence[Any], attrs: Mapping[str, Any]) -> list[Tensor]:
        """All inputs in one list. Plain values take the dtype of their attr or their peers."""
        inputs = list(self.flatten(nested))
        peers = defaultdict(list)
        for position, (item, value) in enumerate(inputs):
            if value is None:
                raise errors.ValueError(f"an input of {self.name} is None")
            if not item.mixed and item.dtype in attrs:
                value = convert_to_tensor(value, optional_dtype(attrs[item.dtype]))
            peers[position if item.mixed or item.fixed_dtype else item.dtype].append(
                (position, value)
            )
        tensors: dict[int, Tensor] = {}
        for group in peers.values():
            positions, values = zip(*group)
            tensors.update(zip(positions, operands(*values)))
        return [tensors[position] for position in range(len(inputs))]

    def _miscounted(self, count: int) -> Exception:
        wanted = ", ".join("list" if item.is_list else "tensor" for item in self.inputs)
        return errors.ValueError(f"{self.name} takes the inputs ({wanted}), but got {count}")
