"""The errors that the package raises. Each is also the builtin of its name, where one exists."""

import builtins

__all__ = [
    "FailedPreconditionError",
    "ImportError",
    "InvalidArgumentError",
    "KeyError",
    "NotImplementedError",
    "OSError",
    "ResourceExhaustedError",
    "TensorStreamError",
    "TypeError",
    "ValueError",
]


class TensorStreamError(Exception):
    """The base of every error that the package raises."""


class ValueError(TensorStreamError, builtins.ValueError):
    """An argument, shape, dtype or file does not fit."""


class TypeError(TensorStreamError, builtins.TypeError):
    """An object is of a kind that cannot be used here."""


class KeyError(TensorStreamError, builtins.KeyError):
    """No node or variable has that name."""

    # The builtin prints the repr of its argument, which would quote the whole message.
    __str__ = Exception.__str__


class NotImplementedError(TensorStreamError, builtins.NotImplementedError):
    """An op or option is not supported."""


class ImportError(TensorStreamError, builtins.ImportError):
    """A feature needs a package that is not installed."""


class OSError(TensorStreamError, builtins.OSError):
    """A file cannot be read or written."""


class InvalidArgumentError(TensorStreamError):
    """A value failed a check: an index out of range, an assertion, a NaN."""


class FailedPreconditionError(TensorStreamError):
    """Something must happen first: a variable is uninitialised, or the session is closed."""


class ResourceExhaustedError(TensorStreamError, MemoryError):
    """A run needs more memory than the device has."""
