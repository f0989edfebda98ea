"""A whole training loop in one call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._formats.disk import PathLike, as_path
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import optional_whole
from tensorstream_jax._runtime.devices import hosts
from tensorstream_jax._runtime.planning import fetches as fetching
from tensorstream_jax._runtime.session import Session, graph_of_names, placement_of, require_session
from tensorstream_jax._train.fitting.backup import Backup
from tensorstream_jax._train.fitting.callbacks import (
    VALIDATION,
    BestCheckpoint,
    Callback,
    FitState,
    as_callbacks,
)
from tensorstream_jax._train.fitting.epochs import Epochs
from tensorstream_jax._train.fitting.inference import Evaluation
from tensorstream_jax._train.fitting.job import Feed, Job
from tensorstream_jax._train.fitting.losses import losses_of
from tensorstream_jax._train.fitting.sources import Data, require_count, source_of
from tensorstream_jax._train.fitting.tally import Metrics, Tally


def fit(
    session: Session,
    train_op: Any,
    data: Data,
    *,
    batch_size: int | None = None,
    epochs: int = 1,
    metrics: Metrics | None = None,
    feed_dict: Feed | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    progress: bool = True,
    steps_per_epoch: int | None = None,
    validation_data: Data | None = None,
    validation_feed_dict: Feed | None = None,
    callbacks: Sequence[Callback | Callable[[FitState], object]] = (),
    checkpoint_dir: PathLike | None = None,
    checkpoint_steps: int | None = None,
    stop_on_nan: bool = True,
) -> dict[str, list[float]]:
    """Run `train_op` on every batch of `data`, `epochs` times over.

    Args:
        session: Its variables must be initialised.
        train_op: An op, or a list of them.
        data: Maps placeholders to whole arrays, of which every row is used, a short last batch
            too. Or an iterable of such dicts, each one batch. Or a function that returns such an
            iterable for each pass, given the pass's number if it needs an argument.
        batch_size: Rows per step, for arrays.
        epochs: Passes over the data. Those in `checkpoint_dir` count.
        metrics: Maps names to scalar tensors, which each step computes before `train_op`, or to
            the `(value, update_op)` of streaming metrics.
        feed_dict: Feeds that hold for every training step.
        shuffle: Take the rows of arrays in a new order each epoch.
        seed: For that order; by default the graph's. A session's next `fit` with the same seed
            goes on with new orders.
        progress: Show a progress bar on a terminal or in a notebook.
        steps_per_epoch: For an iterable: the batches of an epoch, in place of one pass.
        validation_data: Like `data`. The metrics are computed on it after each epoch.
        validation_feed_dict: Feeds for that, which takes none from `feed_dict`.
        callbacks: `Callback` objects, or functions of a `FitState` to call after each epoch.
        checkpoint_dir: Save there after each epoch and, if it has a checkpoint, go on from that.
        checkpoint_steps: Also save after each so many steps.
        stop_on_nan: Raise `InvalidArgumentError` after a step whose loss is NaN or infinite.
            A loss is what `train_op` differentiates, or the metric named `"loss"`.

    Returns:
        Each metric's value in each epoch, with batches weighted by their size. The names of
        those on `validation_data` begin with `val_`.
    """
    metrics = {} if metrics is None else metrics
    tally = Tally(require_session(session), metrics)
    train_ops = fetching.leaves(train_op, graph_of_names(session))
    tensors = [*tally.fetches, *train_ops]
    if not tensors:
        raise errors.ValueError("fit needs an op to run")
    named = [loss] if isinstance(loss := metrics.get("loss"), Tensor) else []
    job = Job(session, tensors, feed_dict, losses_of(tensors, named) if stop_on_nan else ())
    graph = tensors[0].graph
    seed = optional_whole(graph.random_seed if seed is None else seed, "seed")
    require_count("epochs", epochs, 0)
    _check_iterables(data, validation_data, batch_size, epochs, steps_per_epoch)
    source = source_of(job, data, batch_size, steps_per_epoch)
    steps = np.array(source.steps or 0)
    if placement_of(session).spans_hosts and len(set(hosts.from_each(steps))) > 1:
        raise errors.ValueError(
            "the processes' shares of the data make different numbers of batches"
        )
    validation = _validation(session, metrics, validation_data, batch_size, validation_feed_dict)
    state, listeners = FitState(session, graph), as_callbacks(callbacks)
    backup = _backup(state, listeners, checkpoint_dir, checkpoint_steps)

    loop = Epochs(state, source, tally, validation, listeners, backup, shuffle, seed)
    loop.run(epochs, progress)
    return state.history


def _check_iterables(
    data: Data, validation_data: Data | None, batch_size: Any, epochs: int, steps: Any
) -> None:
    for what, given, passes in (
        ("data", data, 1 if steps else epochs),
        ("validation_data", validation_data, epochs),
    ):
        if isinstance(given, Iterator) and passes > 1:
            raise errors.ValueError(
                f"{what} is an iterator, which gives its batches only once; "
                "pass a list, or a function that makes the iterator"
            )
    takes_size = isinstance(data, Mapping) or isinstance(validation_data, Mapping)
    if batch_size is not None and not takes_size and not hasattr(data, "shape"):
        raise errors.ValueError("batch_size is for arrays in a dict; an iterable gives its batches")


def _validation(
    session: Session, metrics: Metrics, data: Data | None, batch_size: int | None, feed: Feed | None
) -> Evaluation | None:
    if data is None:
        if feed is not None:
            raise errors.ValueError("validation_feed_dict needs validation_data")
        return None
    for name in metrics:
        if f"{VALIDATION}{name}" in metrics:
            raise errors.ValueError(f"the name '{VALIDATION}{name}' is needed for validation")
    validation = Evaluation(session, metrics, data, batch_size, feed, "validation_data")
    validation.check()
    return validation


def _backup(
    state: FitState, callbacks: Sequence[Callback], folder: PathLike | None, steps: int | None
) -> Backup | None:
    folders = [item.folder for item in callbacks if isinstance(item, BestCheckpoint)]
    folders += [] if folder is None else [as_path(folder)]
    if len({path.resolve() for path in folders}) < len(folders):
        raise errors.ValueError("each BestCheckpoint needs a folder of its own, not checkpoint_dir")
    if steps is not None:
        require_count("checkpoint_steps", steps, 1)
    if folder is None:
        if steps is not None:
            raise errors.ValueError("checkpoint_steps needs a checkpoint_dir")
        return None
    return Backup(state, folder, steps)
