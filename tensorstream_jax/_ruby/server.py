"""Answering Ruby's requests, one at a time. `lib/tensor_stream/bridge/client.rb` asks."""

import io
import os
import signal
import sys
import tempfile
import traceback
import warnings
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from tensorstream_jax import errors
from tensorstream_jax._ruby import names
from tensorstream_jax._ruby.calls import Call, perform
from tensorstream_jax._ruby.channel import Channel
from tensorstream_jax._ruby.values import Symbol, Values, plain_text


class _RubysOutput(io.TextIOBase):
    """Ruby writes this text itself, so that it keeps its place among Ruby's own."""

    def __init__(self, channel: Channel, stream: str) -> None:
        self._channel, self._stream = channel, stream

    def write(self, text: str) -> int:
        self._channel.send([self._stream, plain_text(text)])
        return len(text)

    def isatty(self) -> bool:
        """Whether to draw progress bars. This process has Ruby's descriptors."""
        return os.isatty(1 if self._stream == "stdout" else 2)


class Server:
    """Ruby's main thread is served by ours, and each other by one of its own.

    So default graphs and scopes are apart in Ruby's threads, as they are in Python's.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel, self._values = channel, Values(self._function)
        self._scopes: dict[int, AbstractContextManager[Any]] = {}  # By the number of their block.
        self._dropped: list[int] = []
        self._interruptible = self._on_main_thread = False

    def serve(self) -> NoReturn:
        sys.stdout = _RubysOutput(self._channel, "stdout")
        sys.stderr = _RubysOutput(self._channel, "stderr")
        warnings.showwarning = lambda text, _, file, line, *__: print(
            f"{file}:{line}: warning: {text}", file=sys.stderr
        )
        # A fed double may exceed float32, which Python's own feeds pass over too.
        warnings.filterwarnings("ignore", "overflow", module=Values.__module__)
        signal.signal(signal.SIGINT, self._interrupt)
        sys.unraisablehook = self._on_ignored_error
        self._channel.send(["value", [names.outline(), names.methods()], []])
        while True:
            message, packed = self._channel.receive()
            thread = self._values.read(message[1], packed)
            self._on_main_thread = thread is None
            if thread is None:
                self._answer(message, packed)
            else:
                thread.submit(self._answer, message, packed).result()

    def _interrupt(self, *_: object) -> None:
        """Ruby has stopped waiting. A message must not be cut short, so this may do nothing."""
        if self._interruptible and not self._channel.sending.locked():
            self._interruptible = False
            raise KeyboardInterrupt

    def _on_ignored_error(self, ignored: Any) -> None:
        """Python drops what is raised within a garbage collection. Ruby will signal again."""
        if ignored.exc_type is KeyboardInterrupt:
            self._interruptible = True
        else:
            sys.__unraisablehook__(ignored)

    def _answer(self, message: list[Any], packed: bytes) -> None:
        verb, _, released, *request = message
        out = bytearray()
        try:
            kind, value = self._result(verb, request, packed)
            reply = self._values.write(value, out)
        except (Exception, KeyboardInterrupt) as error:
            kind, reply = "error", _described(error)
        self._values.release(released)  # Only now, since the request may be their last use.
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
        self._channel.send([kind, reply, dropped], out)

    def _result(self, verb: str, request: list[Any], packed: bytes) -> tuple[str, Any]:
        if verb == "thread":
            return "value", ThreadPoolExecutor(1)
        if verb == "leave":
            scope = self._scopes.pop(request[0], None)
            return "value", scope and scope.__exit__(None, None, None)
        folder, file, line, target, name, arguments, keywords, block = request
        read = self._values.read
        _enter(read(folder, packed))
        options = {
            key: self._values.read_hash(item["hash"], packed, is_feed=True)
            if "feed" in key and type(item) is dict and "hash" in item
            else read(item, packed)
            for key, item in keywords.items()
        }
        function = None if block is None else self._function(block)
        given = read(target, packed), name, read(arguments, packed), options, function
        call = Call(*given, os.fsdecode(read(file, packed)), line)
        try:
            self._interruptible = self._on_main_thread
            result, is_scope = perform(call)
        finally:
            self._interruptible = False
        if not is_scope:
            return "value", result
        if not isinstance(result, AbstractContextManager):
            raise errors.TypeError(f"{name} takes no block")
        bound = result.__enter__()
        self._scopes[block] = result
        return "scope", bound

    def _function(self, number: int) -> Callable[..., Any]:
        def ruby_function(*arguments: Any, **keywords: Any) -> Any:
            was_interruptible, self._interruptible = self._interruptible, False
            named = {Symbol(key): value for key, value in keywords.items()}
            result = self._call_back([number, arguments, named])
            self._interruptible = was_interruptible
            return result

        weakref.finalize(ruby_function, self._dropped.append, number)
        return ruby_function

    def _call_back(self, call: list[Any]) -> Any:
        out = bytearray()
        self._channel.send(["call", self._values.write(call, out)], out)
        while True:
            message, packed = self._channel.receive()
            if message[0] == "return":
                return self._values.read(message[1], packed)
            if message[0] == "abort":  # Ruby has left the function by an exception or a jump.
                raise KeyboardInterrupt
            self._answer(message, packed)


def _enter(folder: str | bytes) -> None:
    """Each time, since the same name may now be another folder."""
    try:
        os.chdir(folder)
    except OSError:  # Ruby's has been deleted, so relative paths must lead nowhere here too.
        with tempfile.TemporaryDirectory() as deleted:
            os.chdir(deleted)


def _described(error: BaseException) -> list[str]:
    """The name of the class in Ruby, and the message."""
    kind, text = "Evaluator::EvaluatorExcecutionException", str(error)
    if isinstance(error, errors.TensorStreamError):
        kind = next(c.__name__ for c in type(error).__mro__ if c.__module__ == errors.__name__)
    elif isinstance(error, names.NoSuchMember):
        kind = "NoMethodError"
    elif isinstance(error, TypeError):  # Python's complaint about the arguments of a call.
        kind = "ArgumentError"
    else:
        text = "".join(traceback.format_exception(error))
    return [kind, plain_text(text)]
