"""What eager tensors and variables share: converting to NumPy's and Python's values."""

from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._graph.tensor import Tensor


class Readable(Tensor):
    """A tensor that may have a value outside any run, and then converts like a NumPy array."""

    __slots__ = ()

    @property
    def _has_value(self) -> bool:
        raise NotImplementedError

    def numpy(self) -> Any:
        """The value as a NumPy array of the caller's own, or at rank 0 a scalar or string."""
        return self.eval()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if not self._has_value or self.dtype is None:
            self._refuse_value()
        return np.asarray(self.eval(), self.dtype.as_numpy_dtype if dtype is None else dtype)

    def __bool__(self) -> bool:
        return bool(self._only_element()) if self._has_value else super().__bool__()

    def __index__(self) -> int:
        if self.rank != 0 or not (self.dtype and self.dtype.is_integer):
            raise errors.TypeError(f"an index is an integer scalar, not {self!r}")
        return int(self)

    def _element(self) -> Any:
        if not self._has_value:
            self._refuse_value()
        return self._only_element()
