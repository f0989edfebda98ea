"""How each of TensorFlow's op types is built from this package's ops."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import as_dtype
from tensorstream_jax._core.registry import OPS, Kind
from tensorstream_jax._formats.tensorflow.op_types import TYPES
from tensorstream_jax._formats.tensorflow.signature import Signature
from tensorstream_jax._graph.build import apply, frozen, outputs_of
from tensorstream_jax._graph.nodes import Operation, rely_on_value
from tensorstream_jax._graph.tensor import Tensor, known_value, spec_of
from tensorstream_jax._graph.variable import as_variable
from tensorstream_jax._ops.control.plumbing import group

Make = Callable[..., Tensor | list[Tensor]]
M = TypeVar("M", bound=Make)

DTYPE_ATTRS = frozenset(
    {"dtype", "DstT", "Tout", "index_type", "out_idx", "out_type", "output_type"}
)

# These attrs repeat what the inputs say, or steer only TensorFlow's own kernels, checks and logs.
_IGNORED = frozenset(
    [
        "N",
        "acceptable_fraction",
        "container",
        "first_n",
        "grad_a",
        "grad_b",
        "grad_x",
        "grad_y",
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
    ]
)
# An op type that does not take one of these attrs supports only these values of it.
_NEUTRAL: dict[str, list[Any]] = {
    "bad_indices_policy": ["", "DEFAULT", "ERROR"],
    "batch_dims": [0],
    "compute_uv": [True],
    "compute_v": [True],
    "dct_method": ["", "INTEGER_FAST", "INTEGER_ACCURATE"],
    "fancy_upscaling": [True],
    "ratio": [1],
    "try_recover_truncated": [False],
    "update_slots": [True],
    "use_nesterov": [False],
}


_MAKERS: dict[str, Make] = {}


def op_type(*names: str) -> Callable[[M], M]:
    """Register a function of all inputs, as one flat run of tensors, and the attrs by keyword."""

    def register(make: M) -> M:
        _MAKERS.update(dict.fromkeys(names, make))
        return make

    return register


def find(name: str) -> tuple[Signature, Make] | None:
    """An op type that can be built. Each of our updates has a `Resource` form without a value."""
    if name in _MAKERS:
        return TYPES[name], _MAKERS[name]
    found = TYPES.get(name.removeprefix("Resource"))
    if found is None or found.op is None:
        return None
    make = functools.partial(apply_all, found.op)
    if name == found.name:
        return found, make
    updates = OPS[found.op].kind is Kind.STATEFUL
    return (found, lambda *inputs, **attrs: group(make(*inputs, **attrs))) if updates else None


def options(signature: Signature, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for a maker. An attr that could change the result is never dropped."""
    name, taken = signature.name, signature.attrs
    if missing := signature.required - attrs.keys():
        raise errors.ValueError(f"{name} needs the attr {min(missing)!r}")
    moot = _IGNORED | {item.dtype for item in signature.inputs}
    for key in attrs.keys() - taken.keys() - moot:
        if frozen(attrs[key]) not in _NEUTRAL.get(key, ()):
            raise errors.NotImplementedError(f"{name} does not support {key}={attrs[key]!r}")
    return {
        ours: as_dtype(attrs[key]) if key in DTYPE_ATTRS else attrs[key]
        for key, ours in taken.items()
        if key in attrs
    }


def known(tensor: Tensor, what: str) -> Any:
    """The value of an input of TensorFlow's that is an attr of ours."""
    if known_value(tensor) is None:
        raise errors.NotImplementedError(f"{what} must be a constant")
    if isinstance(tensor, Operation):
        rely_on_value(tensor)
    return np.asarray(known_value(tensor)).tolist()


def apply_all(op: str, *inputs: Any, **attrs: Any) -> list[Tensor]:
    """`apply`, giving the list of the op's outputs."""
    for target in inputs[: OPS[op].written(len(inputs))]:
        as_variable(target)
    result = apply(op, *inputs, **attrs)
    outputs = spec_of(result).outputs
    if outputs is None:
        return [result]
    if outputs.dims is None:
        raise errors.ValueError("the number of outputs is unknown; give it as an attr")
    return outputs_of(result, len(outputs.dims))
