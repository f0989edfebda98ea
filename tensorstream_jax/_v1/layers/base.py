"""The base of layers and of RNN cells: a variable scope, and what was made in it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._graph.build import graph_of
from tensorstream_jax._graph.graph import Graph, runs_in_order
from tensorstream_jax._graph.variable import variables_of
from tensorstream_jax._v1.core.calls import unsupported
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.dtypes import as_dtype, float32
from tensorstream_jax._v1.core.graphs import GraphKeys, add_to_collection, name_scope
from tensorstream_jax._v1.core.naming import ledger_of
from tensorstream_jax._v1.layers.options import initializer_from, regularizer_from
from tensorstream_jax._v1.ops.casting import cast
from tensorstream_jax._v1.ops.reshaping import shape
from tensorstream_jax._v1.ops.sources import convert_to_tensor
from tensorstream_jax._v1.state.scopes import VariableScope, get_variable, variable_scope

__all__ = ["Layer"]


class Layer:
    """Subclasses make their variables in `build`, with `add_weight`, and compute in `call`.

    The first call settles the variable scope, and the dtype if none was given. Later calls share
    the variables, wherever they are made.
    """

    def __init__(
        self, trainable: bool = True, name: Any = None, dtype: Any = None, **kwargs: Any
    ) -> None:
        scope, self._reuse = kwargs.pop("_scope", None), kwargs.pop("_reuse", None)
        self.activity_regularizer = regularizer_from(kwargs.pop("activity_regularizer", None))
        if kwargs:
            raise errors.TypeError(f"{type(self).__name__} has no option {next(iter(kwargs))!r}")
        self.trainable, self.built = trainable, False
        self.dtype = None if dtype is None else as_dtype(dtype).name
        given = name.name if isinstance(name, VariableScope) else name
        self._base_name = given or _snake_case(type(self).__name__)
        self.name = given or _numbered(self._base_name)
        self._own_variables: dict[Any, None] = {}
        self.losses: list[Any] = []
        self.updates: list[Any] = []
        self._scope: VariableScope | None = None
        if scope:
            with variable_scope(scope) as self._scope:
                pass

    def build(self, input_shape: Any) -> None:
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return inputs

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        graph = graph_of(*unwrap(jax.tree.leaves(inputs)))
        with graph.as_default(), self._own_scope(kwargs.pop("scope", None)) as scope:
            inputs = jax.tree.map(convert_to_tensor, inputs)
            if not self.built:
                self.dtype = self.dtype or jax.tree.leaves(inputs)[0].dtype.name
                self.build(jax.tree.map(lambda x: x.shape, inputs))
                self.built = True
            if "scope" in inspect.signature(self.call).parameters:
                kwargs["scope"] = scope
            outputs = self.call(inputs, *args, **kwargs)
            self._regularize_activity(outputs)
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self(inputs, *args, **kwargs)

    @contextmanager
    def _own_scope(self, wanted: Any = None) -> Iterator[VariableScope]:
        if self._scope is None:
            # A layer that reuses takes its plain name, where another would be numbered.
            wanted = self._base_name if wanted is None and self._reuse else wanted
            with variable_scope(wanted, self._base_name) as self._scope:
                pass
        reuse = self.built or self._reuse
        with (
            variable_scope(self._scope, reuse=reuse, auxiliary_name_scope=False) as scope,
            name_scope(scope.original_name_scope),
        ):
            yield scope

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise errors.ValueError(f"layer {self.name!r} has no scope until it is called")
        return self._scope.name

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Callable[[Any], Any] | None = None,
        use_resource: bool | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        partitioner: Any = None,
    ) -> Any:
        unsupported("add_weight", partitioner=partitioner)
        existing = variables_of(Graph.get_default_graph())
        count, regularizer = len(existing), regularizer_from(regularizer)
        with self._own_scope():
            variable = get_variable(
                name,
                () if shape is None else shape,
                dtype or self.dtype or float32,
                initializer_from(initializer),
                trainable=self.trainable and (trainable is None or trainable),
                constraint=constraint,
            )
            if regularizer is not None and len(existing) > count:
                with name_scope(f"{name}/Regularizer"):
                    self.add_loss(regularizer(variable))
        self._own_variables[variable] = None
        return variable

    add_variable = add_weight

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        for loss in jax.tree.leaves(losses):
            self.losses.append(convert_to_tensor(loss() if callable(loss) else loss))
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, self.losses[-1])

    def add_update(self, updates: Any) -> None:
        for item in jax.tree.leaves(updates):
            update = item() if callable(item) else item
            if self.trainable and not runs_in_order():
                self.updates.append(update.op)
                add_to_collection(GraphKeys.UPDATE_OPS, update.op)

    def _regularize_activity(self, outputs: Any) -> None:
        if self.activity_regularizer is None:
            return
        with name_scope("ActivityRegularizer"):
            for output in jax.tree.leaves(outputs):
                total = convert_to_tensor(self.activity_regularizer(output))
                self.add_loss(total / cast(shape(output)[0], total.dtype))

    @property
    def trainable_variables(self) -> list[Any]:
        return [item for item in self._own_variables if self.trainable and item.trainable]

    @property
    def non_trainable_variables(self) -> list[Any]:
        trained = self.trainable_variables
        return [variable for variable in self._own_variables if variable not in trained]

    @property
    def variables(self) -> list[Any]:
        return self.trainable_variables + self.non_trainable_variables

    weights, trainable_weights = variables, trainable_variables
    non_trainable_weights = non_trainable_variables


def _snake_case(name: str) -> str:
    """`BasicLSTMCell` gives `basic_lstm_cell`, and `Conv2D` gives `conv2d`."""
    snake = re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return f"private{snake}" if snake.startswith("_") else snake


def _numbered(name: str) -> str:
    counts = ledger_of(Graph.get_default_graph()).layer_counts
    counts[name] += 1
    return f"{name}_{counts[name]}"


def function_of(kind: type[Layer], name: str, has_variables: bool = True) -> Callable[..., Any]:
    """The function that makes a layer of that class and calls it on its first argument."""
    options = list(inspect.signature(kind).parameters.values())[:-1]
    inputs = inspect.Parameter("inputs", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    reuse = [inputs.replace(name="reuse", default=None)] * has_variables
    signature = inspect.Signature([inputs, *options, *reuse])

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise errors.TypeError(f"{name}: {error}") from None
        x = given.pop("inputs")
        if has_variables:
            given.update(_scope=given.get("name"), _reuse=given.pop("reuse", None))
        return kind(**given)(x)

    function.__name__ = function.__qualname__ = name
    vars(function)["__signature__"] = signature
    return function
