"""What all tensors have in common: static facts, operators, and shorthand methods."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.literals import natural_dtype, to_array
from tensorstream_jax._core.registry import Spec
from tensorstream_jax._core.tensor_shape import TensorShape
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.builders import Builder
from tensorstream_jax._graph.formula import formula

if TYPE_CHECKING:
    from tensorstream_jax._graph.graph import Graph, GraphBuilder
    from tensorstream_jax._graph.nodes import NodeDef, Operation

N = TypeVar("N", int, float)

op_functions: Mapping[str, Callable[..., Tensor]] = hooks.functions

# Tensors are public classes, so the rest of the package looks into them through functions.
node_def: Callable[[Tensor], NodeDef] = attrgetter("_def")
spec_of: Callable[[Tensor], Spec] = attrgetter("_spec")
dims_of: Callable[[Tensor], Dims] = attrgetter("_spec.dims")
# The array, if it can be had without running a graph.
known_value: Callable[[Tensor], Any] = attrgetter("_known_value")
# Whether an eager op cannot take a tensor, since only a run gives it a value.
needs_run: Callable[[Tensor], bool] = attrgetter("_needs_run")
# The builder that made a tensor.
home_of: Callable[[Tensor], Builder[Tensor]] = attrgetter("_home")


def node_in(tensor: Tensor, builder: GraphBuilder) -> Operation:
    """The node that stands for a tensor as an input in the builder's graph."""
    return tensor._node_in(builder)


def settled(tensor: Tensor) -> Tensor:
    """The node, variable or handle behind a comparison or a `compat.v1` tensor; else itself."""
    return tensor._settled()


def redefine(node: Operation, definition: NodeDef) -> None:
    """The one way to change a node that exists. Runs that were prepared before are dropped."""
    node._def = definition
    definition.builder.forget_runs()


def dependants(roots: Iterable[Operation], nodes: Iterable[Operation]) -> Iterator[Operation]:
    """Those of `nodes`, which list inputs first, that the value of one of `roots` reaches."""
    reached = set(roots)
    for node in nodes:
        if not reached.isdisjoint(node.inputs):
            reached.add(node)
            yield node


def could_equal(tensor: Tensor, other: object) -> bool:
    """Whether `other` is a plain value of the kind that the tensor holds."""
    text = (str, bytes) if tensor.dtype == Types.string else ()
    return isinstance(other, (int, float, list, np.generic, np.ndarray, jax.Array, *text))


