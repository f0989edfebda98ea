"""The settings of a session that change the code compiled for it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """How to lower.

    Attributes:
        precision: `"float32"`, `"tf32"` or `"bfloat16"`, for products of float32 operands.
        tuned_for_cpu: Use formulations that only pay on the CPU.
        sparse_gradients: Keep the gradient of a row look-up as rows.
    """

    precision: str = "float32"
    tuned_for_cpu: bool = False
    sparse_gradients: bool = True
