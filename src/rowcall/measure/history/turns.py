"""Takes history's pieces in turn, within the rows that a day may read and a statement's timeout."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice, takewhile
from typing import TypeVar

from rowcall.config.settings import Side
from rowcall.core.days import DAY, DaySet
from rowcall.core.due import FIRST_PLAUSIBLE, history_days
from rowcall.core.history.coverage import Coverage, Piece, days_of, months
from rowcall.core.model.rules import EPOCH_DAYS
from rowcall.errors import TooMuchError
from rowcall.measure.counting.reading import Reading
from rowcall.measure.history.dated_files import FileExtents, Opener, Stretch
from rowcall.measure.history.day_by_day import Batch, DayByDay
from rowcall.measure.history.extents import Extents
from rowcall.measure.sides.both_sides import on_both_sides
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.pair import Pair

T = TypeVar("T")
# What one round finds decides which pieces the next one takes.
MOST_ROUNDS = 12
# So many statements of a turn may time out. That is enough to single out one day of ten years.
MOST_TIMEOUTS = 13
MONTHS_AT_ONCE = 240
LEAST_SHARE_PASSING = 0.001


class Turn:
    """One run's turn of one check's history. `coverage` grows from `before` as it goes."""

    def __init__(self, reading: Reading, pair: Pair, stored: Coverage) -> None:
        self.reading = reading
        self.pair = pair
        self.rules = pair.check.rules
        self.at = reading.clock()
        self.today = self.rules.calendar.day_of(self.at)
        first, self.last = history_days(self.rules, self.at)
        self.first_kept = max(first, FIRST_PLAUSIBLE, self.rules.last_purged_day(self.at) + DAY)
        spent = stored.pace.spent if stored.pace.spent_on == self.today else 0
        pace = stored.pace._replace(spent_on=self.today, spent=spent)
        known = stored.between(max(first, FIRST_PLAUSIBLE), self.last)
        self.before = replace(known, first=first, pace=pace)
        self.coverage = self.before
        self.compared = DaySet()
        self.timeouts: list[str] = []
        # The rows that a whole day's turns may compare, and those that are left of that.
        self.size = max(1, round(self.rules.sweep_rows * pace.share_passing))
        self._room = self.size - spent
        self.had_room = self._room > 0
        # The older days get so many rows, even if new and urgent ones have used up the rest.
        self._reserve = min(self._room, self.size // 2 + 1)
        # The rows that the last cut was made for, including those that a filter leaves out.
        self._rows_read = 0
        self._extents = list(map(self._extents_of, pair.check.sides, pair.datasets))
        dated_sides = [side for side in self._extents if isinstance(side, FileExtents)]
        self.opener = Opener(pair, reading.connections, dated_sides)
        self._by_day = DayByDay(reading, self.opener, pace.segments)

    def _extents_of(self, side: Side, dataset: Dataset) -> Extents | FileExtents:
        assert dataset.dates
        if dataset.relation.day_column:
            return FileExtents(side, dataset, self.rules.calendar)
        return Extents(dataset, dataset.dates)

    def rounds(self) -> Iterator[list[Piece]]:
        """Yields what to compare next. A stuck piece is tried once a day, and alone."""
        for piece in self.coverage.stuck:
            is_due = piece.tried_at and self.rules.calendar.day_of(piece.tried_at) < self.today
            if is_due and len(self.timeouts) < MOST_TIMEOUTS // 2:
                self.coverage = self.coverage.with_pieces([piece._replace(tried_at=None)])
                yield [piece._replace(tried_at=None)]
        urgent = self._urgent()
        self.coverage = self.coverage.with_pieces(urgent)
        for _ in range(MOST_ROUNDS):
            pieces = self._next_round(urgent)
            if not pieces:
                return
            yield pieces
            urgent = []

    def _urgent(self) -> list[Piece]:
        """Gives the oldest day, which shows a purge first, and the days about to pass retention."""
        kept = self.coverage.parts(max(self.first_kept, EPOCH_DAYS[1] + DAY), self.last)
        read = takewhile(lambda piece: piece.at, kept)
        oldest = next((min(piece.days) for piece in read if piece.days), None)
        days = [(oldest, oldest)] if oldest else []
        if self.rules.retention:
            next_run = self.rules.timetable.next(self.at)
            days.append((self.first_kept, self.rules.last_purged_day(next_run) + DAY))
        return self.untried(DaySet.of(days))

    def untried(self, days: DaySet) -> list[Piece]:
        stretches = days.without(self.compared).stretches
        parts = (part for stretch in stretches for part in self.coverage.parts(*stretch))
        return [part for part in parts if not part.tried_at]

    def _next_round(self, urgent: Sequence[Piece]) -> list[Piece]:
        taken = self.compared | days_of(urgent)
        waiting = [piece for piece in self.coverage.queue() if piece.first not in taken]
        chosen = [*urgent, *(piece for piece in waiting if piece.is_empty)]
        planned = sum(piece.rows for piece in urgent)
        last_read = max((piece.last for piece in self.before.pieces if piece.at), default=date.max)
        for piece in (piece for piece in waiting if not piece.is_empty):
            if piece.first <= last_read and self._reserve > 0:
                self._room = max(self._room, planned + self._reserve)
                self._reserve = 0
            if self._room <= planned:
                continue
            if _is_uncut(piece):
                # Only the next round knows how much room is left for it.
                return chosen if planned else [*chosen, piece]
            chosen.append(piece.newest(self._room - planned))
            planned += chosen[-1].rows
            if chosen[-1] is not piece:
                self._room = 0
        return chosen

    def in_halves(
        self, pieces: Sequence[Piece], compare: Callable[[Sequence[Piece]], Iterator[T]]
    ) -> Iterator[T]:
        """Compares some pieces. What takes too long is halved, down to a single day."""
        waiting = deque([(pieces, False)] if pieces else [])
        while waiting:
            some, is_cut = waiting.popleft()
            try:
                if not is_cut:
                    some = [part for piece in some for part in self._cut(piece)]
                    is_cut = True
                yield from compare(some)
            except TooMuchError as error:
                self.timeouts.append(str(error))
                self._by_day.segments = None
                some = [piece for piece in some if piece.first not in self.compared]
                halves = _halves(some)
                waiting += [(half, is_cut) for half in halves]
                self._give_up([] if halves else some)
                while waiting and len(self.timeouts) >= MOST_TIMEOUTS:
                    self._give_up(waiting.pop()[0])

    def _give_up(self, pieces: Sequence[Piece]) -> None:
        parts = [part for piece in pieces for part in self.before.parts(piece.first, piece.last)]
        self.coverage = self.coverage.with_pieces(part._replace(tried_at=self.at) for part in parts)

    def _cut(self, piece: Piece) -> list[Piece]:
        """Cuts an unread piece into its empty ends, and as many of its newest months as fit."""
        if not _is_uncut(piece):
            return [piece]
        sides = self.on_both(lambda side: side.within(piece.first, piece.last))
        ends = list(filter(None, sides))
        if not ends:
            return [piece]
        oldest = min(first for first, _ in ends)
        newest = max(last for _, last in ends)
        first = [*islice(months(oldest, newest), MONTHS_AT_ONCE)][-1].first
        room = self._room if self._room > 0 else self.size // 2 + 1
        to_read = round(room / self.coverage.pace.share_passing)
        reach = self.on_both(
            lambda side: side.reach(first, newest, to_read if side.is_indexed else room)
        )
        start = max(reach)
        if start > first:
            self._room = 0
        self._rows_read = to_read if first < start < newest else 0
        empty = [Piece(piece.first, oldest - DAY), Piece(newest + DAY, piece.last)]
        return [*months(start, newest), *(end for end in empty if end.length > 0)]

    def count(self, pieces: Sequence[Piece], more: Sequence[Stretch]) -> Iterator[Batch]:
        """Counts pieces in batches, and gives each with what it holds. `more` go with the first."""
        rows = 0
        filled = []
        expected = sum(piece.rows for piece in pieces) + self._rows_read
        for batch in self._by_day.count(pieces, more, expected):
            seen = []
            for piece in batch.pieces:
                days = batch.counted.days_with_rows(first for first, _ in piece.stretches)
                if days and not piece.is_within_a_month:
                    filled.append(piece)
                else:
                    seen.append(Piece(piece.first, piece.last, self.at).holding(days))
            yield batch._replace(pieces=seen)
            rows += sum(piece.rows for piece in seen)
        self._spend(rows)
        # A long piece that was empty has rows now, and is cut up at once.
        unread = [Piece(piece.first, piece.last) for piece in filled]
        self.coverage = self.coverage.with_pieces(unread)
        if any(piece.at for piece in filled):
            yield from self.count([part for piece in unread for part in self._cut(piece)], ())

    def note_compared(self, pieces: Sequence[Piece]) -> None:
        self.coverage = self.coverage.with_pieces(pieces)
        self.compared |= days_of(pieces)

    def _spend(self, rows: int) -> None:
        """Notes a round's rows. Later turns are smaller if filters left out most of those read."""
        pace = self.coverage.pace
        pace = pace._replace(spent=pace.spent + rows, segments=self._by_day.segments)
        is_filtered = any(side.dataset.filters and side.is_indexed for side in self._extents)
        if self._rows_read and is_filtered:
            share = min(1, max(LEAST_SHARE_PASSING, rows / self._rows_read))
            pace = pace._replace(share_passing=share)
        self.coverage = replace(self.coverage, pace=pace)
        self._room -= rows
        self._rows_read = 0

    def on_both(self, ask: Callable[[Extents | FileExtents], T]) -> tuple[T, T]:
        connections = self.reading.connections
        return on_both_sides(self.pair.check, connections, lambda side: ask(self._extents[side]))


def _is_uncut(piece: Piece) -> bool:
    return not piece.at and piece.length > 1


def _halves(pieces: Sequence[Piece]) -> list[Sequence[Piece]]:
    if len(pieces) > 1:
        return [pieces[len(pieces) // 2 :], pieces[: len(pieces) // 2]]
    if not pieces or pieces[0].length == 1:
        return []
    piece = pieces[0]
    middle = piece.first + piece.length // 2 * DAY
    return [[piece.part(middle, piece.last)], [piece.part(piece.first, middle - DAY)]]
