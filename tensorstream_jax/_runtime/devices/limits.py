"""What a device cannot compute, refused before anything is compiled.

A TPU has no 64-bit arithmetic. XLA makes up for that with pairs of 32-bit numbers, which is exact
for integers but gives no float64. So float64 may be held, moved and cast there, but not computed.
"""

from collections.abc import Sequence

from tensorstream_jax import errors
from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._core.dims import element_count
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import SMALL, Kind
from tensorstream_jax._graph.nodes import Operation, blame
from tensorstream_jax._runtime.devices.placement import Placement

_COMPUTING = (Kind.PURE, Kind.RANDOM, Kind.STATEFUL)
_MEASURING = {"rank", "shape", "shape_n", "size"}
# Beside those that are `opaque`, or that `pack` or `select`.
_MOVING = {
    *("broadcast_to", "cast", "expand_dims", "fill", "gather_nd", "ones", "ones_like", "pad"),
    *("reshape", "reverse", "squeeze", "stop_gradient", "tile", "transpose", "where", "zeros"),
    "zeros_like",
}
_SAMPLERS = {"log_uniform_candidate_sampler", "uniform_candidate_sampler"}


def refuse_unsupported(plan: Plan, nodes: Sequence[Operation], placement: Placement) -> None:
    """Raise for the first instruction that its device cannot run. Eager ops have no `nodes`."""
    spread = dict(placement.spread)
    if all(device.platform != "tpu" for device in spread.values() or placement.devices):
        return

    def is_on_tpu(instruction: Instruction) -> bool:
        return not spread or spread[instruction.device].platform == "tpu"

    known: set[int] = set()
    for index, instruction in enumerate(plan.instructions):
        if _is_known(instruction, known):
            known.add(index)
            continue
        if instruction.op.kind is Kind.GRADIENT:  # It runs where what it differentiates does.
            sources = [plan[source] for source in instruction.gradient_parts()[1]]
            cause = _gradients_need([source.dtype for source in sources if is_on_tpu(source)])
        else:
            cause = _ops_need(plan, instruction) if is_on_tpu(instruction) else None
        if cause:
            error = errors.NotImplementedError(
                f"a TPU cannot compute in float64, {cause}, or run it under ts.device('/cpu:0')"
            )
            raise blame(nodes[index], error) if nodes else error


def _is_known(instruction: Instruction, known: set[int]) -> bool:
    """Whether the host works the value out while it traces, so that no device has to."""
    op = instruction.op
    if op.kind is Kind.CONSTANT:
        return (element_count(instruction.dims) or 0) <= SMALL
    is_foldable = op.kind is Kind.PURE and (op.folds or op.opaque)
    return op.name in _MEASURING or (is_foldable and known.issuperset(instruction.inputs))


def _gradients_need(sources: Sequence[Types | None]) -> str | None:
    """Why gradients in these need float64, and what to do about it; None if they do not."""
    if any(dtype and dtype.is_integer for dtype in sources):
        return "which carries the gradient of an integer; differentiate a float32 tensor"
    return "as this gradient would; use float32" if Types.float64 in sources else None


def _ops_need(plan: Plan, instruction: Instruction) -> str | None:
    op = instruction.op
    if op.name in _SAMPLERS:
        return "in which candidates are drawn; give the loss sampled_values"
    if op.kind not in _COMPUTING or op.opaque or op.packs or op.selects or op.name in _MOVING:
        return None
    operands = (i for position, i in enumerate(instruction.inputs) if position not in op.static)
    if Types.float64 in (instruction.dtype, *(plan[index].dtype for index in operands)):
        return f"as {op.name} would here; cast to float32 first"
    return None
