"""What the gem or TensorFlow keeps in a `math` namespace."""

from tensorstream_jax._ops.math.confusion import confusion_matrix as confusion_matrix
from tensorstream_jax._ops.math.norms import l2_normalize as l2_normalize

__all__ = [name for name in dir() if not name.startswith("_")]
