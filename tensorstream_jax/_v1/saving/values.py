"""The values that a checkpoint has for a Saver's variables, by TensorFlow's strict rules."""

import math
from collections.abc import Mapping

from tensorstream_jax._core.dims import compatible, element_count, show
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats.checkpoint.bundles import BundleCheckpoint
from tensorstream_jax._formats.checkpoint.entries import Checkpoint
from tensorstream_jax._formats.checkpoint.variables import matcher
from tensorstream_jax._graph.build import graph_of, value_dtype
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._v1.core.errors import DataLossError, InvalidArgumentError, NotFoundError
from tensorstream_jax._v1.saving.failures import as_file_errors


def saved_values(
    checkpoint: Checkpoint, variables: Mapping[str, Variable], reshape: bool
) -> list[HostArray]:
    with as_file_errors(DataLossError):
        keys = _saved_keys(checkpoint, variables)
        return [_value(checkpoint, *pair, reshape) for pair in zip(keys, variables.values())]


def _saved_keys(checkpoint: Checkpoint, variables: Mapping[str, Variable]) -> list[str]:
    if not isinstance(checkpoint, BundleCheckpoint):
        spelled = {f"{k}:0" if f"{k}:0" in checkpoint else k: v for k, v in variables.items()}
        return matcher(graph_of(*variables.values()), spelled, checkpoint).saved_keys()
    of_objects = checkpoint.bundle.object_keys()
    keys = [key if key in checkpoint else of_objects.get(key, key) for key in variables]
    if missing := [key for key in keys if key not in checkpoint]:
        raise NotFoundError(checkpoint.why_missing(missing))
    return keys


def _value(checkpoint: Checkpoint, key: str, variable: Variable, reshape: bool) -> HostArray:
    entry, dtype, dims = checkpoint.entry(key), value_dtype(variable), dims_of(variable)
    reshapes = reshape and element_count(dims) == math.prod(entry.shape)
    if entry.dtype not in (dtype, None) or not (reshapes or compatible(dims, entry.shape)):
        raise InvalidArgumentError(
            f"cannot restore {variable.name!r}, {dtype} of shape {show(dims)}: {checkpoint.path} "
            f"has {key!r} as {entry.dtype or dtype} of shape {show(entry.shape)}"
        )
    value = checkpoint.value(key, dtype, None, None)
    return value.reshape([size or 0 for size in dims or ()]) if reshapes else value
