"""Message classes whose library would slow down importing this namespace."""

from collections.abc import Callable
from typing import Any


def deferred(name: str, find: Callable[[str], Any]) -> Any:
    """Stands for the class `find(name)`, which is looked up when it is used."""

    class Deferred(type):
        def __call__(cls, **fields: Any) -> Any:
            return find(name)(**fields)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, find(name))

        def __getattr__(cls, member: str) -> Any:
            if member.startswith("_"):
                raise AttributeError(member)
            return getattr(find(name), member)

    return Deferred(name, (), {})
