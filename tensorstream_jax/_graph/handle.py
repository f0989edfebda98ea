"""Tensors that hold their value: what ops give under eager execution."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype, optional_dtype
from tensorstream_jax._core.literals import HostArray, to_array, to_result
from tensorstream_jax._core.registry import OPS, Spec, Value
from tensorstream_jax._core.support import untraced, x64_restored
from tensorstream_jax._core.tensor_shape import TensorShape
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.readable import Readable
from tensorstream_jax._graph.tensor import Tensor

if TYPE_CHECKING:
    from tensorstream_jax._graph.builders import EagerBuilder


class ArraySignature:
    """What arrays must share for one compiled call to serve them. Compared by identity, for speed.

    Attributes:
        sharding: Where the arrays are; None for the host.
    """

    __slots__ = ("sharding", "spec")

    def __init__(self, dtype: Any, dims: Dims, sharding: Any) -> None:
        self.spec = Spec(None if dtype is None else as_dtype(dtype), dims)
        self.sharding = sharding


shared_form = functools.lru_cache(maxsize=4096)(ArraySignature)


def signature_of_array(array: Value) -> ArraySignature:
    if array is None:
        return shared_form(None, None, None)
    return shared_form(array.dtype, array.shape, getattr(array, "sharding", None))


def copy_of(array: Value) -> Value:
    """An array with a buffer of its own, since a run may donate that of a variable."""
    if not isinstance(array, jax.Array):
        return None if array is None else array.copy()
    with x64_restored(), jax.enable_x64(True):
        return untraced(jax.device_put(array, may_alias=False))


class TensorHandle(Readable):
    """A tensor that holds its value. Eagerly executed ops give these.

    It converts to NumPy arrays and Python numbers, can be fed to a session, and is a constant
    when used in a graph.

    Attributes:
        context: The `eager.Context` that made it.
    """

    __slots__ = ("_array", "_form", "context")

    _form: ArraySignature

    name = given_name = "eager"
    source = "an eager op"
    internal = False
    is_const = True
    _has_value = True
    _is_symbolic = False

    def __init__(self, array: Value, form: ArraySignature, context: EagerBuilder) -> None:
        self._array = array
        self._form = form
        self.context = context

    @staticmethod
    def from_value(
        context: EagerBuilder, value: Any, dtype: DTypeLike | None = None
    ) -> TensorHandle:
        """A handle for a number, string, list, array or variable. A handle comes back as it is."""
        try:
            if not isinstance(value, Tensor):
                value = context._constant(to_array(value, optional_dtype(dtype)), None, False)
            return context._handle(value)
        except errors.TensorStreamError as error:
            raise errors.InvalidArgumentError(str(error)) from None

    @property
    def _spec(self) -> Spec:  # type: ignore[override]
        spec, array = self._form.spec, self._array
        return Spec(spec.dtype, spec.dims, array) if type(array) is np.ndarray else spec

    @property
    def _known_value(self) -> Any:
        return None if self._array is None else np.asarray(self._array)

    @property
    def dtype(self) -> Types | None:
        """The element type; `None` for an op without a value."""
        return self._form.spec.dtype

    @property
    def shape(self) -> TensorShape:
        """The shape, which equals the list of its sizes."""
        return TensorShape(self._form.spec.dims)

    @property
    def element_count(self) -> int:
        """The number of elements."""
        return 0 if self._array is None else math.prod(self._array.shape)

    @property
    def device(self) -> str:
        """The device that holds the value, such as `"/cpu:0"`. The host counts as that one."""
        if self._form.sharding is None:
            return "/cpu:0"
        (device, *_) = self._form.sharding.addressable_devices
        return f"/{device.platform}:{jax.local_devices(backend=device.platform).index(device)}"

    @property
    def graph(self) -> Graph:
        """The default graph, since a handle is in none."""
        return Graph.get_default_graph()

    @property
    def op(self) -> Operation:
        """A new constant with this value, in the default graph."""
        return self._node_in(self.graph)

    @property
    def value(self) -> Any:
        """The value, as `run` gives it."""
        return None if self._array is None else to_result(self._array)

    def eval(self, feed_dict: Any = None) -> Any:
        """The same as `value`."""
        return self.value

    run = eval

    def _node_in(self, graph: Graph) -> Operation:
        if self._array is None:
            return graph._add(OPS["no_op"], (), {}, Spec(None), None)
        return graph._capture(self)

    def _compare(self, op: str, other: object) -> Any:
        if not (isinstance(other, Tensor) or self._could_equal(other)):
            return NotImplemented
        return hooks.functions["binary_operator"](op, self, other)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles hold just the value, and belong to the default context."""
        return _restored, (np.array(self),)

    def __len__(self) -> int:
        if not self._form.spec.dims:
            raise errors.TypeError("a scalar has no length")
        return len(self._array)

    def __str__(self) -> str:
        return repr(self)

    def __repr__(self) -> str:
        spec = self._form.spec
        return f"<TensorHandle shape={show(spec.dims)} dtype={spec.dtype} value={self.value}>"


def _restored(array: HostArray) -> TensorHandle:
    return TensorHandle.from_value(hooks.default_context(), array)
