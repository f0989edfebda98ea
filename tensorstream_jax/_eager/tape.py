"""`GradientTape`: derivatives of ops that have already been written down, or run."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self
from weakref import WeakValueDictionary

import jax

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import is_number
from tensorstream_jax._core.support import logger
from tensorstream_jax._eager import recording
from tensorstream_jax._eager.recording import Record
from tensorstream_jax._graph.build import builder_for, convert_to_tensor
from tensorstream_jax._graph.graph import GraphBuilder, default_builder
from tensorstream_jax._graph.handle import TensorHandle
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor, dependants
from tensorstream_jax._graph.variable import Variable, variable_of
from tensorstream_jax._ops.array.filling import zeros_like
from tensorstream_jax._ops.control.differentiation import gradients
from tensorstream_jax._ops.control.plumbing import identity

# The zeros that tapes have given for sources which do not influence the target, by their `id`.
UNREACHED: WeakValueDictionary[int, Tensor] = WeakValueDictionary()


class GradientTape:
    """Records the ops in its `with` block, so that their results can be differentiated.

    Trainable variables are watched unasked. Tapes nest, for higher derivatives, and work inside
    a `function` or a graph as they do eagerly.

    Args:
        persistent: Whether `gradient` may be called more than once.
    """

    def __init__(self, persistent: bool = False) -> None:
        self._persistent, self._is_open, self._is_spent = persistent, False, False
        self._record = Record()
        self._section: _Section | None = None

    def __enter__(self) -> Self:
        if self._is_open:
            raise errors.FailedPreconditionError("the tape is already recording")
        self._is_open = True
        recording.active.records.append(self._record)
        if isinstance(builder := default_builder(), GraphBuilder):
            self._section = self._section or _Section(builder)
            self._section.open()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_open:
            self._is_open = False
            recording.active.records.remove(self._record)
            if self._section is not None:
                self._section.close()

    def watch(self, tensor: Any) -> None:
        """Track a tensor, or a list, tuple or dict of them, from now on."""
        for item in _tensors(tensor, "watch")[0]:
            if isinstance(item, TensorHandle | Variable):
                self._record.watch(item)
            else:
                self._record.places.setdefault(item, [])

    def watched_variables(self) -> list[Variable]:
        """The variables given to `watch`, and the trainable ones that the recorded ops read."""
        read = self._section.trainable_variables() if self._section else []
        return list(
            dict.fromkeys(v for v in (*self._record.places, *read) if isinstance(v, Variable))
        )

    def gradient(self, target: Any, sources: Any) -> Any:
        """The derivative of the sum of all elements of `target` in each of `sources`.

        Either may be a tensor, or a list, tuple or dict of them; the result is nested as
        `sources` is. As in a graph, a source that does not influence the sum gets zeros.
        """
        if self._is_spent:
            raise errors.FailedPreconditionError(
                "this tape has given its gradient; for several, use GradientTape(persistent=True)"
            )
        (targets, _), (xs, structure) = _tensors(target, "gradient"), _tensors(sources, "gradient")
        for x in xs:
            if not is_number(x.dtype):
                raise errors.ValueError(f"cannot differentiate with respect to a {x.dtype} tensor")
        targets = [self._read(y) if isinstance(y, Variable) else y for y in targets]
        if not self._persistent:
            self.__exit__()
        builder = builder_for(*targets)
        if isinstance(builder, GraphBuilder):
            section = self._section or _Section(builder)
            grads = section.gradients(targets, xs, list(self._record.places))
        else:
            grads = self._eager_gradients(builder, targets, xs)
        if not self._persistent:
            self._is_spent, self._record, self._section = True, Record(), None
        return jax.tree.unflatten(
            structure, [grads[x] if x in grads else _unreached(x) for x in xs]
        )

    def _read(self, variable: Variable) -> Tensor:
        if self._is_open:
            return identity(variable)
        with self:
            return identity(variable)

    def _eager_gradients(
        self, executor: Any, targets: Sequence[Tensor], sources: Sequence[Tensor]
    ) -> dict[Tensor, Tensor]:
        for source in sources:
            if source not in self._record.places and not _is_trainable(source):
                _warn_unwatched(source)
        call, reached = self._record.derivative(targets, sources)
        return dict(zip(reached, executor.differentiate(call))) if reached else {}


class _Section:
    """The nodes that were added to a graph while a tape was open."""

    def __init__(self, builder: GraphBuilder) -> None:
        self._builder = builder
        self._nodes: list[Operation] = []
        self._recording = ExitStack()

    def open(self) -> None:
        self._recording.enter_context(self._builder.recording(self._nodes))

    def close(self) -> None:
        self._recording.close()

    def trainable_variables(self) -> list[Variable]:
        read = (variable_of(source) for node in self._nodes for source in node.inputs)
        return [variable for variable in read if variable is not None and variable.trainable]

    def gradients(
        self, targets: Sequence[Tensor], sources: Sequence[Tensor], watched: Sequence[Tensor]
    ) -> dict[Tensor, Tensor]:
        """As eagerly, what was computed off the tape counts as constant."""
        own, recorded = self._builder.own, list(self._nodes)
        tracked = set(
            map(own, [*watched, *filter(_is_trainable, sources), *self.trainable_variables()])
        )
        tracked.update(dependants(tracked, recorded))
        for source in sources:
            if own(source) not in tracked:
                _warn_unwatched(source)
        xs = [source for source in sources if own(source) in tracked]
        used = {*map(own, targets), *(source for node in recorded for source in node.inputs)}
        outside, nodes = used.difference(recorded), self._builder.graph.nodes.values()
        stops = [node for node in dependants(map(own, xs), nodes) if node in outside]
        return dict(zip(xs, gradients(targets, xs, stop_gradients=stops)))


def _unreached(source: Tensor) -> Tensor:
    zeros = zeros_like(source)
    return UNREACHED.setdefault(id(zeros), zeros)


def _is_trainable(tensor: Tensor) -> bool:
    return isinstance(tensor, Variable) and tensor.trainable


def _warn_unwatched(source: Tensor) -> None:
    shape = source.shape.shape
    logger.warning("The tape did not watch a source of shape %s; its gradient is zero.", shape)


def _tensors(nested: Any, method: str) -> tuple[list[Tensor], Any]:
    leaves, structure = jax.tree.flatten(nested, lambda leaf: leaf is None)
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            raise errors.TypeError(f"{method} takes tensors, not {leaf!r}; use convert_to_tensor")
    return [convert_to_tensor(leaf) for leaf in leaves], structure
