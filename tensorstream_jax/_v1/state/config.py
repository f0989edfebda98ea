"""A session's options. Only those on placement have an effect: XLA decides the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace

__all__ = [
    "ConfigProto", "GPUOptions", "GraphOptions", "OptimizerOptions", "RunMetadata", "RunOptions"
]  # fmt: skip


class GPUOptions(SimpleNamespace):
    """Has no effect. JAX reads `XLA_PYTHON_CLIENT_PREALLOCATE` and its like."""


class OptimizerOptions(SimpleNamespace):
    """Has no effect: every run is compiled."""

    L0, L1, OFF, DEFAULT, ON_1, ON_2 = -1, 0, -1, 0, 1, 2


class GraphOptions(SimpleNamespace):
    """Has no effect."""


class RunOptions(SimpleNamespace):
    """Has no effect."""

    NO_TRACE, SOFTWARE_TRACE, HARDWARE_TRACE, FULL_TRACE = range(4)


class RunMetadata(SimpleNamespace):
    """Stays empty."""


@dataclass(kw_only=True)
class ConfigProto:
    """`device_count={"GPU": 0}` keeps a session on the CPU."""

    allow_soft_placement: bool = False
    log_device_placement: bool = False
    device_count: Mapping[str, int] = field(default_factory=dict)
    intra_op_parallelism_threads: int = 0
    inter_op_parallelism_threads: int = 0
    use_per_session_threads: bool = False
    operation_timeout_in_ms: int = 0
    gpu_options: GPUOptions = field(default_factory=GPUOptions)
    graph_options: GraphOptions = field(
        default_factory=lambda: GraphOptions(optimizer_options=OptimizerOptions())
    )
