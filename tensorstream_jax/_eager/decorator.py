"""`function`: tracing a Python function once for each kind of call."""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, as_dims
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.support import RecentlyUsed
from tensorstream_jax._eager.context import executor_of
from tensorstream_jax._eager.function import Function, call_function, fitted
from tensorstream_jax._eager.function_builder import FunctionBuilder
from tensorstream_jax._graph import builders
from tensorstream_jax._graph.build import builder_for, convert_to_tensor, value_dtype
from tensorstream_jax._graph.builders import Builder, entered
from tensorstream_jax._graph.graph import Graph, GraphBuilder, scopes_of
from tensorstream_jax._graph.handle import TensorHandle
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._ops.state.sources import placeholder

TRACES_PER_FUNCTION = 64

Parameter = tuple[Types, Dims]
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def function(
    fn: Callable[..., Any] | None = None, *, input_signature: Sequence[Any] | None = None
) -> Any:
    """A decorator that compiles a function of tensors, variable updates and tapes included.

    The Python code runs once for each signature: the dtypes and shapes of the tensors and arrays
    among the arguments, and the values of all else. The ops take effect on every call, in the
    order in which they are written. Variables may be made in the first call only.

    Args:
        fn: The function. Its arguments and results may be nested lists, tuples and dicts.
        input_signature: One `(dtype, shape)` for each parameter, with `None` for a size that may
            vary. One trace then serves all calls.

    Returns:
        A callable with the method `get_concrete_function`.
    """
    if fn is None:
        return functools.partial(function, input_signature=input_signature)
    if not callable(fn):
        raise errors.TypeError(f"ts.function takes a function, not {fn!r}")
    return TracedFunction(fn, input_signature)


class _Arguments(NamedTuple):
    """Those of one call, flattened. Arrays have become tensors."""

    leaves: list[Any]
    structure: Any
    parameters: dict[int, Parameter]  # By the position of their leaf.

    @property
    def inputs(self) -> list[Tensor]:
        return [self.leaves[position] for position in self.parameters]

    @property
    def static(self) -> Hashable:
        """All but the tensors."""
        others = (leaf for at, leaf in enumerate(self.leaves) if at not in self.parameters)
        return self.structure, *self.parameters, *map(_static_key, others)


