"""TensorFlow's errors for what goes wrong with a checkpoint's files."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from tensorstream_jax import errors
from tensorstream_jax._formats.checkpoint.entries import NotSaved
from tensorstream_jax._formats.tensorflow.schemas import Damaged
from tensorstream_jax._v1.core import errors as tf


@contextmanager
def as_file_errors(unfit: type[Exception] = tf.InvalidArgumentError) -> Iterator[None]:
    """A block that raises TensorFlow's errors, and `unfit` for the engine's `ValueError`."""
    try:
        yield
    except NotSaved as error:
        raise tf.NotFoundError(str(error)) from None
    except Damaged as error:
        raise tf.DataLossError(str(error)) from None
    except errors.ValueError as error:
        raise unfit(str(error)) from None
    except errors.OSError as error:
        number = getattr(error.__context__, "errno", errno.ENOENT)
        raise tf.file_error(number, str(error)) from None
    except errors.TensorStreamError as error:
        raise tf.as_op_error(error) from None
