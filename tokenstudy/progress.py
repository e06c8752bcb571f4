"""How long steps say how far they are, without knowing who is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[float, float], None]

_listeners: list[Listener] = []


def advance(done: float, total: float) -> None:
    """Report that `done` of `total` units of the running step are finished. Cheap enough for every batch."""
    for listener in _listeners:
        listener(done, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
