"""What a Ruby program cannot bring about at will."""

import sys
import threading
from types import SimpleNamespace

import pytest

from tensorstream_jax._ruby.server import Server


def test_an_interrupt_that_a_finalizer_swallows_can_be_repeated(monkeypatch, capsys):
    server = Server(SimpleNamespace(sending=threading.Lock()))
    server._interruptible = True
    monkeypatch.setattr(sys, "unraisablehook", server._on_ignored_error)

    class Garbage:
        def __del__(self):
            server._interrupt()

    Garbage()
    with pytest.raises(KeyboardInterrupt):
        server._interrupt()
    assert not capsys.readouterr().err
