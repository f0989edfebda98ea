"""The child that Ruby starts, with the two ends of its pipes as descriptors 3 and 4."""

import os
import select
import threading

from tensorstream_jax._ruby.channel import Channel
from tensorstream_jax._ruby.server import Server

_REQUESTS, _REPLIES = 3, 4
_MILLISECONDS_BETWEEN_LOOKS = 500


def _end_with_parent(parent: int) -> None:
    """Also in the middle of a call, and if a forked worker of Ruby's keeps the pipe open."""
    hang_up = select.poll()
    hang_up.register(_REQUESTS, select.POLLHUP)
    while not hang_up.poll(_MILLISECONDS_BETWEEN_LOOKS) and os.getppid() == parent:
        pass
    os._exit(0)


if __name__ == "__main__":
    # Each forked worker of Ruby's has a child, and the first would take most of a GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    Server(Channel(_REQUESTS, _REPLIES)).serve()
