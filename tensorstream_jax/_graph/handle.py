"""Tensors that hold their value: what ops give under eager execution."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype, optional_dtype
from tensorstream_jax._core.literals import HostArray, to_array, to_host, to_result
from tensorstream_jax._core.registry import OPS, Spec, Value
from tensorstream_jax._core.support import untraced, x64_restored
from tensorstream_jax._core.tensor_shape import TensorShape
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.graph import Graph, GraphBuilder, builder_of
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.readable import Readable
from tensorstream_jax._graph.tensor import Tensor, could_equal, op_functions


class ArraySignature:
    """What arrays must share for one compiled call to serve them. Compared by identity, for speed.

    Attributes:
        sharding: Where the arrays are; None for the host.
    """

    __slots__ = ("sharding", "spec")

    def __init__(self, dtype: Any, dims: Dims, sharding: Any) -> None:
        self.spec = Spec(None if dtype is None else as_dtype(dtype), dims)
        self.sharding = sharding


shared_signature = functools.lru_cache(maxsize=4096)(ArraySignature)


def array_signature(array: Value) -> ArraySignature:
    if array is None:
        return shared_signature(None, None, None)
    return shared_signature(array.dtype, array.shape, getattr(array, "sharding", None))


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
    """

    __slots__ = ("_array", "_executor", "_signature")

    _signature: ArraySignature

    name = given_name = "eager"
    source = "an eager op"
    internal = False
    is_const = True
    _has_value = True
    _needs_run = False

    def __init__(self, array: Value, signature: ArraySignature, executor: Any) -> None:
        self._array, self._signature, self._executor = array, signature, executor

    @staticmethod
    def from_value(context: Any, value: Any, dtype: DTypeLike | None = None) -> TensorHandle:
        """A handle for a number, string, list, array or variable. A handle comes back as it is."""
        executor = hooks.functions["executor_of"](context)
        try:
            if not isinstance(value, Tensor):
                value = executor.constant(to_array(value, optional_dtype(dtype)))
            handle: TensorHandle = executor.handle(value)
        except errors.TensorStreamError as error:
            raise errors.InvalidArgumentError(str(error)) from None
        return handle

    @property
    def context(self) -> Any:
        """The `eager.Context` that made it."""
        return self._executor.context

    _home = property(attrgetter("_executor"))

    @property
    def _spec(self) -> Spec:
        spec, array = self._signature.spec, self._array
        return Spec(spec.dtype, spec.dims, array) if type(array) is np.ndarray else spec

    @property
    def _known_value(self) -> Any:
        return None if self._array is None else to_host(self._array)

    @property
    def dtype(self) -> Types | None:
        """The element type; `None` for an op without a value."""
        return self._signature.spec.dtype

    @property
    def shape(self) -> TensorShape:
        """The shape, which equals the list of its sizes."""
        return TensorShape(self._signature.spec.dims)

    @property
    def element_count(self) -> int:
        """The number of elements."""
        return 0 if self._array is None else math.prod(self._array.shape)

    @property
    def device(self) -> str:
        """The device that holds the value, such as `"/cpu:0"`. The host counts as that one."""
        if self._signature.sharding is None:
            return "/cpu:0"
        (device, *_) = self._signature.sharding.addressable_devices
        return f"/{device.platform}:{jax.local_devices(backend=device.platform).index(device)}"

    @property
    def graph(self) -> Graph:
        """The default graph, since a handle is in none."""
        return Graph.get_default_graph()

    @property
    def op(self) -> Operation:
        """A new constant with this value, in the default graph."""
        return self._node_in(builder_of(self.graph))

    @property
    def value(self) -> Any:
        """The value, as `run` gives it."""
        return None if self._array is None else to_result(self._array)

    def eval(self, feed_dict: Any = None) -> Any:
        """The same as `value`."""
        return self.value

    run = eval

    def _node_in(self, builder: GraphBuilder) -> Operation:
        if self._array is None:
            return builder.add(builder.describe(OPS["no_op"], (), {}, Spec(None)), None)
        return builder.capture(self)

    def _compare(self, op: str, other: object) -> Any:
        if not (isinstance(other, Tensor) or could_equal(self, other)):
            return NotImplemented
        return op_functions["binary_operator"](op, self, other)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles hold just the value, and belong to the default context."""
        return _restored, (None if self._array is None else np.array(self),)

    def __len__(self) -> int:
        if not self._signature.spec.dims:
            raise errors.TypeError("a scalar has no length")
        return len(self._array)

    def __str__(self) -> str:
        return repr(self)

    def __repr__(self) -> str:
        spec = self._signature.spec
        return f"<TensorHandle shape={show(spec.dims)} dtype={spec.dtype} value={self.value}>"


def _restored(array: HostArray | None) -> TensorHandle:
    executor = hooks.functions["executor_of"]()
    handle: TensorHandle = executor.wrap(None) if array is None else executor.constant(array)
    return handle


array_of: Callable[[TensorHandle], Value] = attrgetter("_array")
signature_of: Callable[[Tensor], ArraySignature] = attrgetter("_signature")
