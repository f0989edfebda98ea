"""TensorFlow's activations, where they are not simply ours."""

from tensorstream_jax._formats.tensorflow.from_tf.table import op_type
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.math.binary import logical_and
from tensorstream_jax._ops.math.reductions import reduce_sum
from tensorstream_jax._ops.math.unary import sigmoid, square
from tensorstream_jax._ops.nn.activations import leaky_relu, log_softmax, relu, selu, softmax

op_type("Relu")(relu)
op_type("Softmax")(softmax)
op_type("LogSoftmax")(log_softmax)
op_type("LeakyRelu")(lambda x, *, alpha=0.2: leaky_relu(x, alpha))
op_type("Selu")(selu)
op_type("Softsign")(lambda x: x / (abs(x) + 1))
op_type("L2Loss")(lambda x: reduce_sum(square(x) * 0.5))
op_type("ReluGrad")(lambda g, x: where(x > 0, g, 0))
op_type("Relu6Grad")(lambda g, x: where(logical_and(x > 0, x < 6), g, 0))
op_type("LeakyReluGrad")(lambda g, x, *, alpha=0.2: where(x > 0, g, g * alpha))
op_type("EluGrad")(lambda g, y: where(y < 0, g * (y + 1), g))
op_type("SoftplusGrad")(lambda g, x: g * sigmoid(x))


@op_type("BiasAddGrad")
def _bias_gradient(g: Tensor, *, data_format: str = "NHWC") -> Tensor:
    return apply("bias_add_grad", g, data_format=data_format)
