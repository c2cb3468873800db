"""Measures a dataset once in a run, however many checks compare it."""

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, TypeVar

from rowcall.config.settings import Check, Side

T = TypeVar("T")


class SharedDatasets:
    """Keeps the answers for the sides that several of a run's checks have, and for no others."""

    def __init__(self, checks: Iterable[Check]) -> None:
        alike = defaultdict(list)
        for side in (side for check in checks for side in check.sides):
            alike[replace(side, role="")].append(side)
        # The sides that are the same dataset have the same number.
        shared = enumerate(sides for sides in alike.values() if len(sides) > 1)
        self._numbers = {side: number for number, sides in shared for side in sides}
        self._answers: dict[tuple[int, Hashable], Future[Any]] = {}
        self._lock = threading.Lock()

    def rank(self, sides: Iterable[Side]) -> int:
        """Sorts checks that share a side together, so their other sides are read soon after."""
        return min(self._numbers.get(side, sys.maxsize) for side in sides)

    def once(self, side: Side, question: Hashable, measure: Callable[[], T]) -> T:
        """Calls `measure` unless another check has put the same question to the same side."""
        if side not in self._numbers:
            return measure()
        mine: Future[T] = Future()
        with self._lock:
            answer: Future[T] = self._answers.setdefault((self._numbers[side], question), mine)
        if answer is mine:
            try:
                mine.set_result(measure())
            except BaseException as error:
                mine.set_exception(error)
        return answer.result()
