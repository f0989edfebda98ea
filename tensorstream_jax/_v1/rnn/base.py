"""What all cells have, and the cell that stacks others."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax

from tensorstream_jax import errors
from tensorstream_jax._v1.core.graphs import name_scope
from tensorstream_jax._v1.core.shapes import TensorShape
from tensorstream_jax._v1.layers.base import Layer
from tensorstream_jax._v1.ops.filling import zeros
from tensorstream_jax._v1.ops.joining import concat, split
from tensorstream_jax._v1.ops.reshaping import reshape, shape
from tensorstream_jax._v1.ops.sources import is_tensor
from tensorstream_jax._v1.state.scopes import get_variable_scope, variable_scope

__all__ = ["LSTMStateTuple", "MultiRNNCell", "RNNCell"]


class LSTMStateTuple(NamedTuple):
    """An LSTM's memory `c`, and its last output `h`."""

    c: Any
    h: Any

    @property
    def dtype(self) -> Any:
        if self.c.dtype != self.h.dtype:
            raise errors.TypeError(f"c is {self.c.dtype!r}, but h is {self.h.dtype!r}")
        return self.c.dtype


class RNNCell(Layer):
    """One step of an RNN: `output, state = cell(inputs, state)`.

    A subclass gives `state_size`, `output_size`, and either `call` or `__call__`.
    """

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        outer = get_variable_scope() if scope is None else scope
        with variable_scope(outer, custom_getter=self._noting_variable) as opened:
            return super().__call__(inputs, state, scope=None if scope is None else opened)

    def _noting_variable(self, getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Cells may use `get_variable` in place of `add_weight`."""
        variable = getter(*args, **kwargs)
        self._own_variables[variable] = None
        return variable

    @property
    def state_size(self) -> Any:
        raise errors.NotImplementedError(f"{type(self).__name__} must define state_size")

    @property
    def output_size(self) -> Any:
        raise errors.NotImplementedError(f"{type(self).__name__} must define output_size")

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with zero_state_scope(self):
            batch = reshape(batch_size, []) if is_tensor(batch_size) else batch_size
            return jax.tree.map(lambda n: zeros([batch, *sizes_of(n)], dtype), self.state_size)

    def get_initial_state(
        self, inputs: Any = None, batch_size: Any = None, dtype: Any = None
    ) -> Any:
        if inputs is not None:
            batch_size, dtype = shape(inputs)[0], inputs.dtype
        if batch_size is None or dtype is None:
            raise errors.ValueError("get_initial_state needs inputs, or batch_size and dtype")
        return self.zero_state(batch_size, dtype)


def zero_state_scope(cell: RNNCell) -> Any:
    return name_scope(f"{type(cell).__name__}ZeroState")


def sizes_of(size: Any) -> list[Any]:
    """The shape, without the batch, that one part of `state_size` or `output_size` stands for."""
    return size.as_list() if isinstance(size, TensorShape) else [size]


def require_cell(cell: Any) -> None:
    """Any object that acts like a cell will do."""
    if isinstance(cell, type):
        raise errors.TypeError(f"the class {cell.__name__} is not an RNNCell; make one of it")
    lacking = {"__call__", "output_size", "state_size", "zero_state"}.difference(dir(cell))
    if lacking:
        raise errors.TypeError(f"{cell!r} is not an RNNCell: it lacks {', '.join(sorted(lacking))}")


class MultiRNNCell(RNNCell):
    def __init__(self, cells: Sequence[Any], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not isinstance(cells, list | tuple):
            raise errors.TypeError(f"cells is a list or tuple, not {cells!r}")
        if not cells:
            raise errors.ValueError("MultiRNNCell needs at least one cell")
        if not state_is_tuple and any(isinstance(c.state_size, list | tuple) for c in cells):
            raise errors.ValueError("with state_is_tuple=False, no cell's state may be a tuple")
        self._cells, self._state_is_tuple = cells, state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with zero_state_scope(self):
            if self._state_is_tuple:
                return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)
            return super().zero_state(batch_size, dtype)

    def call(self, inputs: Any, state: Any) -> Any:
        if not self._state_is_tuple:
            state = split(state, [cell.state_size for cell in self._cells], 1)
        if not isinstance(state, list | tuple) or len(state) != len(self._cells):
            raise errors.ValueError(f"{len(self._cells)} cells need a state each, not {state!r}")
        states = []
        for position, (cell, before) in enumerate(zip(self._cells, state)):
            with variable_scope(f"cell_{position}"):
                inputs, after = cell(inputs, before)
            states.append(after)
        return inputs, tuple(states) if self._state_is_tuple else concat(states, 1)
