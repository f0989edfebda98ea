"""The rewrite that keeps a step of tiny ops on one CPU thread."""

from collections.abc import Sequence
from typing import Any

import jax

from tensorstream_jax._compiler.tracing.stage import Stage
from tensorstream_jax._core.registry import Value

# Handing an op on fewer elements to another thread takes longer than computing it.
TINY = 4096


def compiler_options(stage: Stage, arguments: Sequence[Value]) -> dict[str, bool] | None:
    # XLA's options may go at any time, so none is asked of releases on which it gains nothing.
    pays = stage.spec.options.tuned_for_cpu and jax.__version_info__ < (0, 12)
    small = pays and all(value is None or value.size <= TINY for value in arguments)
    tiny = small and _is_tiny(jax.make_jaxpr(stage.everything)(*arguments))
    return {"xla_cpu_multi_thread_eigen": False} if tiny else None


def _is_tiny(jaxpr: Any) -> bool:
    return all(
        all(getattr(result.aval, "size", 0) <= TINY for result in equation.outvars)
        and all(_is_tiny(p) for p in jax.tree.leaves(equation.params) if hasattr(p, "eqns"))
        for equation in jaxpr.eqns
    )
