"""Building blocks of neural networks."""

from tensorstream_jax._ops.math.norms import l2_loss as l2_loss, l2_normalize as l2_normalize
from tensorstream_jax._ops.math.ranking import in_top_k as in_top_k, top_k as top_k
from tensorstream_jax._ops.math.statistics import (
    batch_normalization as batch_normalization,
    lrn as lrn,
    moments as moments,
)
from tensorstream_jax._ops.math.unary import sigmoid as sigmoid, tanh as tanh
from tensorstream_jax._ops.nn.activations import (
    bias_add as bias_add,
    dropout as dropout,
    elu as elu,
    gelu as gelu,
    leaky_relu as leaky_relu,
    log_softmax as log_softmax,
    relu as relu,
    relu6 as relu6,
    softmax as softmax,
    softplus as softplus,
)
from tensorstream_jax._ops.nn.candidates import (
    log_uniform_candidate_sampler as log_uniform_candidate_sampler,
    uniform_candidate_sampler as uniform_candidate_sampler,
)
from tensorstream_jax._ops.nn.convolution import (
    atrous_conv2d as atrous_conv2d,
    conv2d as conv2d,
    conv2d_transpose as conv2d_transpose,
    depthwise_conv2d as depthwise_conv2d,
    separable_conv2d as separable_conv2d,
)
from tensorstream_jax._ops.nn.embedding import embedding_lookup as embedding_lookup
from tensorstream_jax._ops.nn.losses import (
    sigmoid_cross_entropy_with_logits as sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2 as softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits as sparse_softmax_cross_entropy_with_logits,
)
from tensorstream_jax._ops.nn.pooling import avg_pool as avg_pool, max_pool as max_pool
from tensorstream_jax._ops.nn.sampled_losses import (
    nce_loss as nce_loss,
    sampled_softmax_loss as sampled_softmax_loss,
)
from tensorstream_jax._ops.nn.sequences import conv1d as conv1d

__all__ = [name for name in dir() if not name.startswith("_")]
