"""The table of TensorFlow's op types.

An op that differs from its type only in names declares that type as `OpDef.tensorflow`. Every
other type is a function here, registered with `op_type`.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import as_dtype
from tensorstream_jax._core.registry import OPS, Kind, OpDef
from tensorstream_jax._formats.tensorflow.signature import Signature
from tensorstream_jax._graph.build import apply, frozen, outputs_of
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import as_variable
from tensorstream_jax._ops.control.plumbing import group

Make = Callable[..., Tensor | list[Tensor]]
M = TypeVar("M", bound=Make)

DTYPE_ATTRS = frozenset({"dtype", "DstT", "out_idx", "out_type", "output_type"})

# These attrs repeat what the inputs say, or steer only TensorFlow's own kernels.
_IGNORED = frozenset(
    [
        "N",
        "Truncate",
        "container",
        "first_n",
        "grad_a",
        "grad_b",
        "grad_x",
        "grad_y",
        "incompatible_shape_error",
        "index_type",
        "name",
        "shared_name",
        "summarize",
        "use_cudnn_on_gpu",
        "use_locking",
        "validate_indices",
        "validate_shape",
        "allowed_devices",
        "debug_name",
        "dtype",
        "out_type",
        "Tout",
        "num_split",
    ]
)
# An op type that does not take one of these attrs supports only this value of it.
_NEUTRAL = {
    "bad_indices_policy": "",
    "batch_dims": 0,
    "data_format": "NHWC",
    "dilations": (1, 1, 1, 1),
    "explicit_paddings": (),
    "exponential_avg_factor": 1,
    "update_slots": True,
    "use_nesterov": False,
}


class OpType(NamedTuple):
    """`make` takes the inputs as one flat run of tensors, and the attrs by keyword."""

    signature: Signature
    make: Make
    required: frozenset[str] = frozenset()

    def options(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords for `make`. An attr that could change the result is never dropped."""
        name, taken = self.signature.name, self.signature.attrs
        if missing := self.required - attrs.keys():
            raise errors.ValueError(f"{name} needs the attr {min(missing)!r}")
        moot = _IGNORED | {item.dtype for item in self.signature.inputs}
        for key in attrs.keys() - taken.keys() - moot:
            if key not in _NEUTRAL or frozen(attrs[key]) != _NEUTRAL[key]:
                raise errors.NotImplementedError(f"{name} does not support {key}={attrs[key]!r}")
        return {
            ours: as_dtype(attrs[key]) if key in DTYPE_ATTRS else attrs[key]
            for key, ours in taken.items()
            if key in attrs
        }


_WRITTEN_OUT: dict[str, OpType] = {}


def op_type(*signatures: str) -> Callable[[M], M]:
    """Register a function as these op types. Its keyword-only parameters are their attrs."""

    def register(make: M) -> M:
        keywords = _parameters(make, inspect.Parameter.KEYWORD_ONLY)
        attrs = {keyword.name: keyword.name for keyword in keywords}
        for text in signatures:
            parsed = Signature.parse(text)
            signature = Signature(parsed.name, parsed.inputs, attrs)
            _WRITTEN_OUT[parsed.name] = OpType(signature, make, _required(keywords))
        return make

    return register


def find(name: str) -> OpType | None:
    return _WRITTEN_OUT.get(name) or _declared(len(OPS)).get(name)


@functools.cache
def signature_of(op: OpDef) -> Signature | None:
    """What `op` declares. A bare name has the lowering's inputs, all of one dtype, and no attrs."""
    if op.tensorflow is None:
        return None
    if "(" in op.tensorflow:
        return Signature.parse(op.tensorflow)
    inputs = _parameters(op.lower, inspect.Parameter.POSITIONAL_OR_KEYWORD)[1:]
    return Signature.parse(f"{op.tensorflow}({'T ' * len(_required(inputs))})")


def known(tensor: Tensor, what: str) -> Any:
    """The value of an input of TensorFlow's that is an attr of ours."""
    if tensor._known_value is None:
        raise errors.NotImplementedError(f"{what} must be a constant")
    return np.asarray(tensor._known_value).tolist()


@functools.lru_cache(maxsize=1)
def _declared(op_count: int) -> dict[str, OpType]:
    """The count keys the cache, since modules that are imported later define more ops."""
    found = {}
    for op in OPS.values():
        if signature := signature_of(op):
            needed = _required(_parameters(op.lower, inspect.Parameter.POSITIONAL_OR_KEYWORD))
            required = frozenset(key for key, ours in signature.attrs.items() if ours in needed)
            make = functools.partial(apply_all, op.name)
            found[signature.name] = OpType(signature, make, required)
            if op.kind is Kind.STATEFUL:
                resource = functools.partial(_without_value, op.name)
                found[f"Resource{signature.name}"] = OpType(signature, resource, required)
    return found


def apply_all(op: str, *inputs: Any, **attrs: Any) -> list[Tensor]:
    """`apply`, giving the list of the op's outputs."""
    for target in inputs[: OPS[op].written(len(inputs))]:
        as_variable(target)
    result = apply(op, *inputs, **attrs)
    outputs = result._spec.outputs
    if outputs is None:
        return [result]
    if outputs.dims is None:
        raise errors.ValueError("the number of outputs is unknown; give it as an attr")
    return outputs_of(result, len(outputs.dims))


def _without_value(op: str, *inputs: Any, **attrs: Any) -> Tensor:
    return group(apply_all(op, *inputs, **attrs))


def _parameters(function: Callable[..., Any], kind: Any) -> list[inspect.Parameter]:
    return [item for item in inspect.signature(function).parameters.values() if item.kind == kind]


def _required(parameters: Iterable[inspect.Parameter]) -> frozenset[str]:
    return frozenset(item.name for item in parameters if item.default is item.empty)
