"""Works on the two sides of a check at the same time."""

from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeVar

from rowcall.config.settings import Check
from rowcall.connectors.connections import Connections, blaming
from rowcall.errors import CountError

T = TypeVar("T")
# The index of each side, wherever the two stand in a sequence.
SOURCE = 0
TARGET = 1


def on_both_sides(check: Check, connections: Connections, work: Callable[[int], T]) -> tuple[T, T]:
    """Calls `work` with SOURCE and with TARGET. An error names its side."""

    def on(index: int) -> T:
        with blaming(check.sides[index]):
            return work(index)

    target = connections.for_sides.submit(on, TARGET)
    try:
        source = on(SOURCE)
    except CountError:
        wait([target])
        raise
    return source, target.result()
