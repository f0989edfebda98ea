"""Training: optimizers, schedules, moving averages, the global step and checkpoints."""

from tensorstream_jax._formats.graph_writing import write_graph as write_graph
from tensorstream_jax._train.adamw import AdamWOptimizer as AdamWOptimizer
from tensorstream_jax._train.fitting.callbacks import (
    BestCheckpoint as BestCheckpoint,
    Callback as Callback,
    EarlyStopping as EarlyStopping,
    FitState as FitState,
    TensorBoard as TensorBoard,
)
from tensorstream_jax._train.fitting.fit import fit as fit
from tensorstream_jax._train.fitting.inference import evaluate as evaluate, predict as predict
from tensorstream_jax._train.global_step import (
    create_global_step as create_global_step,
    get_global_step as get_global_step,
    get_or_create_global_step as get_or_create_global_step,
)
from tensorstream_jax._train.moving_averages import (
    ExponentialMovingAverage as ExponentialMovingAverage,
)
from tensorstream_jax._train.optax_optimizer import OptaxOptimizer as OptaxOptimizer
from tensorstream_jax._train.optimizer import Optimizer as Optimizer
from tensorstream_jax._train.optimizers import (
    AdadeltaOptimizer as AdadeltaOptimizer,
    AdagradOptimizer as AdagradOptimizer,
    AdamOptimizer as AdamOptimizer,
    GradientDescentOptimizer as GradientDescentOptimizer,
    MomentumOptimizer as MomentumOptimizer,
    RMSPropOptimizer as RMSPropOptimizer,
)
from tensorstream_jax._train.regularizing import (
    AdagradDAOptimizer as AdagradDAOptimizer,
    FtrlOptimizer as FtrlOptimizer,
    ProximalAdagradOptimizer as ProximalAdagradOptimizer,
    ProximalGradientDescentOptimizer as ProximalGradientDescentOptimizer,
)
from tensorstream_jax._train.saver import Saver as Saver, latest_checkpoint as latest_checkpoint
from tensorstream_jax._train.schedules import (
    cosine_decay as cosine_decay,
    exponential_decay as exponential_decay,
    piecewise_constant as piecewise_constant,
    polynomial_decay as polynomial_decay,
)
from tensorstream_jax._train.transfer import (
    init_from_checkpoint as init_from_checkpoint,
    list_variables as list_variables,
    load_variable as load_variable,
)

__all__ = [name for name in dir() if not name.startswith("_")]
