"""TensorFlow's op types, built from this package's ops, in a graph or an eager context alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._formats.tensorflow.from_tf import (
    arithmetic,  # noqa: F401
    arrays,  # noqa: F401
    images,  # noqa: F401
    networks,  # noqa: F401
    normalization,  # noqa: F401
    sources,  # noqa: F401
    windows,  # noqa: F401
)
from tensorstream_jax._formats.tensorflow.from_tf.table import find, options
from tensorstream_jax._graph.build import composite
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops import (  # noqa: F401
    gem_gradients,
    tensorflow_arithmetic,
    tensorflow_gradients,
)
from tensorstream_jax._ops.array import scattering  # noqa: F401
from tensorstream_jax._ops.math import factors, masking, special  # noqa: F401
from tensorstream_jax._ops.nn import resizing  # noqa: F401
from tensorstream_jax._ops.state import readiness, updates  # noqa: F401


def is_supported(op_type: str) -> bool:
    return find(op_type) is not None


def build(
    op_type: str,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None = None,
    vetted: bool = False,
) -> list[Tensor]:
    """The outputs of a TensorFlow op; for one that has none, the op itself.

    `inputs` are in TensorFlow's order, a list-valued one being one nested list, and `attrs` are
    plain values under TensorFlow's names. The nodes are made in the scope `name`.

    `vetted` says that TensorFlow accepted the op, so what our rules refuse is a limit of ours.
    """
    found = find(op_type)
    if found is None:
        raise errors.NotImplementedError(f"the op type {op_type!r} is not supported")
    signature, make = found
    given = {key: value for key, value in attrs.items() if value is not None}
    with composite(name, *inputs):
        tensors, keywords = signature.tensors(inputs, given), options(signature, given)
        try:
            result = make(*tensors, **keywords)
        except (errors.ValueError, errors.InvalidArgumentError) as error:
            if not vetted:
                raise
            raise errors.NotImplementedError(f"in {op_type}, {error}") from None
    return result if isinstance(result, list) else [result]
