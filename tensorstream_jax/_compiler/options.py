"""The settings of a session that change the code compiled for it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import jax

DEVICE_TAG = "tensorstream_device_"
MIXED = "mixed_bfloat16"
PRECISIONS = ("float32", "tf32", "bfloat16", MIXED)


@dataclass(frozen=True)
class Options:
    """How to lower.

    Attributes:
        precision: One of `PRECISIONS`, for products of float32 operands. `MIXED` also narrows the
            ops between them: see `analysis/narrowing.py`.
        tuned_for_cpu: Use formulations that only pay on the CPU.
        sparse_gradients: Keep the gradient of a row look-up as rows.
        rolls_loops: Lower repeated blocks of ops as one loop.
        device_tags: The device strings of a plan that is spread over devices. Each op is traced
            in a named scope: `DEVICE_TAG`, then the position of its string here.
        embedded: The code becomes part of a user's JAX program, which may differentiate any of
            it, and has no runtime of ours to play effects afterwards.
        hosts: One device of each process, if several processes share the run.
    """

    precision: str = "float32"
    tuned_for_cpu: bool = False
    sparse_gradients: bool = True
    rolls_loops: bool = False
    device_tags: tuple[str, ...] = ()
    embedded: bool = False
    hosts: tuple[Any, ...] = ()

    @property
    def all_digits(self) -> str:
        """JAX's name for the precision of a product that drops no digits."""
        # A CPU drops none anyway. Told not to, JAX 0.12 is far slower on vectors.
        return "default" if self.tuned_for_cpu else "highest"

    @property
    def matmul_precision(self) -> str:
        """JAX's name for the precision of a product whose operands stay float32."""
        return {"tf32": "high", "bfloat16": "default"}.get(self.precision, self.all_digits)

    def on_device(self, spelling: str) -> AbstractContextManager[object]:
        if not self.device_tags:
            return nullcontext()
        return jax.named_scope(f"{DEVICE_TAG}{self.device_tags.index(spelling)}")
