"""`==` and `!=`, which Python's containers call as readily as users do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import Graph, default_builder
from tensorstream_jax._graph.readable import Readable
from tensorstream_jax._graph.tensor import Tensor

if TYPE_CHECKING:
    from tensorstream_jax._graph.nodes import Operation


class Comparison(Tensor):
    """`a == b` or `a != b`, which becomes a node only when it is used as a tensor.

    Until then it can answer Python's own comparisons, such as `tensor in some_list`. The node
    is made as if where the comparison was written.
    """

    __slots__ = ("_a", "_b", "_builder", "_built", "_op", "_scopes")

    def __init__(self, op: str, a: Tensor, b: object) -> None:
        self._op, self._a, self._b = op, a, b
        self._built: Tensor | None = None
        self._builder, self._scopes = default_builder(), dict(vars(a.graph._scopes))
        in_function = isinstance(self._builder, Graph) and self._builder._is_trace
        if in_function and isinstance(b, Readable) and not isinstance(a, Readable):
            # The function may write the variable before it uses the comparison.
            self._b = hooks.functions["identity"](b)

    @property
    def op(self) -> Operation:
        """The graph node that gives this tensor."""
        return self._tensor().op

    def _tensor(self) -> Tensor:
        if self._built is None:
            with entered(self._builder), self._a.graph._scopes.changed(**self._scopes):
                self._built = hooks.functions["binary_operator"](self._op, self._a, self._b)
        return self._built

    def _node_in(self, graph: Graph) -> Operation:
        return self._tensor()._node_in(graph)

    @property
    def _is_symbolic(self) -> bool:
        return self._tensor()._is_symbolic

    def eval(self, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Compute the value in the default session."""
        return self._tensor().eval(feed_dict)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self._tensor().__array__(dtype, copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._tensor(), name)

    def __bool__(self) -> bool:
        if self._a._could_equal(self._b):
            return super().__bool__()
        return (self._a is self._b) == (self._op == "equal")


hooks.comparison = Comparison
