"""Whether this process can use XLA at all. A fork copies XLA's locks, but not its threads."""

import os

from tensorstream_jax import errors

has_started = False
is_forked = False


def note_start() -> None:
    """Call before anything that starts XLA."""
    global has_started
    has_started = True


def fork_error() -> Exception:
    return errors.FailedPreconditionError(
        "this process was forked after XLA had started, so it cannot compute; start workers with "
        'multiprocessing.get_context("spawn") instead'
    )


def _note_fork() -> None:
    global is_forked
    is_forked = has_started


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=_note_fork)
