"""Tables with a row for each class, and losses that read a sample of those rows."""

from collections import namedtuple
from typing import Any

from tensorstream_jax._ops.nn import candidates, embedding, sampled_losses
from tensorstream_jax._v1.core.calls import op

__all__ = [
    "embedding_lookup", "log_uniform_candidate_sampler", "nce_loss", "sampled_softmax_loss",
    "uniform_candidate_sampler",
]  # fmt: skip


@op("embedding_lookup", result="Identity")
def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: Any = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Any:
    return embedding.embedding_lookup(params, ids, partition_strategy, max_norm=max_norm)


def _sampler(default_name: str, sample: candidates.Sampler) -> Any:
    fields = ["sampled_candidates", "true_expected_count", "sampled_expected_count"]
    results = namedtuple(default_name, fields)  # type: ignore[misc]

    @op(default_name)
    def sampler(
        true_classes: Any,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: Any = None,
        name: Any = None,
    ) -> Any:
        return results(*sample(true_classes, num_true, num_sampled, unique, range_max, seed))

    return sampler


uniform_candidate_sampler = _sampler(
    "UniformCandidateSampler", candidates.uniform_candidate_sampler
)
log_uniform_candidate_sampler = _sampler(
    "LogUniformCandidateSampler", candidates.log_uniform_candidate_sampler
)


@op("nce_loss")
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
    name: Any = "nce_loss",
) -> Any:
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    return sampled_losses.nce_loss(weights, biases, labels, inputs, *sampling, partition_strategy)


@op("sampled_softmax_loss")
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
    name: Any = "sampled_softmax_loss",
    seed: Any = None,
) -> Any:
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    return sampled_losses.sampled_softmax_loss(
        weights, biases, labels, inputs, *sampling, partition_strategy, seed=seed
    )
