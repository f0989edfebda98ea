"""How hard XLA works on a stage for the CPU. Efforts round differently, so only facts choose."""

from typing import Any, TypeAlias

import jax

from tensorstream_jax._compiler.tracing.stage import Stage
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._runtime.compilation.tuning import tuned_options
from tensorstream_jax._runtime.compilation.work import Work

CompilerOptions: TypeAlias = dict[str, Any]

# Handing an op on fewer elements to another thread takes longer than computing it.
TINY = 4096
# XLA's older emitters compile a third faster, and up to here their kernels are no slower.
_MINUTE = 512
# Unoptimised, so many elements cost a run about 0.1 ms, and optimising costs 50 ms or more.
LIGHT = 1 << 16
# A gradient that updates nothing is mostly fetched to be looked at, and has more to compile.
LIGHT_GRADIENT = 8 * LIGHT

# XLA's options may go at any time, so none is asked of releases on which it gains nothing.
_OLD_EMITTERS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
_ONE_THREAD = {"xla_cpu_multi_thread_eigen": False} if jax.__version_info__ < (0, 12) else {}

FULL: CompilerOptions = {}
MODERATE: CompilerOptions = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 1,
}
QUICK = MODERATE | _OLD_EMITTERS | {"xla_backend_optimization_level": 0}


def steady_options(stage: Stage, work: Work) -> CompilerOptions:
    """The effort for shapes that do not change."""
    # What updates variables is run thousands of times, and seeded draws must round as ever.
    plan, is_tiny = stage.spec.plan, work.largest <= TINY
    light = 0 if stage.written else LIGHT_GRADIENT if plan.of_kind(Kind.GRADIENT) else LIGHT
    if work.elements <= light and not (work.open_ended or plan.of_kind(Kind.RANDOM)):
        effort = QUICK
    elif work.largest <= _MINUTE:
        effort = MODERATE | _OLD_EMITTERS
    else:
        effort = MODERATE if is_tiny else FULL | tuned_options(work)
    return effort | _ONE_THREAD if is_tiny else effort
