"""Math, under its newer names."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.nn.activations import (
    log_softmax as log_softmax,
    softmax as softmax,
    softplus as softplus,
    softsign as softsign,
)
from tensorstream_jax._v1.nn.statistics import (
    in_top_k as in_top_k,
    l2_normalize as l2_normalize,
    top_k as top_k,
    zero_fraction as zero_fraction,
)
from tensorstream_jax._v1.ops.counting import *
from tensorstream_jax._v1.ops.elementwise import *
from tensorstream_jax._v1.ops.elementwise import (
    divide_no_nan as divide_no_nan,
    multiply_no_nan as multiply_no_nan,
)
from tensorstream_jax._v1.ops.reductions import *
from tensorstream_jax._v1.ops.reductions import (
    reduce_std as reduce_std,
    reduce_variance as reduce_variance,
)

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
