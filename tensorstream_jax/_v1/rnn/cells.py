"""The standard cells. Their variables and gates are laid out as in TensorFlow's checkpoints."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._v1.core.calls import unsupported
from tensorstream_jax._v1.core.shapes import TensorShape
from tensorstream_jax._v1.layers.base import Layer
from tensorstream_jax._v1.layers.core import feature_count
from tensorstream_jax._v1.layers.options import ONES, ZEROS, activation_from
from tensorstream_jax._v1.nn.activations import bias_add
from tensorstream_jax._v1.ops.elementwise import sigmoid, tanh
from tensorstream_jax._v1.ops.joining import concat, split
from tensorstream_jax._v1.ops.linalg import matmul
from tensorstream_jax._v1.ops.norms import clip_by_value
from tensorstream_jax._v1.rnn.base import LSTMStateTuple, RNNCell

__all__ = ["BasicLSTMCell", "BasicRNNCell", "GRUCell", "LSTMCell"]


class _StandardCell(RNNCell):
    """Private attributes have TensorFlow's names, as users' subclasses read them."""

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: Any = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse, **kwargs)
        self._num_units = num_units
        self._activation = (activation_from(activation) or (lambda x: x)) if activation else tanh

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        return Layer.__call__(self, inputs, state, scope=scope)

    @property
    def state_size(self) -> Any:
        return self._num_units

    @property
    def output_size(self) -> Any:
        return self._num_units

    def _add_gates(
        self, prefix: str, count: int, input_shape: Any, kernel: Any = None, bias: Any = ZEROS
    ) -> tuple[Any, Any]:
        """The kernel and the bias of `count` gates, which see the input and the last output."""
        if self.dtype is not None and "float" not in self.dtype:
            raise errors.ValueError(f"cell {self.name!r} takes floats, not {self.dtype}; use cast")
        depth = feature_count(self, TensorShape(input_shape).with_rank(2)) + self.output_size
        width = count * self._num_units
        return (
            self.add_weight(f"{prefix}kernel", [depth, width], initializer=kernel),
            self.add_weight(f"{prefix}bias", [width], initializer=bias),
        )


def _gates(inputs: Any, recurrent: Any, kernel: Any, bias: Any) -> Any:
    return bias_add(matmul(concat([inputs, recurrent], 1), kernel), bias)


class BasicRNNCell(_StandardCell):
    def build(self, input_shape: Any) -> None:
        self._kernel, self._bias = self._add_gates("", 1, input_shape)
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:
        output = self._activation(_gates(inputs, state, self._kernel, self._bias))
        return output, output


class GRUCell(_StandardCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: Any = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._kernel_initializer, self._bias_initializer = kernel_initializer, bias_initializer

    def build(self, input_shape: Any) -> None:
        kernel, bias = self._kernel_initializer, self._bias_initializer
        gates = self._add_gates("gates/", 2, input_shape, kernel, bias or ONES)
        candidate = self._add_gates("candidate/", 1, input_shape, kernel, bias or ZEROS)
        self._gate_kernel, self._gate_bias = gates
        self._candidate_kernel, self._candidate_bias = candidate
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:
        gates = sigmoid(_gates(inputs, state, self._gate_kernel, self._gate_bias))
        reset, update = split(gates, 2, 1)
        candidate = _gates(inputs, reset * state, self._candidate_kernel, self._candidate_bias)
        output = update * state + (1 - update) * self._activation(candidate)
        return output, output


class LSTMCell(_StandardCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: Any = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        unsupported("LSTMCell", num_unit_shards=num_unit_shards, num_proj_shards=num_proj_shards)
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._use_peepholes, self._initializer = use_peepholes, initializer
        self._num_proj, self._cell_clip, self._proj_clip = num_proj, cell_clip, proj_clip
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = LSTMStateTuple(self._num_units, self.output_size)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units

    def build(self, input_shape: Any) -> None:
        def add(name: str, *sizes: int) -> Any:
            return self.add_weight(name, [self._num_units, *sizes], initializer=self._initializer)

        self._kernel, self._bias = self._add_gates("", 4, input_shape, self._initializer)
        if self._use_peepholes:
            self._w_f_diag, self._w_i_diag, self._w_o_diag = (add(f"w_{g}_diag") for g in "fio")
        if self._num_proj:
            self._proj_kernel = add("projection/kernel", self._num_proj)
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:
        if not self._state_is_tuple:
            state = split(state, [self._num_units, self.output_size], 1)
        if not isinstance(state, list | tuple):
            raise errors.TypeError(f"an LSTM's state is a pair (c, h), not {state!r}")
        c, h = state
        admit, candidate, forget, emit = split(_gates(inputs, h, self._kernel, self._bias), 4, 1)
        forget = forget + self._forget_bias
        if self._use_peepholes:
            forget, admit = forget + self._w_f_diag * c, admit + self._w_i_diag * c
        c = sigmoid(forget) * c + sigmoid(admit) * self._activation(candidate)
        c = _clipped(c, self._cell_clip)
        if self._use_peepholes:
            emit = emit + self._w_o_diag * c
        h = sigmoid(emit) * self._activation(c)
        if self._num_proj:
            h = _clipped(matmul(h, self._proj_kernel), self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else concat([c, h], 1)


def _clipped(x: Any, bound: float | None) -> Any:
    return x if bound is None else clip_by_value(x, -bound, bound)


class BasicLSTMCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: Any = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        kwargs.update(activation=activation, reuse=reuse, name=name, dtype=dtype)
        super().__init__(
            num_units, forget_bias=forget_bias, state_is_tuple=state_is_tuple, **kwargs
        )
