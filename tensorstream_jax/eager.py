"""Computing ops at once: contexts, their tensors, and functions."""

from tensorstream_jax._eager.context import Context, Operation
from tensorstream_jax._eager.decorator import function
from tensorstream_jax._eager.function import Function
from tensorstream_jax._graph.handle import TensorHandle

__all__ = ["Context", "Function", "Operation", "TensorHandle", "function"]
