"""Losses that compare the true classes with a sample of the others, and so read few weights."""

from typing import Any, NamedTuple

import jax.numpy as jnp

from tensorstream_jax._core.dims import require_rank
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import composite, convert_to_tensor, operands, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.filling import ones_like, zeros_like
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.array.reshaping import reshape
from tensorstream_jax._ops.control.plumbing import identity, stop_gradient
from tensorstream_jax._ops.math.binary import equal
from tensorstream_jax._ops.math.linalg import mat_mul
from tensorstream_jax._ops.math.reductions import reduce_any, reduce_sum
from tensorstream_jax._ops.math.unary import log
from tensorstream_jax._ops.nn.candidates import log_uniform_candidate_sampler
from tensorstream_jax._ops.nn.embedding import embedding_lookup
from tensorstream_jax._ops.nn.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
)


class _OutputLayer(NamedTuple):
    weights: Any
    biases: Any
    partition_strategy: str

    def rows(self, classes: Tensor, expected_counts: Any, dtype: Types) -> tuple[Tensor, Tensor]:
        """The weights of some classes, and their biases less what favours the often drawn."""
        weights, biases = (
            cast(embedding_lookup(table, classes, self.partition_strategy), dtype)
            for table in (self.weights, self.biases)
        )
        return weights, biases - log(stop_gradient(as_type(expected_counts, dtype)))


class _Sampling(NamedTuple):
    num_sampled: int
    num_classes: int
    num_true: int
    sampled_values: Any
    remove_accidental_hits: bool
    seed: int | None


def _targets_and_logits(
    layer: _OutputLayer, labels: Any, inputs: Any, sampling: _Sampling
) -> tuple[Tensor, Tensor]:
    """Each has a column for each true class of an example, then one for each sampled class."""
    (x,), labels = operands(inputs, default=Types.float32), convert_to_tensor(labels)
    require_rank(dims_of(x), 2, "the inputs")
    labels = labels if value_dtype(labels).is_integer else cast(labels, Types.int64)
    sampled, true_counts, sampled_counts = sampling.sampled_values or log_uniform_candidate_sampler(
        labels, sampling.num_true, sampling.num_sampled, True, sampling.num_classes, sampling.seed
    )
    dtype, sampled = value_dtype(x), as_type(sampled, Types.int64)
    labels = reshape(labels, [-1, sampling.num_true])

    weights, biases = layer.rows(labels, true_counts, dtype)
    true = reduce_sum(x[:, None] * weights, 2) + biases
    weights, biases = layer.rows(sampled, sampled_counts, dtype)
    false = mat_mul(x, weights, transpose_b=True) + biases
    if sampling.remove_accidental_hits:
        is_hit = reduce_any(equal(cast(labels, Types.int64)[:, :, None], sampled), 1)
        lowest = jnp.finfo(dtype.as_numpy_dtype).min  # type: ignore[no-untyped-call]
        false = where(is_hit, float(lowest), false)
    targets = concat([ones_like(true) / sampling.num_true, zeros_like(false)], 1)
    return targets, concat([true, false], 1)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = None,
    seed: int | None = None,
) -> Tensor:
    """Noise-contrastive estimation: each example's cost of telling its classes from sampled ones.

    Args:
        weights: Of shape `[num_classes, features]`, or a list of its shards.
        biases: Of shape `[num_classes]`.
        labels: Class numbers, of shape `[batch, num_true]`.
        inputs: Of shape `[batch, features]`.
        num_sampled: How many classes each run draws, for all examples together.
        sampled_values: What a candidate sampler gave; by default `log_uniform_candidate_sampler`,
            with `unique` and `seed`.
        remove_accidental_hits: Leave out a sampled class for the examples whose true class it is.
        partition_strategy: As for `embedding_lookup`.
    """
    layer = _OutputLayer(weights, biases, partition_strategy)
    how = _Sampling(
        num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits, seed
    )
    with composite(name or "nce_loss", weights, biases, labels, inputs):
        costs = sigmoid_cross_entropy_with_logits(*_targets_and_logits(layer, labels, inputs, how))
    return reduce_sum(costs, 1, name=name or "nce_loss")


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = None,
    seed: int | None = None,
) -> Tensor:
    """Each example's softmax cross-entropy among its true classes and sampled ones.

    It is for training only, as it underestimates the full loss. The arguments are `nce_loss`'s.
    """
    layer = _OutputLayer(weights, biases, partition_strategy)
    how = _Sampling(
        num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits, seed
    )
    with composite(name or "sampled_softmax_loss", weights, biases, labels, inputs):
        costs = softmax_cross_entropy_with_logits(*_targets_and_logits(layer, labels, inputs, how))
    return identity(costs, name or "sampled_softmax_loss")
