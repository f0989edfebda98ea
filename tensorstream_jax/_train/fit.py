"""A whole training loop in one call."""

import functools
import sys
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from tqdm import tqdm

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.common.options import optional_whole
from tensorstream_jax._runtime.devices import hosts
from tensorstream_jax._runtime.planning import fetches as fetching
from tensorstream_jax._runtime.planning.feeds import resolve_placeholder
from tensorstream_jax._runtime.session import Session, graph_of_names, placement_of, prepare_run
from tensorstream_jax._runtime.steps.step_feeds import plan_steps
from tensorstream_jax._train.batches import Batches


def fit(
    session: Session,
    train_op: Any,
    data: Mapping[Any, Any],
    *,
    batch_size: int,
    epochs: int = 1,
    metrics: Mapping[str, Tensor] | None = None,
    feed_dict: Mapping[Any, Any] | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    progress: bool = True,
) -> dict[str, list[float]]:
    """Run `train_op` on every batch of `data`, `epochs` times over.

    Args:
        session: Its variables must be initialised.
        train_op: An op, or a list of them.
        data: Maps placeholders to whole arrays. Every row is used, a short last batch too.
        batch_size: Rows per step.
        epochs: Passes over the data.
        metrics: Maps names to scalar tensors, which each step computes before `train_op`.
        feed_dict: Feeds that hold for every step.
        shuffle: Take the rows in a new order each epoch.
        seed: For that order; by default the graph's.
        progress: Show a progress bar on a terminal or in a notebook.

    Returns:
        Each metric's mean in each epoch, with batches weighted by their size.
    """
    if not isinstance(metrics, Mapping | None):
        raise errors.TypeError(f"metrics maps names to tensors, but is {metrics!r}")
    if not isinstance(data, Mapping):
        raise errors.TypeError(f"data maps placeholders to arrays, but is a {type(data).__name__}")
    metrics = metrics or {}
    _check(batch_size, epochs, metrics)
    tensors = [*metrics.values(), *fetching.leaves(train_op, graph_of_names(session))]
    if not tensors or not data:
        raise errors.ValueError("fit needs an op to run, and data to run it on")
    graph, placement = tensors[0].graph, placement_of(session)
    arrays = {resolve_placeholder(graph, key): value for key, value in data.items()}
    batches = Batches(arrays, batch_size, placement)
    if placement.spans_hosts and len(set(hosts.from_each(np.array(batches.per_epoch)))) > 1:
        raise errors.ValueError(
            "the processes' shares of the data make different numbers of batches"
        )
    seed = optional_whole(graph.random_seed if seed is None else seed, "seed")
    random = np.random.default_rng(seed and seed % 2**64)  # NumPy takes no negative seed.
    history: dict[str, list[float]] = {name: [] for name in metrics}
    # None lets tqdm look for a terminal, which a notebook's output is not.
    hidden = None if progress and "ipykernel" not in sys.modules else not progress
    with tqdm(total=epochs * batches.per_epoch, unit="step", disable=hidden) as bar:
        step = 0
        for epoch in range(epochs):
            bar.set_description(f"epoch {epoch + 1}/{epochs}", refresh=False)
            totals, rows = np.zeros(len(metrics)), 0
            order = random.permutation(batches.rows) if shuffle else np.arange(batches.rows)
            for window in batches.windows(order):
                steps, count = plan_steps(
                    functools.partial(prepare_run, session),
                    tensors,
                    window.feeds,
                    feed_dict or {},
                    {},
                    window.steps,
                )
                for chunk in steps.run(count, step):
                    totals += [
                        window.batch_size * _sum(*pair) for pair in zip(metrics, chunk.results)
                    ]
                    rows += window.batch_size * chunk.steps
                    bar.set_postfix(dict(zip(metrics, totals / rows)), refresh=False)
                    bar.update(chunk.steps)
                step += count
            for name, total in zip(metrics, totals):
                history[name].append(float(total / rows))
    return history


def _check(batch_size: int, epochs: int, metrics: Mapping[str, Tensor]) -> None:
    for name, value, least in (("batch_size", batch_size, 1), ("epochs", epochs, 0)):
        if not isinstance(value, Integral) or value < least:
            raise errors.ValueError(f"{name} must be a whole number from {least}, not {value!r}")
    for name, tensor in metrics.items():
        valued = isinstance(tensor, Tensor) and tensor.dtype not in (None, Types.string)
        if not valued or not shapes.compatible(dims_of(tensor), ()):
            raise errors.ValueError(f"metric {name!r} must be a scalar tensor, not {tensor!r}")


def _sum(name: str, values: Any) -> float:
    if values.ndim != 1:
        raise errors.ValueError(
            f"metric {name!r} must be a scalar, not of shape {list(values.shape[1:])}"
        )
    return float(values.sum(dtype=np.float64))