class _BoundMethods(dict[Any, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return _BoundMethods, ()  # A copy of the instance traces its methods itself.


class TracedFunction:
    """What `function` returns."""

    def __init__(self, fn: Callable[..., Any], input_signature: Sequence[Any] | None) -> None:
        functools.update_wrapper(self, fn, updated=())
        self._fn, self._name = fn, getattr(fn, "__name__", type(fn).__name__)
        self._signature = None if input_signature is None else self._parsed(input_signature)
        self._traces: RecentlyUsed[Hashable, Function] = RecentlyUsed(TRACES_PER_FUNCTION)
        self._made_variables: RecentlyUsed[Hashable, bool] = RecentlyUsed(TRACES_PER_FUNCTION)
        self._numbers = itertools.count()
        self._tracing = threading.RLock()

    def __get__(self, instance: Any, owner: type | None = None) -> TracedFunction:
        """As a method, it has traces for each instance, which are freed with that."""
        if instance is None:
            return self
        methods = vars(instance).setdefault("_traced_methods", _BoundMethods())
        if self not in methods or methods[self][0] is not instance:  # A copy has its own.
            bound = TracedFunction(self._fn.__get__(instance, owner), self._signature)
            methods = vars(instance)["_traced_methods"] = _BoundMethods(
                {**methods, self: (instance, bound)}
            )
        method: TracedFunction = methods[self][1]
        return method

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Like a function, by name where it has one; else it is made anew, without its traces."""
        module = sys.modules.get(self.__module__)
        if getattr(module, self._name, None) is self:
            return str(self._name)
        return TracedFunction, (self._fn, self._signature)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        builder = _builder(_flattened(args, kwargs)[0])
        arguments = self._arguments(builder, args, kwargs)
        if isinstance(
            builder, FunctionBuilder
        ):  # Part of the outer function, whose tensors it may use.
            with entered(builder):
                args, kwargs = jax.tree.unflatten(arguments.structure, arguments.leaves)
                return jax.tree.map(convert_to_tensor, self._fn(*args, **kwargs))
        return call_function(self._concrete(arguments), builder, arguments.inputs)

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> Function:
        """The `eager.Function` for such arguments, whose inputs are the tensors among them.

        Given an `input_signature`, the arguments may be left out.
        """
        if self._signature is not None and not (args or kwargs):
            leaves, structure = jax.tree.flatten(((0,) * len(self._signature), {}))
            return self._concrete(_Arguments(leaves, structure, dict(enumerate(self._signature))))
        return self._concrete(self._arguments(executor_of(), args, kwargs))

    def _arguments(self, builder: Builder[Tensor], args: Any, kwargs: Any) -> _Arguments:
        with entered(builder):
            if self._signature is not None:
                args, kwargs = self._fitted(self._signature, args, kwargs), {}
            leaves, structure = _flattened(args, kwargs)
            leaves = [convert_to_tensor(leaf) if _is_input(leaf) else leaf for leaf in leaves]
        if self._signature is not None:
            return _Arguments(leaves, structure, dict(enumerate(self._signature)))
        inputs = ((at, leaf) for at, leaf in enumerate(leaves) if _is_input(leaf))
        return _Arguments(leaves, structure, {at: (value_dtype(x), dims_of(x)) for at, x in inputs})

    def _fitted(self, signature: Sequence[Parameter], args: Any, kwargs: Any) -> tuple[Tensor, ...]:
        if kwargs or len(args) != len(signature):
            try:
                bound = inspect.signature(self._fn).bind(*args, **kwargs)
            except TypeError as error:
                raise errors.InvalidArgumentError(f"function {self._name!r}: {error}") from None
            bound.apply_defaults()
            args = bound.args
            if bound.kwargs or len(args) != len(signature):
                raise errors.InvalidArgumentError(
                    f"function {self._name!r} takes the {len(signature)} inputs of its signature"
                )
        return tuple(
            fitted(value, wanted, f"input {position} of function {self._name!r}")
            for position, (value, wanted) in enumerate(zip(args, signature))
        )

    def _concrete(self, arguments: _Arguments) -> Function:
        device = scopes_of(Graph.get_default_graph()).device
        key = arguments.static, device, jax.default_device.value, *arguments.parameters.values()
        with self._tracing:
            return self._traces.get(key) or self._traces.put(key, self._trace(arguments))

    def _trace(self, arguments: _Arguments) -> Function:
        trace, leaves = FunctionBuilder(), list(arguments.leaves)
        with entered(trace), trace.scopes.changed(name="", controls=()):
            for position, (dtype, dims) in arguments.parameters.items():
                given, leaves[position] = leaves[position], placeholder(dtype, dims)
                if isinstance(given, TensorHandle):
                    trace.examples[leaves[position]] = given
            trace.start()
            args, kwargs = jax.tree.unflatten(arguments.structure, leaves)
            results = self._fn(*args, **kwargs)
            self._refuse_fresh_variables(trace, arguments.static)
            number = next(self._numbers)
            name = f"{self._name}_{number}" if number else self._name
            return Function(name, trace, [leaves[at] for at in arguments.parameters], results)

    def _refuse_fresh_variables(self, trace: FunctionBuilder, static: Hashable) -> None:
        """Otherwise a batch of another size would quietly get weights of its own."""
        if not trace.made_variables:
            return
        if self._made_variables.get(static):
            variable = trace.made_variables[0]
            raise errors.ValueError(
                f"function {self._name!r} makes a new variable each time it is traced, at "
                f"{variable.source}; make it outside, or in the first call only"
            )
        self._made_variables.put(static, True)

    def _parsed(self, input_signature: Sequence[Any]) -> list[Parameter]:
        try:
            signature = [(as_dtype(dtype), as_dims(shape)) for dtype, shape in input_signature]
        except (TypeError, ValueError) as error:
            raise errors.InvalidArgumentError(
                f"an input_signature is a list of (dtype, shape), not {input_signature!r}: {error}"
            ) from None
        parameters = inspect.signature(self._fn).parameters
        named = [p for p in parameters.values() if p.kind not in _VARIADIC and p.name != "self"]
        takes_more = any(p.kind is _VARIADIC[0] for p in parameters.values())
        if len(signature) < len(named) or (len(signature) > len(named) and not takes_more):
            raise errors.InvalidArgumentError(
                f"function {self._name!r} has {len(named)} parameters, "
                f"but its input_signature describes {len(signature)}"
            )
        return signature


def _flattened(args: Any, kwargs: Any) -> tuple[list[Any], Any]:
    try:
        return jax.tree.flatten((args, kwargs))
    except (TypeError, ValueError) as error:
        cause = f"the keys of a dict among a function's arguments must be of one kind: {error}"
        raise errors.TypeError(cause) from None


def _is_input(leaf: Any) -> bool:
    """A variable is passed as itself, so that the function can update it."""
    arrays = (Tensor, np.ndarray, np.generic, jax.Array)
    return isinstance(leaf, arrays) and not isinstance(leaf, Variable)


def _builder(leaves: Sequence[Any]) -> Builder[Tensor]:
    """Where a call goes. Without a graph's block or its tensors, it runs at once."""
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor) and _is_input(leaf)]
    builder = builder_for(*tensors)
    if isinstance(builder, GraphBuilder) and not (tensors or builders.state.stack):
        return executor_of()
    return builder


class _Identity:
    """Keys a cache by an object that cannot be hashed."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.value is other.value


def _static_key(value: Any) -> Hashable:
    if isinstance(value, float):
        return float, repr(value)  # NaN equals itself, and -0.0 is not 0.0.
    return (type(value), value) if isinstance(value, Hashable) else _Identity(value)
