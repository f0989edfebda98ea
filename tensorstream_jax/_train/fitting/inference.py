"""One pass over data without training."""

from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._formats.checkpoint.progress import Place
from tensorstream_jax._runtime.planning import fetches as fetching
from tensorstream_jax._runtime.session import Session, graph_of_names, require_session
from tensorstream_jax._train.fitting.job import Feed, Job
from tensorstream_jax._train.fitting.sources import Data, source_of
from tensorstream_jax._train.fitting.tally import Metrics, Tally


class Evaluation:
    """Metrics on one data set, which is placed once, for any number of passes."""

    def __init__(
        self,
        session: Session,
        metrics: Metrics,
        data: Data,
        batch_size: int | None,
        feed_dict: Feed | None,
        what: str = "data",
    ) -> None:
        self._tally = Tally(session, metrics)
        if not self._tally.fetches:
            raise errors.ValueError(f"there are no metrics to compute on {what}")
        self._job = Job(session, self._tally.fetches, feed_dict)
        self._source = source_of(self._job, data, batch_size, what=what)

    def check(self) -> None:
        """Try the first batch now, since the first pass may be hours away."""
        self._job.require_feeds(self._source.peek())

    def run(self) -> dict[str, float]:
        with self._tally.apart():
            for chunk, batch_size in self._source.run(Place()):
                self._tally.add(chunk.results, chunk.steps, batch_size)
            return self._tally.results()


def evaluate(
    session: Session,
    metrics: Metrics,
    data: Data,
    *,
    batch_size: int | None = 32,
    feed_dict: Feed | None = None,
) -> dict[str, float]:
    """Each metric over all of `data`, in which every row counts equally.

    The arguments are those of `fit`. Streaming metrics count from nothing, and are left as they
    were found.
    """
    return Evaluation(require_session(session), metrics, data, batch_size, feed_dict).run()


def predict(
    session: Session,
    fetches: Any,
    data: Data,
    *,
    batch_size: int | None = 32,
    feed_dict: Feed | None = None,
) -> Any:
    """The values of `fetches` for every row of `data`, in order, computed batch by batch.

    `fetches` may be nested, as for `Session.run`. Each must have one row for each of a batch's.
    The other arguments are those of `fit`.
    """
    tensors = fetching.leaves(fetches, graph_of_names(require_session(session)))
    if not tensors:
        raise errors.ValueError("there is nothing to fetch")
    job = Job(session, tensors, feed_dict)
    parts: list[list[Any]] = [[] for _ in tensors]
    for chunk, rows in source_of(job, data, batch_size).run(Place()):
        for tensor, found, values in zip(tensors, parts, chunk.results):
            shape = values.shape[1:] if isinstance(values, np.ndarray) else ()
            if shape[:1] != (rows,):
                raise errors.ValueError(
                    f"{tensor.name!r} has shape {list(shape)} for a batch of {rows} rows, but "
                    "predict needs a row for each; evaluate averages scalars"
                )
            if found and found[0].shape[1:] != shape[1:]:
                raise errors.ValueError(
                    f"the rows of {tensor.name!r} have shape {list(found[0].shape[1:])} in one "
                    f"batch and {list(shape[1:])} in another, and cannot be joined"
                )
            found.append(values.reshape(chunk.steps * rows, *shape[1:]))
    return fetching.restructure(fetches, map(np.concatenate, parts))
