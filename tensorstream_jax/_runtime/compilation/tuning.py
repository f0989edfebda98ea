"""XLA's options for large stages on the CPU, where its own choices were measured to be slower."""

import platform
from typing import Any

import jax

from tensorstream_jax._runtime.compilation.work import Work

# XLA's options may go at any time, and other processors have other kernels.
WAS_MEASURED = jax.__version_info__ < (0, 13) and platform.machine() in ("x86_64", "AMD64")
# From here on, each op fills all cores. Starting others beside it would only take more memory.
_MANY_ELEMENTS = 1 << 23


def tuned_options(work: Work) -> dict[str, Any]:
    if not WAS_MEASURED:
        return {}
    # Wider vectors (`xla_cpu_prefer_vector_width`) gain a little, but break JAX 0.10's atan.
    options = {}
    # XLA prefers YNNPACK's kernels to Eigen's. Those keep small products on one core, and before
    # JAX 0.12 convolutions of up to 64 features too, and are slow at a filter's gradient. Eigen's
    # are up to six times slower at a product with a transposed matrix.
    if work.convolves or not work.transposes:
        kinds = ["REDUCE", "INDIVIDUAL_DOT"] if work.transposes else ["REDUCE"]
        left_to_ynnpack = ",".join(f"LIBRARY_FUSION_TYPE_{kind}" for kind in kinds)
        options["xla_cpu_experimental_ynn_fusion_type"] = left_to_ynnpack
    if work.convolves or work.recomputes or work.elements >= _MANY_ELEMENTS:
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    if work.recomputes and jax.__version_info__ < (0, 12):
        # This pass drops the barriers so early that XLA would merge the two forward passes.
        options["xla_disable_hlo_passes"] = "cse_barrier_expander"
    return options
