"""Messages over two pipes: the sizes of both parts, then JSON, then the arrays it points to."""

import os
import select
import struct
import threading
import time
from typing import Any

import orjson

_SIZES = struct.Struct("<QQ")
# In a loop the next request comes this soon, and a process that has slept is slow to serve it.
_SECONDS_AWAKE = 200e-6


class Channel:
    """Either pipe's end means that Ruby is gone, and ends this process.

    Attributes:
        sending: Held while a message is written. XLA's threads print too.
    """

    def __init__(self, requests: int, replies: int) -> None:
        for descriptor in (requests, replies):
            os.set_inheritable(descriptor, False)
            os.set_blocking(descriptor, True)  # Ruby 3 makes pipes that are not.
        self._reader, self._writer = os.fdopen(requests, "rb"), os.fdopen(replies, "wb")
        self._requests = select.poll()
        self._requests.register(requests, select.POLLIN)
        self.sending = threading.Lock()

    def receive(self) -> tuple[list[Any], bytes]:
        until = time.perf_counter() + _SECONDS_AWAKE
        while not self._requests.poll(0) and time.perf_counter() < until:
            os.sched_yield()
        text_size, packed_size = _SIZES.unpack(self._read(_SIZES.size))
        return orjson.loads(self._read(text_size)), self._read(packed_size)

    def send(self, message: list[Any], packed: bytes | bytearray = b"") -> None:
        text = orjson.dumps(message)
        try:
            with self.sending:
                self._writer.write(_SIZES.pack(len(text), len(packed)) + text)
                self._writer.write(packed)
                self._writer.flush()
        except BrokenPipeError:
            os._exit(0)

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            os._exit(0)
        return data
