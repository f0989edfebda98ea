"""What a checkpoint holds beside the variables, so that a run can go on where it was."""

import reprlib
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from tensorstream_jax import errors

ShufflerState = dict[str, Any]  # NumPy's own record of a PCG64 generator.


@dataclass
class Place:
    """How far one `fit` has come.

    Attributes:
        epoch: The epochs that are complete, whose metrics are in `history`.
        step: The steps so far, of which `batch` are in the open epoch.
        batching: How the data is cut. The open epoch means nothing for data that is cut otherwise.
        order: The shuffler from before the open epoch.
        passes: How often an iterable has run out; `taken` batches have come from it since.
        tally: The metrics of the open epoch so far, over `rows` rows.
    """

    epoch: int = 0
    step: int = 0
    batch: int = 0
    batching: str = ""
    order: ShufflerState | None = None
    passes: int = 0
    taken: int = 0
    rows: int = 0
    tally: dict[str, list[float]] = field(default_factory=dict)
    history: dict[str, list[float]] = field(default_factory=dict)


@dataclass
class Progress:
    """Where a session is in its sequences.

    Attributes:
        random_runs: How often each seeded random op has run, by its position among the graph's.
        shufflers: By their seed, as text.
        fit: The one that is under way.
    """

    random_runs: list[int] = field(default_factory=list)
    shufflers: dict[str, ShufflerState] = field(default_factory=dict)
    fit: Place | None = None

    def as_fields(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}


def shuffler(state: ShufflerState) -> np.random.Generator:
    bits = np.random.PCG64()
    bits.state = state  # type: ignore[assignment]
    return np.random.Generator(bits)


def read_progress(fields: Any) -> Progress:
    """The inverse of `Progress.as_fields`. A later release's further keys are ignored."""
    try:
        return Progress(
            list(map(_count, fields.get("random_runs", []))),
            {str(seed): _state(state) for seed, state in fields.get("shufflers", {}).items()},
            _place(fields["fit"]) if "fit" in fields else None,
        )
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise errors.ValueError(f"its `progress` is damaged: {reprlib.repr(fields)}") from None


def _place(fields: Any) -> Place:
    counts: dict[str, Any] = {
        key: _count(fields[key]) for key in ("epoch", "step", "batch", "passes", "taken", "rows")
    }
    return Place(
        **counts,
        batching=str(fields["batching"]),
        order=None if fields["order"] is None else _state(fields["order"]),
        tally=_series(fields["tally"]),
        history=_series(fields["history"]),
    )


def _count(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**62:
        raise ValueError(value)
    return value


def _state(state: Any) -> ShufflerState:
    return dict(shuffler(state).bit_generator.state)


def _series(fields: Any) -> dict[str, list[float]]:
    return {str(name): list(map(float, values)) for name, values in fields.items()}
