"""Updating variables in place without ever losing them to Ctrl-C."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat, starmap
from typing import Any, NoReturn

import jax
from jax.core import Tracer

from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.store import Cell
from tensorstream_jax._core.support import traced_error
from tensorstream_jax._runtime.compilation.jit import jit

_VALUE = repeat("value")


def call_and_store(jitted: Any, arguments: Sequence[Value], cells: Iterable[Cell]) -> list[Value]:
    """Call a warm `jitted`, put its first outputs in `cells`, and return the rest.

    The call consumes the cells' arrays, so a Ctrl-C before the store would lose them. Python
    delivers signals only between bytecodes, and these iterators run wholly in C.
    """
    outputs = chain.from_iterable(starmap(jitted, (arguments,)))
    try:
        any(map(setattr, cells, _VALUE, outputs))
        return list(outputs)
    except ValueError as error:
        if "nested jit" not in str(error):
            raise
    raise traced_error()  # Under a user's `jax.jit`, JAX refuses a call with compiler options.


def undo_traced_call(cells: Sequence[Cell], arguments: Sequence[Value]) -> NoReturn:
    """Under a user's `jax.jit` a call stores tracers. It donates nothing, so it can be undone."""
    cells[0].store.write(cells, arguments[: len(cells)])
    raise traced_error()


class DonatingFunction:
    """A function whose first outputs take over the memory of the arguments at `written`.

    Attributes:
        jitted: For `call_and_store`, once `warm`.
        warm: It has run before, so JAX now calls it without running any Python.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        written: Sequence[int],
        sharding: Any,
        compiler_options: dict[str, Any] | None = None,
    ) -> None:
        self.jitted = jit(function, sharding, written, compiler_options)
        self.written, self.warm = written, False

    def __call__(self, arguments: Sequence[Value], cells: Sequence[Cell]) -> list[Value]:
        """The remaining outputs. `cells` are those of the first arguments."""
        given, arguments = arguments, list(arguments)
        if not self.warm:
            # A first call goes through Python, where Ctrl-C can strike, so it consumes copies.
            for position in self.written:
                arguments[position] = _copy(arguments[position])
        written = [cells[position] for position in self.written]
        outputs = call_and_store(self.jitted, arguments, written)
        if written and isinstance(written[0].value, Tracer):
            undo_traced_call(written, [given[position] for position in self.written])
        self.warm = True
        return outputs


def _copy(array: Value) -> Value:
    # `copy` compiles a program for each shape, but only it reaches other hosts' devices.
    return jax.device_put(array, may_alias=False) if array.is_fully_addressable else array.copy()
