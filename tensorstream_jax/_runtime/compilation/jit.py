"""The rewrite that keeps a step of tiny ops on one CPU thread."""

from __future__ import annotations

import jax

from tensorstream_jax._compiler.tracing.stage import Stage

# Handing an op on fewer elements to another thread takes longer than computing it.
TINY = 4096


def compiler_options(stage: Stage) -> dict[str, bool] | None:
    # XLA's options may go at any time, so none is asked of releases on which it gains nothing.
    pays = stage.source.options.tuned_for_cpu and jax.__version_info__ < (0, 12)
    return {"xla_cpu_multi_thread_eigen": False} if pays and stage.largest <= TINY else None
