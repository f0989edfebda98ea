"""`tensorstream ruby`: the user's own Ruby, in which `require "tensor_stream"` finds ours."""

import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tensorstream_jax import _ruby, errors

LIBRARY = Path(_ruby.__file__).resolve().with_name("lib")


def run_ruby(arguments: Sequence[str], lib: bool) -> str:
    return str(LIBRARY) if lib else _become_ruby(arguments)


def _become_ruby(arguments: Sequence[str]) -> NoReturn:
    """So that its signals and its exit status are the command's."""
    ruby = shutil.which("ruby")
    if ruby is None:
        raise errors.FailedPreconditionError(
            "there is no `ruby` on the PATH; install Ruby 2.6 or later, or add its folder to PATH"
        )
    folders = os.pathsep.join(filter(None, [str(LIBRARY), os.environ.get("RUBYLIB")]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Ruby would inherit that Python ignores it.
    settings = {"TENSORSTREAM_PYTHON": sys.executable, **os.environ, "RUBYLIB": folders}
    os.execve(ruby, [ruby, *arguments], settings)
