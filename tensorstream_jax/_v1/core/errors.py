"""TensorFlow's errors. Each is also the engine's error of its meaning, where there is one."""

import errno
from typing import Any

from tensorstream_jax import errors

__all__ = [
    "AlreadyExistsError", "CancelledError", "DataLossError", "FailedPreconditionError",
    "InternalError", "InvalidArgumentError", "NotFoundError", "OpError", "OutOfRangeError",
    "PermissionDeniedError", "ResourceExhaustedError", "UnimplementedError", "UnknownError",
]  # fmt: skip


class OpError(errors.TensorStreamError):
    """A run or a file operation failed. Made from a message, or `(node_def, op, message)`."""

    def __init__(self, *args: Any) -> None:
        self.node_def, self.op, self.message = args[:3] if len(args) > 2 else (None, None, *args)
        super().__init__(self.message)


class InvalidArgumentError(OpError, errors.InvalidArgumentError):
    """A value or shape does not fit, or a placeholder was not fed."""


class FailedPreconditionError(OpError, errors.FailedPreconditionError):
    """A variable or an iterator is not initialised."""


class ResourceExhaustedError(OpError, errors.ResourceExhaustedError):
    """A run needs more memory than the device has."""


class UnimplementedError(OpError, errors.NotImplementedError):
    """A run needs an op or option that is not supported."""


class OutOfRangeError(OpError):
    """An iterator has come to its end."""


class NotFoundError(OpError):
    """A file, or a key of a checkpoint, is missing."""


class AlreadyExistsError(OpError):
    """A file is in the way."""


class PermissionDeniedError(OpError):
    """A file may not be read or written."""


class DataLossError(OpError):
    """A file is damaged."""


class InternalError(OpError):
    """The device failed."""


class UnknownError(OpError):
    """A user's function raised during a run."""


class CancelledError(OpError):
    """Never raised, as there are no queues to cancel; programs still name it in `except`."""


class StateError(errors.TensorStreamError, RuntimeError):
    """The session is closed, or the graph is finalized."""


_OF_RUNS = {
    errors.FailedPreconditionError: FailedPreconditionError,
    errors.ResourceExhaustedError: ResourceExhaustedError,
    errors.NotImplementedError: UnimplementedError,
    errors.InvalidArgumentError: InvalidArgumentError,
    errors.ValueError: InvalidArgumentError,
    errors.TypeError: InvalidArgumentError,
}


def as_op_error(error: errors.TensorStreamError) -> OpError:
    """What TensorFlow raises where a run of the engine raised `error`."""
    if isinstance(error, OpError):
        return error
    kind = next((new for old, new in _OF_RUNS.items() if isinstance(error, old)), InternalError)
    translated: OpError = kind(str(error))
    translated.__cause__ = error.__cause__
    return translated


_OF_PYTHON = {
    ValueError: InvalidArgumentError,
    TypeError: InvalidArgumentError,
    StopIteration: OutOfRangeError,
    NotImplementedError: UnimplementedError,
    MemoryError: ResourceExhaustedError,
}


def from_users_code(error: Exception, what: str) -> OpError:
    """What TensorFlow raises where `what`, which a run has called, raised `error`."""
    kind = next((new for old, new in _OF_PYTHON.items() if isinstance(error, old)), UnknownError)
    translated: OpError = kind(f"{what} failed with {type(error).__name__}: {error}")
    return translated


_OF_FILES = {
    errno.ENOENT: NotFoundError,
    errno.ENOSPC: ResourceExhaustedError,
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), PermissionDeniedError),
    **dict.fromkeys(
        (errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY), FailedPreconditionError
    ),
}


def file_error(number: int | None, message: str) -> OpError:
    """What TensorFlow raises for the system's error of that number."""
    error: OpError = _OF_FILES.get(number or 0, UnknownError)(message)
    return error
