"""Which of XLA's two libraries of CPU kernels, YNNPACK or Eigen, computes a stage's products."""

import platform
from typing import Any

import jax

# XLA's options may go at any time, and other processors have other kernels.
_WAS_MEASURED = jax.__version_info__ < (0, 13) and platform.machine() in ("x86_64", "AMD64")


def library_options(convolves: bool, transposes: bool) -> dict[str, Any]:
    """Leave YNNPACK, which XLA prefers, what it does best.

    It keeps small products on one core, and before JAX 0.12 convolutions of up to 64 features too,
    and is several times slower at a filter's gradient. Eigen is so at some transposed products.
    """
    if not _WAS_MEASURED or (transposes and not convolves):
        return {}
    kinds = ["REDUCE", "INDIVIDUAL_DOT"] if transposes else ["REDUCE"]
    kept = ",".join(f"LIBRARY_FUSION_TYPE_{kind}" for kind in kinds)
    options = {"xla_cpu_experimental_ynn_fusion_type": kept}
    if convolves:  # Each fills all cores, so starting others beside it would only take memory.
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    return options
