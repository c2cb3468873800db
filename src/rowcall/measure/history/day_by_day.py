"""Counts pieces of history by day, in as few statements as their size allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rowcall.core.history.coverage import Piece
from rowcall.core.model.measurements import Counted
from rowcall.measure.counting.planner import MOST_CELLS, MOST_SEGMENTS, SPANS_PER_INDEXED_STATEMENT
from rowcall.measure.counting.reading import Part, Reading
from rowcall.measure.history.dated_files import MOST_DAYS_OPEN, Opener, Stretch
from rowcall.measure.sides.pair import Pair

DAYS_AT_ONCE = 3660
# This leaves room for days that have more segments than any before them.
CELLS_AT_ONCE = MOST_CELLS // 4
# With an index the planner writes a statement for each month. That costs the server less for each
# row and more for each day, so it is used only from so many rows in all, and a day.
MANY_ROWS = 500_000
MANY_A_DAY = 500


class Batch(NamedTuple):
    pieces: list[Piece]
    # It has their days until the next batch is asked for.
    pair: Pair
    counted: Counted


@dataclass
class DayByDay:
    reading: Reading
    opener: Opener
    # The most segments that a day was seen to have; None if none has been counted yet.
    segments: int | None

    def count(self, pieces: Sequence[Piece], far: Sequence[Stretch], rows: int) -> Iterator[Batch]:
        """Counts pieces of about `rows` rows in batches, and the `far` stretches with the first.

        The newest go first, since they tend to have the most segments.
        """
        left = sorted(pieces, key=lambda piece: piece.first)
        days = sum(len(piece.stretches) for piece in pieces)
        is_busy = rows >= max(MANY_ROWS, MANY_A_DAY * days)
        while left or far:
            batch = self._newest_of(left)
            stretches = [*far, *(stretch for piece in batch for stretch in piece.stretches)]
            with self.opener.opened(stretches) as pair:
                yield Batch(batch, pair, self._count(pair, batch, stretches, is_busy=is_busy))
            del left[len(left) - len(batch) :]
            far = ()

    def _count(
        self, pair: Pair, batch: Sequence[Piece], stretches: Sequence[Stretch], *, is_busy: bool
    ) -> Counted:
        if batch and batch[-1].first <= pair.check.rules.last_purged_day(self.reading.clock()):
            # No source is left to show that a purged day's keys repeat.
            pair = replace(pair, target=pair.target.counting_keys())
        if not is_busy and len(stretches) > SPANS_PER_INDEXED_STATEMENT:
            pair = pair.each(lambda dataset: replace(dataset, has_sparse_days=True))
        counted = self.reading.count(pair, Part.of_stretches(pair, stretches))
        if pair.source.by:
            cells = (*counted.source.values(), *counted.target.values())
            self.segments = max([self.segments or 0, *map(len, cells)]) or None
        return counted

    def _newest_of(self, pieces: Sequence[Piece]) -> list[Piece]:
        """Gives as many of the last pieces as can be counted at once, and at least one."""
        segments = (self.segments or MOST_SEGMENTS) if self.opener.pair.source.by else 1
        days = MOST_DAYS_OPEN if self.opener.dated_sides else DAYS_AT_ONCE
        room = min(CELLS_AT_ONCE // segments, days)
        batch: list[Piece] = []
        for piece in reversed(pieces):
            room -= len(piece.stretches)
            if batch and room < 0:
                break
            batch.append(piece)
        return batch
