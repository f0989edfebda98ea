"""TensorFlow's own sessions, on the same graph code as ours."""

import tensorflow.compat.v1 as tf

from benchmarks.backends import Setup
from benchmarks.backends.graph_code import GraphTrainer
from benchmarks.models import Array, Model


def start() -> Setup:
    tf.logging.set_verbosity(tf.logging.ERROR)
    tf.config.experimental.enable_tensor_float_32_execution(False)
    if cards := tf.config.list_physical_devices("GPU"):
        details = tf.config.experimental.get_device_details(cards[0])
        return Setup(tf.__version__, details.get("device_name", "gpu"), "gpu")
    return Setup(tf.__version__, "cpu", "cpu")


class Trainer(GraphTrainer):
    def __init__(self, model: Model, weights: list[Array]) -> None:
        super().__init__(tf, model, weights)
