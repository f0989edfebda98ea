"""Computing ops at once: contexts, their tensors, and functions."""

from tensorstream_jax._eager.context import Context as Context, Operation as Operation
from tensorstream_jax._eager.decorator import function as function
from tensorstream_jax._eager.function import Function as Function
from tensorstream_jax._graph.handle import TensorHandle as TensorHandle

__all__ = [name for name in dir() if not name.startswith("_")]