def _operator(op: str, *, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def method(self: Tensor, other: Any) -> Tensor:
        a, b = (other, self) if reflected else (self, other)
        return op_functions["binary_operator"](op, a, b)

    return method


class Tensor:
    """A value that a session can compute. Constants, placeholders, variables and ops are tensors.

    The operators `+ - * / // % ** @ & | ~ < <= > >= == !=` and `t[...]` build ops. `/` on
    integers floors, as in Ruby.
    """

    __slots__ = ("__weakref__",)
    __array_priority__ = 100  # Makes `array + tensor` call the tensor's reflected operator.

    name: str
    _def: NodeDef
    _signature: Any = None  # Of a `TensorHandle`.

    @property
    def op(self) -> Operation:
        """The graph node that gives this tensor."""
        raise NotImplementedError

    def _node_in(self, builder: GraphBuilder) -> Operation:
        return self.op

    def _settled(self) -> Tensor:
        return self

    @property
    def _spec(self) -> Spec:
        return self._def.spec

    @property
    def _home(self) -> Builder[Tensor]:
        return self._def.builder

    @property
    def _needs_run(self) -> bool:
        return not (self._def.is_const or self._def.builder.eager)

    @property
    def _known_value(self) -> Any:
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
        return self._def.builder.graph

    @property
    def given_name(self) -> str:
        """The name before it was numbered to be unique."""
        return self._def.given_name

    @property
    def device(self) -> str:
        """The device string of the enclosing `device` block, or `"default"`."""
        return self._def.device

    @property
    def internal(self) -> bool:
        """Whether the package made this node on the user's behalf."""
        return self._def.internal

    @property
    def source(self) -> str:
        """The `file:line` of the user's code that made this tensor."""
        return "{}:{}".format(*self._def.source)

    @property
    def is_const(self) -> bool:
        """Whether the value depends on constants alone."""
        return self._def.is_const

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
        own = {self.op}
        return [n.name for n in self.graph.nodes.values() if not own.isdisjoint(n.inputs)]

    @property
    def consumers(self) -> list[str]:
        """The names of all nodes that depend on this tensor."""
        return [node.name for node in dependants([self.op], self.graph.nodes.values())]

    def eval(self, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Compute the value in the default session."""
        return hooks.functions["evaluate"](self, feed_dict)

    def to_a(self) -> Any:
        """The value as nested Python lists."""
        return np.asarray(self.eval()).tolist()

    def to_f(self) -> float:
        """The value of a scalar as a Python float."""
        return self._as(float, self._only_element())

    def to_i(self) -> int:
        """The value of a scalar as a Python int."""
        return self._as(int, self._only_element())

    def _as(self, kind: type[N], element: Any) -> N:
        try:
            return kind(element)
        except (OverflowError, TypeError, ValueError):
            cause = f"{self.name!r} is {element!r}, which is no {kind.__name__}"
            raise errors.ValueError(cause) from None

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
        node = self.op
        redefine(node, node._def._replace(breakpoint=functools.partial(callback, self)))
        return self

    def floor(self, name: str | None = None) -> Tensor:
        """See `floor`."""
        return op_functions["floor"](self, name=name)

    def ceil(self, name: str | None = None) -> Tensor:
        """See `ceil`."""
        return op_functions["ceil"](self, name=name)

    def round(self, name: str | None = None) -> Tensor:
        """See `round`."""
        return op_functions["round"](self, name=name)

    def log(self, name: str | None = None) -> Tensor:
        """See `log`."""
        return op_functions["log"](self, name=name)

    def reshape(self, shape: Any, name: str | None = None) -> Tensor:
        """See `reshape`."""
        return op_functions["reshape"](self, shape, name=name)

    def cast(self, data_type: DTypeLike = "float32", name: str | None = None) -> Tensor:
        """See `cast`."""
        return op_functions["cast"](self, data_type, name=name)

    def matmul(self, other: Any) -> Tensor:
        """The matrix product `self @ other`."""
        return op_functions["binary_operator"]("mat_mul", self, other)

    dot = matmul

    def and_(self, other: Any) -> Tensor:
        """The element-wise `self & other`."""
        return op_functions["logical_and"](self, other)

    def zero(self) -> Tensor:
        """Which elements are 0."""
        return op_functions["equal"](self, 0)

    def first(self) -> Tensor:
        """`self[0]`."""
        return self[0]

    def var(self, name: str | None = None) -> Tensor:
        """A new variable that starts at this tensor's value."""
        return op_functions["variable"](self, name=name)

    def reduce(
        self, op_type: str = "+", axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        """Reduce with `"+"`, `"*"` or `"mean"`."""
        op = {"+": "sum", "*": "prod"}.get(op_type, op_type)
        return op_functions["reduce"](op, self, axis, keepdims, name=name)

    def print(self, message: str) -> Tensor:
        """This tensor, printed after `message` whenever the result is computed."""
        return op_functions["print"](self, self, message=message)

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
        return op_functions["negate"](self)

    def __abs__(self) -> Tensor:
        return op_functions["abs"](self)

    def __invert__(self) -> Tensor:
        return op_functions["logical_not"](self)

    def __getitem__(self, selection: Any) -> Tensor:
        return op_functions["index"](self, selection)

    def __eq__(self, other: object) -> Any:
        return self._compare("equal", other)

    def __ne__(self, other: object) -> Any:
        return self._compare("not_equal", other)

    __hash__ = object.__hash__

    def _compare(self, op: str, other: object) -> Any:
        return hooks.functions["Comparison"](op, self, other)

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
        return self._as(float, self._element())

    def __int__(self) -> int:
        return self._as(int, self._element())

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
