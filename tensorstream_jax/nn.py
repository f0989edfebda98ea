"""Building blocks of neural networks."""

from tensorstream_jax._ops.activations import bias_add, dropout, log_softmax, relu, relu6, softmax
from tensorstream_jax._ops.convolution import conv2d
from tensorstream_jax._ops.embedding import embedding_lookup
from tensorstream_jax._ops.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits,
)
from tensorstream_jax._ops.norms import l2_normalize
from tensorstream_jax._ops.ranking import top_k
from tensorstream_jax._ops.unary import sigmoid, tanh

__all__ = [
    "bias_add",
    "conv2d",
    "dropout",
    "embedding_lookup",
    "l2_normalize",
    "log_softmax",
    "relu",
    "relu6",
    "sigmoid",
    "sigmoid_cross_entropy_with_logits",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2",
    "sparse_softmax_cross_entropy_with_logits",
    "tanh",
    "top_k",
]
