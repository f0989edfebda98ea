"""Tables with a row for each class."""

from typing import Any

from tensorstream_jax._ops.nn import embedding
from tensorstream_jax._v1.core.calls import op

__all__ = ["embedding_lookup"]


@op("embedding_lookup", result="Identity")
def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: Any = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Any:
    return embedding.embedding_lookup(params, ids, partition_strategy, max_norm=max_norm)
