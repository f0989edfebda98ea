"""What all tensors have in common: static facts, operators, and shorthand methods."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.literals import natural_dtype, to_array
from tensorstream_jax._core.registry import Spec
from tensorstream_jax._core.tensor_shape import TensorShape
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.formula import formula

if TYPE_CHECKING:
    from tensorstream_jax._graph.graph import Graph
    from tensorstream_jax._graph.nodes import Operation


def _operator(op: str, *, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def method(self: Tensor, other: Any) -> Tensor:
        a, b = (other, self) if reflected else (self, other)
        return hooks.functions["binary_operator"](op, a, b)

    return method


class Tensor:
    """A value that a session can compute. Constants, placeholders, variables and ops are tensors.

    The operators `+ - * / // % ** @ & | ~ < <= > >= == !=` and `t[...]` build ops. `/` on
    integers floors, as in Ruby.
    """

    __slots__ = ("__weakref__",)
    __array_priority__ = 100  # Makes `array + tensor` call the tensor's reflected operator.

    _spec: Spec
    name: str
    _form: Any = None  # Of a `TensorHandle`.

    @property
    def op(self) -> Operation:
        """The graph node that gives this tensor."""
        raise NotImplementedError

    @property
    def _node(self) -> Operation:
        """`op`, for looking at only."""
        return self.op

    def _node_in(self, graph: Graph) -> Operation:
        """The node that stands for this tensor as an input in `graph`."""
        return self.op

    @property
    def _is_symbolic(self) -> bool:
        """Whether an eager op cannot take this tensor, since only a run gives it a value."""
        node = self._node
        return not (node._is_const or node._graph.eager_execution)

    @property
    def _known_value(self) -> Any:
        """The array, if it can be had without running a graph."""
        return self._spec.value

    @property
    def dtype(self) -> Types | None:
        """The element type; `None` for an op without a value."""
        return self._spec.dtype

    data_type = dtype

    @property
    def shape(self) -> TensorShape:
        """What is known of the shape before running."""
        return TensorShape(self._spec.dims)

    @property
    def rank(self) -> int | None:
        """The number of dimensions, if known."""
        return self._spec.rank

    @property
    def graph(self) -> Graph:
        """The graph that holds this tensor."""
        return self._node._graph

    @property
    def given_name(self) -> str:
        """The name before it was numbered to be unique."""
        return self._node._given_name

    @property
    def device(self) -> str:
        """The device string of the enclosing `device` block, or `"default"`."""
        return self._node._device

    @property
    def internal(self) -> bool:
        """Whether the package made this node on the user's behalf."""
        return self._node._internal

    @property
    def source(self) -> str:
        """The `file:line` of the user's code that made this tensor."""
        return "{}:{}".format(*self._node._source)

    @property
    def is_const(self) -> bool:
        """Whether the value depends on constants alone."""
        return self._node._is_const

    @property
    def value(self) -> Any:
        """A constant's value; `None` for any other graph tensor."""
        return None

    @property
    def native_buffer(self) -> None:
        """Always `None`: device buffers are JAX's."""
        return None

    @property
    def outputs(self) -> list[str]:
        """The names of the nodes that take this tensor as an input."""
        return [node.name for node in self.graph._dependants(self.op, direct=True)]

    @property
    def consumers(self) -> list[str]:
        """The names of all nodes that depend on this tensor."""
        return [node.name for node in self.graph._dependants(self.op, direct=False)]

    def eval(self, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Compute the value in the default session."""
        return hooks.evaluate(self, feed_dict)

    def to_a(self) -> Any:
        """The value as nested Python lists."""
        return np.asarray(self.eval()).tolist()

    def to_f(self) -> float:
        """The value of a scalar as a Python float."""
        return float(self._only_element())

    def to_i(self) -> int:
        """The value of a scalar as a Python int."""
        return int(self._only_element())

    def _only_element(self) -> Any:
        value = np.asarray(self.eval())
        if value.size != 1:
            raise errors.ValueError(f"{self.name!r} has shape {show(value.shape)}, not one element")
        return value.item()

    def to_s(self) -> str:
        """The name."""
        return self.name

    def to_h(self) -> dict[str, Any]:
        """The name, value, dtype and shape, as a dict."""
        return {
            "name": self.name,
            "value": self.value,
            "dtype": self.dtype,
            "shape": self.shape.shape,
            "const": self.is_const,
        }

    def to_math(self, name_only: bool = False, max_depth: int = 99) -> str:
        """A formula for debugging, such as `(sin(x) + 1.0)`. `name_only` names constants too."""
        return formula(self.op, name_only, max_depth)

    def auto_math(self, tensor: Any) -> Any:
        """The formula of `tensor`; anything else comes back as it is."""
        return tensor.to_math() if isinstance(tensor, Tensor) else tensor

    def collect(self, fn: Callable[[Any], Any]) -> list[Any]:
        """Apply `fn` to each row of a constant's value."""
        if np.ndim(self.value) == 0:
            raise errors.ValueError(f"{self.name!r} is not a constant with rows")
        return [fn(row) for row in self.value]

    def breakpoint(self, callback: Callable[..., object]) -> Tensor:
        """Call `callback(tensor, a, b, result)` whenever this is computed, and return the tensor.

        `a` and `b` are the values of the first two inputs, `None` if absent.
        """
        if not callable(callback):
            raise errors.TypeError(f"a breakpoint takes a function, not {callback!r}")
        self.op._breakpoint = lambda *values: callback(self, *values)
        self.graph._forget_programs()
        return self

    def floor(self, name: str | None = None) -> Tensor:
        """See `floor`."""
        return hooks.functions["floor"](self, name=name)

    def ceil(self, name: str | None = None) -> Tensor:
        """See `ceil`."""
        return hooks.functions["ceil"](self, name=name)

    def round(self, name: str | None = None) -> Tensor:
        """See `round`."""
        return hooks.functions["round"](self, name=name)

    def log(self, name: str | None = None) -> Tensor:
        """See `log`."""
        return hooks.functions["log"](self, name=name)

    def reshape(self, shape: Any, name: str | None = None) -> Tensor:
        """See `reshape`."""
        return hooks.functions["reshape"](self, shape, name=name)

    def cast(self, data_type: DTypeLike = "float32", name: str | None = None) -> Tensor:
        """See `cast`."""
        return hooks.functions["cast"](self, data_type, name=name)

    def matmul(self, other: Any) -> Tensor:
        """The matrix product `self @ other`."""
        return hooks.functions["binary_operator"]("mat_mul", self, other)

    dot = matmul

    def and_(self, other: Any) -> Tensor:
        """The element-wise `self & other`."""
        return hooks.functions["logical_and"](self, other)

    def zero(self) -> Tensor:
        """Which elements are 0."""
        return hooks.functions["equal"](self, 0)

    def first(self) -> Tensor:
        """`self[0]`."""
        return self[0]

    def var(self, name: str | None = None) -> Tensor:
        """A new variable that starts at this tensor's value."""
        return hooks.functions["variable"](self, name=name)

    def reduce(
        self, op_type: str = "+", axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        """Reduce with `"+"`, `"*"` or `"mean"`."""
        op = {"+": "sum", "*": "prod"}.get(op_type, op_type)
        return hooks.functions["reduce"](op, self, axis, keepdims, name=name)

    def print(self, message: str) -> Tensor:
        """This tensor, printed after `message` whenever the result is computed."""
        return hooks.functions["print"](self, self, message=message)

    @staticmethod
    def detect_type(value: Any) -> Types | None:
        """The dtype that `value` has as a tensor."""
        return value.dtype if isinstance(value, Tensor) else natural_dtype(value)

    @staticmethod
    def cast_dtype(val: Any, dtype: DTypeLike | None) -> Any:
        """A number or nested list converted to `dtype`. Tensors and `None` pass untouched."""
        if val is None or dtype is None or isinstance(val, Tensor):
            return val
        if as_dtype(dtype) == Types.string:
            return np.asarray(val).astype(str).tolist()
        return to_array(
            val, Types.float64 if as_dtype(dtype).is_floating else as_dtype(dtype)
        ).tolist()

    @staticmethod
    def reset_counters() -> None:
        """Does nothing: each graph counts its own names."""

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("floor_div"), _operator("floor_div", reflected=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)
    __matmul__, __rmatmul__ = _operator("mat_mul"), _operator("mat_mul", reflected=True)
    __and__, __rand__ = _operator("logical_and"), _operator("logical_and", reflected=True)
    __or__, __ror__ = _operator("logical_or"), _operator("logical_or", reflected=True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")

    def __neg__(self) -> Tensor:
        return hooks.functions["negate"](self)

    def __abs__(self) -> Tensor:
        return hooks.functions["abs"](self)

    def __invert__(self) -> Tensor:
        return hooks.functions["logical_not"](self)

    def __getitem__(self, selection: Any) -> Tensor:
        return hooks.functions["index"](self, selection)

    def __eq__(self, other: object) -> Any:
        return self._compare("equal", other)

    def __ne__(self, other: object) -> Any:
        return self._compare("not_equal", other)

    __hash__ = object.__hash__

    def _compare(self, op: str, other: object) -> Any:
        return hooks.comparison(op, self, other)

    def _could_equal(self, other: object) -> bool:
        """Whether `other` is a plain value of the kind that this tensor holds."""
        text = (str, bytes) if self.dtype == Types.string else ()
        return isinstance(other, (int, float, list, np.generic, np.ndarray, jax.Array, *text))

    def __bool__(self) -> bool:
        raise errors.TypeError(
            "a graph tensor has no truth value until it is run; to branch on it, use ts.cond"
        )

    def __iter__(self) -> Iterator[Tensor]:
        length = (self._spec.dims or (None,))[0]
        if length is None:
            raise errors.TypeError(f"cannot iterate over a tensor of shape {show(self._spec.dims)}")
        return (self[position] for position in range(length))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        self._refuse_value()

    def __float__(self) -> float:
        return float(self._element())

    def __int__(self) -> int:
        return int(self._element())

    def __format__(self, format_spec: str) -> str:
        return format(self._element(), format_spec) if format_spec else str(self)

    def _element(self) -> Any:
        self._refuse_value()

    def _refuse_value(self) -> NoReturn:
        raise errors.TypeError(f"{self.name!r} has no value until it is run; use sess.run or eval")

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        kind = type(self).__name__
        return f"<{kind} {self.name!r} shape={show(self._spec.dims)} dtype={self.dtype}>"
