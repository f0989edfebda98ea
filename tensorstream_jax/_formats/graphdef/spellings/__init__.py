"""How each op is written in TensorFlow's op types."""

from tensorstream_jax._formats.graphdef.spellings import (  # noqa: F401
    arithmetic,
    arrays,
    gradients,
    networks,
    sources,
)
from tensorstream_jax._formats.graphdef.spellings.table import exists, spell

__all__ = ["exists", "spell"]
