"""Optimizers, schedules, moving averages and checkpoints."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.graph_defs.writing import *
from tensorstream_jax._v1.saving.exporting import *
from tensorstream_jax._v1.saving.folders import *
from tensorstream_jax._v1.saving.importing import *
from tensorstream_jax._v1.saving.readers import *
from tensorstream_jax._v1.saving.saver import *
from tensorstream_jax._v1.train.moving_averages import *
from tensorstream_jax._v1.train.optimizers import *
from tensorstream_jax._v1.train.schedules import *

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
