"""Measures a dataset once in a run, however many checks compare it."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, TypeVar

from rowcall.config.settings import Check, Side

T = TypeVar("T")


class SharedDatasets:
    """Keeps the answers for the sides that several of a run's checks have, and for no others."""

    def __init__(self, checks: Iterable[Check]) -> None:
        sides = [_identity(side) for check in checks for side in check.sides]
        self._order = {side: n for n, (side, uses) in enumerate(Counter(sides).items()) if uses > 1}
        self._answers: dict[tuple[Side, Hashable], Future[Any]] = {}
        self._lock = threading.Lock()

    def rank(self, sides: Iterable[Side]) -> int:
        """Sorts checks that share a side together, so their other sides are read soon after."""
        return min(self._order.get(_identity(side), sys.maxsize) for side in sides)

    def once(self, side: Side, question: Hashable, measure: Callable[[], T]) -> T:
        """Calls `measure` unless another check has put the same question to the same side."""
        if _identity(side) not in self._order:
            return measure()
        mine: Future[T] = Future()
        with self._lock:
            answer: Future[T] = self._answers.setdefault((_identity(side), question), mine)
        if answer is mine:
            try:
                mine.set_result(measure())
            except BaseException as error:
                mine.set_exception(error)
        return answer.result()


def _identity(side: Side) -> Side:
    return replace(side, role="")
