"""TensorFlow's meanings that reading its files has needed already."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax._formats.tensorflow.from_tf.building import build


def like_op_type(op_type: str) -> Callable[..., Any]:
    """The function of some tensors by which an imported graph builds that type of op."""

    def function(*inputs: Any, **attrs: Any) -> Any:
        return build(op_type, inputs, attrs)[0]

    function.__name__ = op_type
    return function
