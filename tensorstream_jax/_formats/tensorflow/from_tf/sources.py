"""TensorFlow's constants, placeholders, variables and random draws, and its checks."""

import math
from collections.abc import Callable
from typing import Any

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.from_tf.table import apply_all, op_type
from tensorstream_jax._graph.build import apply, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._ops.array.gathering import gather, where
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.control.debugging import assert_equal
from tensorstream_jax._ops.control.plumbing import group, identity
from tensorstream_jax._ops.math.unary import is_finite
from tensorstream_jax._ops.nn import candidates
from tensorstream_jax._ops.random import (
    multinomial,
    random_normal,
    random_shuffle,
    random_uniform,
    truncated_normal,
)
from tensorstream_jax._ops.state.sources import constant, placeholder, placeholder_with_default

op_type("Const")(lambda *, value, dtype=None: constant(value, dtype))
op_type("Placeholder", "PlaceholderV2")(lambda *, dtype, shape=None: placeholder(dtype, shape))
op_type("PlaceholderWithDefault")(lambda x, *, shape=None: placeholder_with_default(x, shape))
op_type("VariableV2")(lambda *, dtype, shape: Variable(dtype, None, shape))
op_type("Assert")(lambda holds, *data: assert_equal(holds, True, list(data) or None))
op_type("Print")(lambda *inputs, message="": apply("print", *inputs, message=message))

# A resource handle is the variable itself.
op_type("ReadVariableOp")(identity)
op_type("VariableShape")(lambda ref, *, out_type=Types.int32: shape(ref, None, out_type))
op_type("ResourceGather")(gather)
op_type("VarIsInitializedOp")(lambda ref: apply_all("is_variable_initialized", ref))


def _resource_write(name: str, op: str) -> None:
    op_type(name)(lambda *inputs: group(apply_all(op, *inputs)))


_resource_write("AssignVariableOp", "assign")
_resource_write("AssignAddVariableOp", "assign_add")
_resource_write("AssignSubVariableOp", "assign_sub")


@op_type("ScatterSub")
def _scatter_sub(ref: Tensor, indices: Tensor, rows: Tensor) -> list[Tensor]:
    return apply_all("scatter_add", ref, indices, -rows)


op_type("ResourceScatterSub")(lambda *xs: group(_scatter_sub(*xs)))


def _op_seed(seed: int, seed2: int) -> int | None:
    """TensorFlow's graph seed and op seed as one number. Two zeros mean none."""
    return (seed * 0x9E3779B1 + seed2) % 2**31 if seed or seed2 else None


def _draw(name: str, function: Callable[..., Tensor]) -> None:
    @op_type(name)
    def make(sizes: Tensor, *, dtype: Types, seed: int = 0, seed2: int = 0) -> Tensor:
        return function(sizes, dtype=dtype, seed=_op_seed(seed, seed2))


_draw("RandomUniform", random_uniform)
_draw("RandomStandardNormal", random_normal)
_draw("TruncatedNormal", truncated_normal)


@op_type("RandomUniformInt")
def _integers(sizes: Tensor, low: Tensor, high: Tensor, *, seed: int = 0, seed2: int = 0) -> Tensor:
    ordered = assert_equal(low < high, True, [low, high], message="minval must be below maxval")
    drawn = random_uniform(sizes, None, value_dtype(low), low, high, _op_seed(seed, seed2))
    return apply("identity", drawn, ordered)


@op_type("Multinomial")
def _multinomial(
    logits: Tensor,
    count: Tensor,
    *,
    output_dtype: Types = Types.int64,
    seed: int = 0,
    seed2: int = 0,
) -> Tensor:
    possible = where(is_finite(logits), logits, -math.inf)  # TensorFlow draws no other class.
    return multinomial(possible, count, _op_seed(seed, seed2), output_dtype=output_dtype)


def _candidates(name: str, sample: candidates.Sampler) -> None:
    @op_type(name)
    def make(classes: Tensor, *, seed: int = 0, seed2: int = 0, **sizes: Any) -> list[Tensor]:
        return sample(classes, seed=_op_seed(seed, seed2), **sizes)


_candidates("UniformCandidateSampler", candidates.uniform_candidate_sampler)
_candidates("LogUniformCandidateSampler", candidates.log_uniform_candidate_sampler)
op_type("RandomShuffle")(lambda x, *, seed=0, seed2=0: random_shuffle(x, _op_seed(seed, seed2)))
