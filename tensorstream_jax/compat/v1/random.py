"""Random tensors, under their newer names."""

from tensorstream_jax._v1.core.graphs import set_random_seed as set_random_seed
from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.nn.embedding import (
    log_uniform_candidate_sampler as log_uniform_candidate_sampler,
    uniform_candidate_sampler as uniform_candidate_sampler,
)
from tensorstream_jax._v1.ops.random import (
    categorical as categorical,
    multinomial as multinomial,
    random_normal as normal,
    random_shuffle as shuffle,
    random_uniform as uniform,
    truncated_normal as truncated_normal,
)

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
