"""Appending nodes to a GraphDef, with the dtype attrs that follow from their inputs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._core.names import FreeNames
from tensorstream_jax._core.registry import Spec
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.schemas import graph_class
from tensorstream_jax._formats.tensorflow.graphdef.values import write_attr
from tensorstream_jax._formats.tensorflow.op_types import TYPES
from tensorstream_jax._formats.tensorflow.to_tf.kernels import working_dtype

_PRODUCER = 26


class Ref(NamedTuple):
    """An output of a written node, with what is known of it."""

    node: str
    spec: Spec
    output: int = 0

    @property
    def dtype(self) -> Any:
        return self.spec.dtype

    @property
    def dims(self) -> Dims:
        return self.spec.dims

    @property
    def rank(self) -> int | None:
        return self.spec.rank

    def at(self, output: int, dtype: Types | None = None) -> Ref:
        """Another output of the same node."""
        return Ref(self.node, Spec(dtype or self.dtype), output)


def legal_name(name: str) -> str:
    """`name` without what TensorFlow refuses in one."""
    legal = re.sub(r"[^A-Za-z0-9_./>-]", "_", name.removesuffix(":0"))
    return legal.lstrip("_/>-") or "node"


class Writer:
    """`writer(op_type, *inputs, **attrs)` appends a node, and returns its first output.

    A plain value among the inputs becomes a constant with the dtype of its peers. The output has
    the dtype `gives`, by default the first dtype that the inputs decide. An op that needs a wider
    dtype in TensorFlow is written between casts.
    """

    def __init__(self) -> None:
        self.message = graph_class("GraphDef")(versions={"producer": _PRODUCER})
        self.names = FreeNames()
        self._unused = ""  # The latest node, while it is free to be renamed.
        self.scope = ""
        self._controls: Sequence[Ref] = ()

    def reserve(self, name: str) -> str:
        """A name like `name` that nothing else has."""
        return self.names.new(legal_name(name))

    @contextmanager
    def within(self, scope: str, controls: Iterable[Ref]) -> Iterator[None]:
        """A block whose nodes are named `scope/...`, and wait for `controls`."""
        outer = self.scope, self._controls
        self.scope, self._controls = scope, list(controls)
        try:
            yield
        finally:
            self.scope, self._controls = outer

    def __call__(
        self,
        op_type: str,
        *inputs: Any,
        gives: Types | None = None,
        after: Iterable[Ref] = (),
        **attrs: Any,
    ) -> Ref:
        signature = TYPES[op_type]
        given = list(signature.flatten(inputs))
        dtypes = {item.dtype: value.dtype for item, value in given if isinstance(value, Ref)}
        refs = []
        derived: dict[str, Any] = {}
        for item, value in given:
            peers = None if item.mixed else item.fixed_dtype or dtypes.get(item.dtype)
            refs.append(ref := value if isinstance(value, Ref) else self.constant(value, peers))
            if item.mixed:
                derived.setdefault(item.dtype, []).append(ref.dtype)
            elif item.fixed_dtype is None:
                derived[item.dtype] = ref.dtype
        gives = gives or derived.get("T") or next((ref.dtype for ref in refs), None)
        for item, value in zip(signature.inputs, inputs):
            if item.is_list and not item.mixed:
                derived["N"] = len(value)
        own = derived.get("T")
        if isinstance(own, Types) and (wide := working_dtype(op_type, own)) != own:
            refs = [self.cast(x, wide) if i.dtype == "T" else x for (i, _), x in zip(given, refs)]
            result = self(op_type, *signature.nest(refs), after=after, **attrs)
            return self.cast(result, own)
        node = self._append(op_type, refs, [*self._controls, *after], derived | attrs)
        return Ref(node.name, Spec(gives if isinstance(gives, Types) else None))

    def constant(self, value: Any, dtype: Types | None = None) -> Ref:
        array: HostArray = to_array(value, dtype)
        dtype = as_dtype(array.dtype)
        node = self._append("Const", (), (), {"dtype": dtype, "value": array})
        return Ref(node.name, Spec(dtype, array.shape, array))

    def cast(self, x: Ref, dtype: Types) -> Ref:
        if x.dtype == dtype:
            return x
        return self("Cast", x, DstT=dtype)._replace(spec=Spec(dtype, x.dims))

    def integers(self, x: Ref, rank: int | None = None) -> Ref:
        """`x` as int32, and as the scalar or vector that TensorFlow insists on."""
        if rank is None or x.rank == rank:
            return self.cast(x, Types.int32)
        return self("Reshape", self.cast(x, Types.int32), self.constant([-1] * rank, Types.int32))

    def shape(self, x: Ref) -> Ref:
        return self("Shape", x, gives=Types.int32)

    def rank(self, x: Ref) -> Ref:
        return self("Rank", x, gives=Types.int32) if x.rank is None else self.constant(x.rank)

    def axes(self, x: Ref) -> Ref:
        return self("Range", 0, self.rank(x), 1)

    def name(self, result: Ref | Sequence[Ref], spec: Spec) -> Ref:
        """Give the name of the open scope to the node of `result`, or to one that passes it on."""
        if not isinstance(result, Ref):
            self("IdentityN", list(result))
        elif result.output or result.node != self._unused:
            self("Identity", result)
        self.message.node[-1].name, self._unused = self.scope, ""
        return Ref(self.scope, spec)

    def _append(
        self, op_type: str, inputs: Iterable[Ref], controls: Iterable[Ref], attrs: Mapping[str, Any]
    ) -> Message:
        edges = [f"{ref.node}:{ref.output}" if ref.output else ref.node for ref in inputs]
        edges += dict.fromkeys(f"^{ref.node}" for ref in controls)
        name = self._unused = self.reserve(f"{self.scope}/{op_type}")
        node = self.message.node.add(name=name, op=op_type, input=edges)
        for key, value in attrs.items():
            if value is not None:
                write_attr(node.attr[key], value)
        return node
