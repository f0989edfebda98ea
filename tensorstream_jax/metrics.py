"""Metrics that accumulate over batches. Each gives `(value, update_op)`.

`update_op` counts one batch and yields the metric so far, which `value` reads without any feeds.
The counts are local variables: `local_variables_initializer` resets them, and `Saver` leaves them
out. `weights` line up with the leading axes of the data, and 0 masks an element. `value` is added
to the `metrics_collections`, and `update_op` to the `updates_collections`.
"""

from tensorstream_jax._metrics.curves import auc as auc
from tensorstream_jax._metrics.ratios import (
    accuracy as accuracy,
    mean as mean,
    precision as precision,
    recall as recall,
)

__all__ = [name for name in dir() if not name.startswith("_")]
