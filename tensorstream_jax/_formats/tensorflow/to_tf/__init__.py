"""How each op is written in TensorFlow's op types."""

from tensorstream_jax._formats.tensorflow.to_tf import (
    arithmetic,  # noqa: F401
    arrays,  # noqa: F401
    gradients,  # noqa: F401
    networks,  # noqa: F401
    sources,  # noqa: F401
)
from tensorstream_jax._formats.tensorflow.to_tf.table import exists, spell

__all__ = ["exists", "spell"]
