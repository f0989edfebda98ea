"""Working out a file's nodes, with their dtypes and shapes, before the graph is touched."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, as_dims, element_count, merge
from tensorstream_jax._core.dtypes import Types, is_number, promote
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._core.registry import OPS, Kind, OpDef, Outputs, Spec, constant_spec
from tensorstream_jax._formats.yaml_graph import unsaved  # noqa: F401  Defines the stand-ins.
from tensorstream_jax._formats.yaml_graph.constants import constant_value
from tensorstream_jax._formats.yaml_graph.gem_ops import ASSIGNMENTS, GEM_OPS, TAKE_A_SHAPE
from tensorstream_jax._formats.yaml_graph.records import GraphFile, Record
from tensorstream_jax._formats.yaml_graph.slots import slots_in
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import node_def, spec_of
from tensorstream_jax._ops import gem_gradients  # noqa: F401  Defines ops that only files hold.
from tensorstream_jax._ops.common.rules import floating

MAX_OUTPUTS = 1_000_000

_SAVE, _RESTORE = "save_ts", "restore_ts"


@dataclass(eq=False, slots=True)
class Draft:
    """A node to be. A `helper` is one that the file lacks, such as a cast of an operand."""

    record: Record
    op: OpDef
    inputs: Sequence[Draft]
    attrs: Mapping[str, Any]
    spec: Spec
    controls: Sequence[Draft] = ()
    helper: bool = False
    node: Operation | None = None  # Once it is in the graph.


class Drafter:
    """Translates records, in building order.

    Attributes:
        drafts: All that is to be added to the graph, in order.
        named: The drafts by their names in the file.
        slots: The optimizers' variables, by their names in the file.
    """

    def __init__(self, file: GraphFile, graph: Graph) -> None:
        self._file, self._graph = file, graph
        self.drafts: list[Draft] = []
        self.named: dict[str, Draft] = {}
        self.slots = slots_in(file)
        self._widened: dict[Draft, Draft] = {}

    def add(self, record: Record) -> None:
        first_helper = len(self.drafts)
        with self._file.blaming(record):
            try:
                draft = self._translate(record)
                if (header := self._file.header) and record.name in header.shapes:
                    dims = merge(draft.spec.dims, header.shapes[record.name])
                    draft.spec = draft.spec._replace(dims=dims)
            except errors.TensorStreamError:
                raise
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                # Rules trust their callers to pass the right number and kinds of things.
                raise errors.ValueError(f"its inputs or attrs do not fit the op: {error}") from None
        draft.controls = [self._find(name, record) for name in record.controls]
        for helper in self.drafts[first_helper:]:
            helper.controls = draft.controls if helper.inputs else ()  # It may read a variable.
        self.named[record.name] = draft
        self.drafts.append(draft)

    def _find(self, name: str, user: Record) -> Draft:
        if name not in self.named:
            node = self._graph.nodes[name]
            self.named[name] = Draft(
                user, node_def(node).op, (), node_def(node).attrs, spec_of(node), node=node
            )
        return self.named[name]

    def _translate(self, record: Record) -> Draft:
        op, attrs = OPS[record.op], dict(record.attrs)
        if op.name in ("const", "placeholder", "variable_v2"):
            return _source(record, op)
        inputs = [self._find(name, record) for name in record.inputs]
        if record.op in GEM_OPS:
            op = self._adapt(record, op, inputs, attrs)
        _check_counts(op, [item.spec for item in inputs], attrs)
        draft = Draft(record, op, inputs, attrs, Spec(None))
        try:
            _require_inputs(draft)
            if record.op in GEM_OPS:
                self._unify_dtypes(record, op, inputs, attrs)
            specs = [item.spec for item in inputs]
            dtype = op.dtype(*specs, **attrs)
        except errors.TensorStreamError as error:
            return _doomed(draft, error)
        try:
            draft.spec = op.infer(specs, attrs)
        except errors.TensorStreamError:
            draft.spec = op.result_spec(dtype, None)  # The rule objects again if the node runs.
        if op.name == "identity" and specs[0].outputs:
            draft.spec = specs[0]
        return draft

    def _adapt(self, record: Record, op: OpDef, inputs: list[Draft], attrs: Any) -> OpDef:
        """Change inputs and attrs from the gem's conventions to ours, and return our op."""
        if "dtype" in attrs and op.name != "range":
            attrs["data_type"] = attrs.pop("dtype")
        if op.name in TAKE_A_SHAPE:
            dims = attrs.pop("shape", None)
            if not inputs:
                inputs += self._borrowed_shape(record, dims)
        elif op.name == "range":
            whole = attrs.pop("output_type", None)
            if whole and all(item.spec.dtype and item.spec.dtype.is_integer for item in inputs):
                attrs.setdefault("dtype", whole)
        elif op.name in ("argmax", "argmin"):
            axis = attrs.pop("dimension", None)
            if axis is not None and len(inputs) == 1:
                inputs.append(self._constant(record, np.array(axis, np.int32)))
        elif op.name == "assert_equal" and "data" in attrs:
            inputs.append(self._constant(record, to_array(attrs.pop("data"))))
        elif op.name == "flow_dynamic_stitch":
            if attrs.setdefault("n", len(inputs) // 2) * 2 != len(inputs):
                raise errors.ValueError(f":n is {attrs['n']}, but there are {len(inputs)} inputs")
        elif op.name in (_SAVE, _RESTORE):
            variables = [item for item in inputs if item.op.kind is Kind.VARIABLE]
            attrs.clear()
            attrs["keys"] = tuple(item.attrs["var_name"] for item in variables)
            attrs["slots"] = tuple(self.slots.items())
            if op.name == _RESTORE:
                attrs["dtypes"] = tuple(item.spec.dtype for item in variables)
                attrs["shapes"] = tuple(item.spec.dims for item in variables)
        elif op.name == "index" and inputs[0].spec.outputs:
            if "index" not in attrs:
                attrs["index"] = _output_number(inputs[0].spec.outputs, inputs.pop().spec)
            return OPS["output"]
        return op

    def _borrowed_shape(self, record: Record, dims: Dims) -> list[Draft]:
        """The shape input of an op that was written without one, if there is a way to know it."""
        variable = self.named[record.needs[0]] if record.needs else None
        if dims is None and variable:
            dims = variable.spec.dims
        if element_count(dims) is not None:
            return [self._constant(record, np.array(dims, np.int32))]
        return [self._helper(record, "shape", [variable], {})] if variable else []

    def _unify_dtypes(self, record: Record, op: OpDef, inputs: list[Draft], attrs: Any) -> None:
        """Cast where the gem, whose numbers are Ruby's, needs no cast."""
        operands = GEM_OPS[record.op].operands
        if op.name == "flow_dynamic_stitch":
            operands = slice(attrs["n"], None)
        dtypes = {dtype for item in inputs[operands] if (dtype := item.spec.dtype)}
        if op.name in ASSIGNMENTS:
            operands, dtypes = slice(1, None), {inputs[0].spec.dtype or Types.float32}
        elif op.dtype is floating and inputs[0].spec.dtype and inputs[0].spec.dtype.is_integer:
            operands = operands if dtypes else slice(1)
            dtypes.add(Types.float32)
        if any(map(is_number, dtypes)):
            dtypes.discard(Types.boolean)
        if dtypes:
            dtype = functools.reduce(promote, sorted(dtypes))
            inputs[operands] = [self._cast(record, item, dtype) for item in inputs[operands]]

    def _cast(self, user: Record, item: Draft, dtype: Types) -> Draft:
        if item.spec.dtype in (dtype, None):
            return item
        written = item.record.attrs.get("value") if item.op.kind is Kind.CONSTANT else None
        widens = (item.spec.dtype, dtype) == (Types.float32, Types.float64)
        if widens and isinstance(written, float | list):  # The gem computes with all its digits.
            if item not in self._widened:
                value = constant_value(written, dtype, item.spec.dims)
                self._widened[item] = self._constant(user, value)
            return self._widened[item]
        return self._helper(user, "cast", [item], {"data_type": dtype})

    def _constant(self, user: Record, value: HostArray) -> Draft:
        self.drafts.append(Draft(user, OPS["const"], (), {}, constant_spec(value), helper=True))
        return self.drafts[-1]

    def _helper(self, user: Record, name: str, inputs: list[Draft], attrs: Any) -> Draft:
        spec = OPS[name].infer([item.spec for item in inputs], attrs)
        self.drafts.append(Draft(user, OPS[name], inputs, attrs, spec, helper=True))
        return self.drafts[-1]


def _source(record: Record, op: OpDef) -> Draft:
    attrs = record.attrs
    dtype, dims = attrs.get("data_type") or record.data_type, as_dims(attrs.get("shape"))
    if dtype is None:
        raise errors.ValueError("it needs the attr :data_type")
    if op.kind is Kind.CONSTANT:
        value = constant_value(attrs.get("value"), dtype, dims)
        return Draft(record, op, (), {}, constant_spec(value))
    if op.kind is Kind.VARIABLE:
        return Draft(record, op, (), {"var_name": attrs["var_name"]}, Spec(dtype, dims))
    return Draft(record, op, (), {**attrs, "data_type": dtype, "shape": dims}, Spec(dtype, dims))


def _output_number(outputs: Outputs, position: Spec) -> int:
    number = position.int("the number of an output")
    if number is None:
        raise errors.ValueError("the number of an output must be a constant")
    return number + len(outputs.dims) if number < 0 and outputs.dims else number


def _check_counts(op: OpDef, inputs: Sequence[Spec], attrs: Mapping[str, Any]) -> None:
    """Refuse numbers that the compiler takes on trust, or that make a rule list billions."""
    if op.kind is Kind.GRADIENT:
        targets, sources = attrs["targets"], attrs["sources"]
        if targets < 0 or sources < 1 or targets + sources > len(inputs):
            raise errors.ValueError(":targets and :sources do not match its inputs")
    if op.kind is Kind.LOOP and (min(attrs["layout"]) < 0 or sum(attrs["layout"]) != len(inputs)):
        raise errors.ValueError(":layout does not match its inputs")
    places = [place for pair in attrs.get("growing", ()) for place in pair]
    if op.kind is Kind.LOOP and not all(0 <= place < attrs["layout"][0] for place in places):
        raise errors.ValueError(":growing does not match what it carries")
    counts = [attrs.get("num"), attrs.get("num_partitions")] if op.multiple else []
    if op.name == "split" and inputs[1].rank == 0:
        counts += inputs[1].ints() or ()
    if op.name == "unstack" and inputs[0].dims:
        counts.append(inputs[0].dims[attrs.get("axis", 0) % len(inputs[0].dims)])
    if any(count and count > MAX_OUTPUTS for count in counts):
        raise errors.ValueError(f"an op may have at most {MAX_OUTPUTS:,} outputs")


def _require_inputs(draft: Draft) -> None:
    if draft.op.name in TAKE_A_SHAPE and not draft.inputs:
        raise errors.ValueError("the file does not give the shape of this initial value")
    if draft.op.name in ASSIGNMENTS and "var_name" in draft.attrs:
        raise errors.ValueError(f"there is no variable {draft.attrs['var_name']!r}")
    if draft.op.name in (_SAVE, _RESTORE):
        if not draft.attrs["keys"] or len(draft.attrs["keys"]) != len(draft.inputs) - 1:
            raise errors.ValueError("its variables are not in the file")
        # Or a file could choose what to read and overwrite.
        if draft.inputs[0 if draft.op.name == _SAVE else -1].op.name != "placeholder":
            raise errors.ValueError("its filename must be fed, through a placeholder")
    if draft.op.kind is Kind.STATEFUL:
        for item in draft.inputs[: draft.op.written(len(draft.inputs))]:
            if item.op.kind is not Kind.VARIABLE:
                raise errors.ValueError(f"it updates a {item.op.name}, which is not a variable")


def _fail(kind: type[Exception], cause: str, /, *_: Any, **__: Any) -> Any:
    raise kind(cause)


def _doomed(draft: Draft, error: Exception) -> Draft:
    """The draft as a node that raises `error` if it runs. Files hold dead nodes of many kinds."""
    fail = functools.partial(_fail, type(error), str(error))
    guesses = [draft.record.data_type, *(item.spec.dtype for item in draft.inputs)]
    op = OpDef(draft.op.name, fail, shape=fail, differentiable=(), multiple=draft.op.multiple)
    spec = op.result_spec(next(filter(None, guesses), Types.float32), None)
    return dataclasses.replace(draft, op=op, spec=spec)
