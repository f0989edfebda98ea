"""Building blocks of neural networks."""

from tensorstream_jax._ops.math.norms import l2_loss, l2_normalize
from tensorstream_jax._ops.math.ranking import in_top_k, top_k
from tensorstream_jax._ops.math.statistics import batch_normalization, moments
from tensorstream_jax._ops.math.unary import sigmoid, tanh
from tensorstream_jax._ops.nn.activations import (
    bias_add,
    dropout,
    elu,
    gelu,
    leaky_relu,
    log_softmax,
    relu,
    relu6,
    softmax,
    softplus,
)
from tensorstream_jax._ops.nn.convolution import conv2d, conv2d_transpose, depthwise_conv2d
from tensorstream_jax._ops.nn.embedding import embedding_lookup
from tensorstream_jax._ops.nn.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits,
)
from tensorstream_jax._ops.nn.pooling import avg_pool, max_pool

__all__ = [
    "avg_pool",
    "batch_normalization",
    "bias_add",
    "conv2d",
    "conv2d_transpose",
    "depthwise_conv2d",
    "dropout",
    "elu",
    "embedding_lookup",
    "gelu",
    "in_top_k",
    "l2_loss",
    "l2_normalize",
    "leaky_relu",
    "log_softmax",
    "max_pool",
    "moments",
    "relu",
    "relu6",
    "sigmoid",
    "sigmoid_cross_entropy_with_logits",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2",
    "softplus",
    "sparse_softmax_cross_entropy_with_logits",
    "tanh",
    "top_k",
]
