"""The blocks that are open while a graph is built."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class OpenScopes(threading.local):
    """One graph's innermost scopes, as the current thread sees them."""

    def __init__(self) -> None:
        self.name = ""
        self.device = "default"
        self.controls: tuple[Any, ...] = ()  # Nodes.
        self.variables: Any = None  # A `VariableScope`, which a later layer defines.
        self.internal = False

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenScopes, ()  # No block is open on a copy.

    @contextmanager
    def changed(self, **scopes: Any) -> Iterator[None]:
        outer = {key: getattr(self, key) for key in scopes}
        vars(self).update(scopes)
        try:
            yield
        finally:
            vars(self).update(outer)
