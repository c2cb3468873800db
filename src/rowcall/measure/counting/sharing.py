"""Measures a dataset once in a run, however many checks compare it."""

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from rowcall.config.settings import Check, Side, Subject
from rowcall.connectors.turns import Turns
from rowcall.core.model.measures import Measures
from rowcall.measure.counting.tally import Buckets, add_to
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Span

# When the reading began, and what it gave.
Answer = tuple[datetime, Buckets]


class Question(NamedTuple):
    """What a check wants measured of one side, in a form that can be compared between checks.

    `rows` says which rows and segments. Each other part is empty if it is not wanted.
    """

    rows: Hashable
    sums: Hashable
    key: Hashable
    values: Hashable
    counts_keys: bool
    slices: int

    @classmethod
    def of(cls, dataset: Dataset, spans: Sequence[Span], *, undated: bool) -> "Question":
        key = dataset.key
        values = dataset.values
        rows = dataset.relation.sql, dataset.dates, tuple(spans), undated, tuple(dataset.by)
        in_sql = key and key.is_hashed_in_sql and dataset.spelling.sql_of(key.hash)
        both = zip(values.texts, values.fields, strict=True) if values else ()
        return cls(
            rows,
            tuple(dataset.sums),
            in_sql or (key and (*key.parts, key.is_strict)),
            tuple(text or field for text, field in both),
            dataset.counts_keys,
            dataset.slices,
        )

    def is_part_of(self, other: "Question") -> bool:
        """Tells whether the answer to `other` has all that this question asks for."""
        return all(not mine or mine == theirs for mine, theirs in zip(self, other, strict=True))


class SharedDatasets:
    """Keeps the answers for the sides that several of a run's checks have, until all are done."""

    def __init__(self, checks: Iterable[Check]) -> None:
        readers = defaultdict[Side, set[str]](set)
        sides = list[tuple[Side, Side]]()
        for check in checks:
            for side in check.sides:
                rows = _rows_of(side)
                readers[rows].add(check.name)
                sides.append((side, rows))
        # Each set of rows that several checks read gets a number, under which its answers are kept.
        numbers = {rows: number for number, rows in enumerate(readers) if len(readers[rows]) > 1}
        self._numbers = {side: numbers[rows] for side, rows in sides if rows in numbers}
        self._readers = {number: readers[rows] for rows, number in numbers.items()}
        self._answers: dict[int, dict[Question, Future[Answer]]] = defaultdict(dict)
        self._changed = threading.Condition()

    def rank(self, check: Subject) -> tuple[str, int]:
        """Sorts checks that share a side together, and each hop after those that it waits for."""
        if check.hop:
            return check.hop.chain, len(check.hop.path)
        return "", min(self._numbers.get(side, sys.maxsize) for side in check.sides)

    def done(self, check: Subject) -> None:
        with self._changed:
            for number in {self._numbers[side] for side in check.sides if side in self._numbers}:
                self._readers[number].discard(check.name)
                if not self._readers[number]:
                    self._answers.pop(number, None)
            self._changed.notify_all()

    def is_shared(self, side: Side) -> bool:
        return side in self._numbers

    def wait_for_the_hop_before(self, check: Check, asked: Question, turns: Turns) -> None:
        """Lets that hop ask first, since it may need more measures of the stage that they share."""
        number = self._numbers[check.source]
        before = check.hop.earlier[-1:] if check.hop else []

        def has_asked() -> bool:
            with self._changed:
                is_done = self._readers[number].isdisjoint(before)
                return is_done or any(other.rows == asked.rows for other in self._answers[number])

        if not has_asked():
            with turns.given_up(), self._changed:
                self._changed.wait_for(has_asked)

    def once(self, side: Side, asked: Question, read: Callable[[], Answer]) -> Answer:
        """Calls `read` unless another check has asked the same side as much, or more."""
        mine = Future[Answer]()
        with self._changed:
            answers = self._answers[self._numbers[side]]
            answered = next(filter(asked.is_part_of, answers), asked)
            answer = answers.setdefault(answered, mine)
            self._changed.notify_all()
        if answer is mine:
            try:
                mine.set_result(read())
            except BaseException as error:
                mine.set_exception(error)
        at, buckets = answer.result()
        return at, buckets if answered == asked else _narrowed(buckets, answered, asked)


def _rows_of(side: Side) -> Side:
    return replace(side.without_keys_or_values(), role="", stage=None, by=(), sums=())


def _narrowed(buckets: Buckets, answered: Question, asked: Question) -> Buckets:
    """Takes out of an answer what was not asked for."""
    has_keys = asked.key and asked.counts_keys == answered.counts_keys
    narrowed: Buckets = {}
    for bucket, cell in buckets.items():
        narrowed[bucket] = {}
        for values, found in cell.items():
            if answered.slices and not asked.slices:
                values = values[:-1]
            measures = Measures(
                found.rows,
                found.keys if has_keys else None,
                found.sums if asked.sums else (),
                found.checksum if asked.key else None,
                found.values if asked.values else None,
            )
            add_to(narrowed[bucket], values, measures)
    return narrowed
