"""Training: optimizers, schedules, the global step and checkpoints."""

from tensorstream_jax._formats.graph_writing import write_graph
from tensorstream_jax._train.fit import fit
from tensorstream_jax._train.global_step import (
    create_global_step,
    get_global_step,
    get_or_create_global_step,
)
from tensorstream_jax._train.optax_optimizer import OptaxOptimizer
from tensorstream_jax._train.optimizer import Optimizer
from tensorstream_jax._train.optimizers import (
    AdadeltaOptimizer,
    AdagradOptimizer,
    AdamOptimizer,
    GradientDescentOptimizer,
    MomentumOptimizer,
    RMSPropOptimizer,
)
from tensorstream_jax._train.saver import Saver, latest_checkpoint
from tensorstream_jax._train.schedules import cosine_decay, exponential_decay, piecewise_constant

__all__ = [
    "AdadeltaOptimizer",
    "AdagradOptimizer",
    "AdamOptimizer",
    "GradientDescentOptimizer",
    "MomentumOptimizer",
    "OptaxOptimizer",
    "Optimizer",
    "RMSPropOptimizer",
    "Saver",
    "cosine_decay",
    "create_global_step",
    "exponential_decay",
    "fit",
    "get_global_step",
    "get_or_create_global_step",
    "latest_checkpoint",
    "piecewise_constant",
    "write_graph",
]
