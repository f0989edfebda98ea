"""Cells that add something around another. They open no variable scope."""

import zlib
from collections.abc import Callable
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._v1.core.graphs import device
from tensorstream_jax._v1.nn.activations import dropout
from tensorstream_jax._v1.ops.elementwise import floor
from tensorstream_jax._v1.ops.random import random_uniform
from tensorstream_jax._v1.ops.reshaping import reshape
from tensorstream_jax._v1.ops.sources import get_static_value
from tensorstream_jax._v1.rnn.base import (
    LSTMStateTuple,
    RNNCell,
    require_cell,
    sizes_of,
    zero_state_scope,
)

__all__ = ["DeviceWrapper", "DropoutWrapper", "ResidualWrapper"]


class _Wrapper(RNNCell):
    def __init__(self, cell: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_cell(cell)
        self.cell = cell

    @property
    def state_size(self) -> Any:
        return self.cell.state_size

    @property
    def output_size(self) -> Any:
        return self.cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with zero_state_scope(self):
            return self.cell.zero_state(batch_size, dtype)


class _Dropper:
    """Dropout on one of a cell's input, state and output, each of which may be nested."""

    def __init__(self, part: str, keep_prob: Any, seed: int | None) -> None:
        known = get_static_value(keep_prob)
        if known is not None and not 0 <= known <= 1:
            raise errors.ValueError(f"{part}_keep_prob must be between 0 and 1, not {known}")
        self.keep_prob = reshape(keep_prob, []) if known is None else float(known)
        self.is_active = known is None or known < 1
        self._part, self._seed = part, seed
        self._noise: list[Any] = []

    def _seed_of(self, position: int) -> int | None:
        salted = f"{self._seed} {self._part} {position}".encode()
        return None if self._seed is None else zlib.crc32(salted) >> 1

    def fix_noise(self, sizes: Any, dtype: Any) -> None:
        """Draw outside the loop, so that all steps and examples of a run drop the same units."""
        if sizes is None or dtype is None:
            raise errors.ValueError(
                "variational_recurrent needs dtype and, to drop inputs, input_size"
            )
        self._noise = [
            random_uniform([1, *sizes_of(size)], dtype=dtype, seed=self._seed_of(position))
            for position, size in enumerate(jax.tree.leaves(sizes))
        ]

    def __call__(self, values: Any, visitor: Callable[[Any], Any] = lambda _: True) -> Any:
        if not self.is_active:
            return values
        chosen = enumerate(_chosen(values, visitor))
        return jax.tree.map(lambda x: self._drop(x, *next(chosen)), values)

    def _drop(self, x: Any, position: int, is_chosen: bool) -> Any:
        if not is_chosen:
            return x
        if self._noise:
            return x / self.keep_prob * floor(self.keep_prob + self._noise[position])
        return dropout(x, self.keep_prob, seed=self._seed_of(position))


def _chosen(values: Any, visitor: Callable[[Any], Any]) -> list[bool]:
    """For each tensor, whether `visitor` accepts it and every part of `values` that holds it."""
    verdict = visitor(values)
    if not isinstance(values, list | tuple | dict) or not verdict:
        return [bool(verdict)] * len(jax.tree.leaves(values))
    parts = jax.tree.leaves(values, is_leaf=lambda part: part is not values)
    verdicts = jax.tree.leaves(verdict) if verdict is not True else [True] * len(parts)
    return [
        bool(accepted) and inner
        for part, accepted in zip(parts, verdicts)
        for inner in _chosen(part, visitor)
    ]


def _all_but_memory(state: Any) -> Any:
    return LSTMStateTuple(c=False, h=True) if isinstance(state, LSTMStateTuple) else True


class DropoutWrapper(_Wrapper):
    def __init__(
        self,
        cell: Any,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Any], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cell, dtype=dtype, **kwargs)
        self._state_filter = dropout_state_filter_visitor or _all_but_memory
        self._drop_input = _Dropper("input", input_keep_prob, seed)
        self._drop_state = _Dropper("state", state_keep_prob, seed)
        self._drop_output = _Dropper("output", output_keep_prob, seed)
        if variational_recurrent:
            droppers = self._drop_input, self._drop_state, self._drop_output
            for dropper, sizes in zip(droppers, (input_size, cell.state_size, cell.output_size)):
                if dropper.is_active:
                    dropper.fix_noise(sizes, dtype)

    @property
    def wrapped_cell(self) -> Any:
        return self.cell

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        output, state = self.cell(self._drop_input(inputs), state, scope=scope)
        return self._drop_output(output), self._drop_state(state, self._state_filter)


class ResidualWrapper(_Wrapper):
    def __init__(self, cell: Any, residual_fn: Any = None, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._residual_fn = residual_fn or (lambda *pair: jax.tree.map(_sum_of_alike, *pair))

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        output, state = self.cell(inputs, state, scope=scope)
        return self._residual_fn(inputs, output), state


def _sum_of_alike(inputs: Any, output: Any) -> Any:
    output.shape.assert_is_compatible_with(inputs.shape)
    return inputs + output


class DeviceWrapper(_Wrapper):
    def __init__(self, cell: Any, device: str, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._device = device

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with device(self._device):
            return super().zero_state(batch_size, dtype)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        with device(self._device):
            return self.cell(inputs, state, scope=scope)
