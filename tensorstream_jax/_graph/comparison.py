"""`==` and `!=`, which Python's containers call as readily as users do."""

from collections.abc import Mapping
from typing import Any

from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import GraphBuilder, default_builder, scopes_of
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.readable import Readable
from tensorstream_jax._graph.tensor import (
    Tensor,
    could_equal,
    needs_run,
    node_def,
    node_in,
    op_functions,
    spec_of,
)


@hooks.provide
class Comparison(Tensor):
    """`a == b` or `a != b`, which becomes a node only when it is used as a tensor.

    Until then it can answer Python's own comparisons, such as `tensor in some_list`. The node
    is made as if where the comparison was written.
    """

    __slots__ = ("_a", "_b", "_builder", "_built", "_op", "_scopes")

    def __init__(self, op: str, a: Tensor, b: object) -> None:
        self._op, self._a, self._b = op, a, b
        self._built: Tensor | None = None
        self._builder, self._scopes = default_builder(), dict(vars(scopes_of(a.graph)))
        if isinstance(b, Readable) and not isinstance(a, Readable):
            self._b = self._builder.pinned(b)

    @property
    def op(self) -> Operation:
        """The graph node that gives this tensor."""
        return self._settled().op

    def _settled(self) -> Tensor:
        if self._built is None:
            with entered(self._builder), scopes_of(self._a.graph).changed(**self._scopes):
                self._built = op_functions["binary_operator"](self._op, self._a, self._b)
        return self._built

    def _node_in(self, builder: GraphBuilder) -> Operation:
        return node_in(self._settled(), builder)

    _def = property(lambda self: node_def(self.op))
    _spec = property(lambda self: spec_of(self._settled()))
    _needs_run = property(lambda self: needs_run(self._settled()))

    def eval(self, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Compute the value in the default session."""
        return self._settled().eval(feed_dict)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self._settled().__array__(dtype, copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._settled(), name)

    def __bool__(self) -> bool:
        if could_equal(self._a, self._b):
            return super().__bool__()
        return (self._a is self._b) == (self._op == "equal")
