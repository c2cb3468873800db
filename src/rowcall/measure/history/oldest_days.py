"""Finds how far the oldest days are lopsided: the target lacks them, or has a surplus on them."""

from datetime import date

from rowcall.core.days import DAY, DaySet, days_between
from rowcall.core.history.coverage import Piece
from rowcall.core.model.movement import Sides
from rowcall.core.model.rules import EPOCH_DAYS
from rowcall.errors import TooMuchError
from rowcall.measure.counting.reading import Part
from rowcall.measure.history.dated_files import FileExtents
from rowcall.measure.history.extents import Extents
from rowcall.measure.history.turns import Turn

LONGEST_STEP = 32 * DAY


class OldestDays:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._were = turn.before.lopsided.days.between(turn.before.first, turn.last)
        self._days: DaySet | None = None
        # The last lopsided day, which may lie in the lookback.
        self.last_day: date | None = None

    def lopsided(self) -> DaySet:
        """Gives the lopsided days. Finding them takes scans, so it waits until it is asked."""
        if self._days is None:
            try:
                found = self._first_and_last()
                self._days = DaySet.of(filter(None, [found]))
                self.last_day = found and found[1]
            except TooMuchError:
                self._days = self._were
        return self._days.between(self._turn.first_kept, self._turn.last)

    def pieces_to_read(self) -> list[Piece]:
        """Gives the first lopsided day if it is unread, and a turn of those that no longer are."""
        turn = self._turn
        if not self._were and all(piece.at for piece in turn.coverage.pieces):
            return []
        first = DaySet.of((day, day) for day, _ in self.lopsided().stretches)
        pieces: list[Piece] = []
        for piece in turn.untried(first | self._were.without(self.lopsided())):
            if sum(own.rows for own in pieces) < turn.size:
                pieces.append(piece)
        return pieces

    def days_answered_for(self) -> DaySet:
        """Gives the days that history's finding is about. Those that were stay so until read."""
        found = self.lopsided() if self._days else DaySet()
        return found | self._were.without(self._turn.compared)

    def _first_and_last(self) -> tuple[date, date] | None:
        source, target = self._turn.on_both(self._oldest)
        first = min(filter(None, [source, target]), default=date.max)
        if first > self._turn.last:
            return None
        if not source or not target:
            return first, self._turn.last
        if source < target:
            # The target's load may have begun in the middle of its first day.
            is_cut = self._read(target, target).get(target, Sides()).surplus < 0
            return first, target if is_cut else target - DAY
        if target < source:
            return first, self._end_of_surplus(source)
        # Both sides start on one day. A purge may have left some rows, but deletes leave most.
        oldest = self._read(first, first).get(first, Sides())
        last = self._end_of_surplus(first) if oldest.surplus >= oldest.source.rows else first
        return (first, last) if last > first else None

    def _oldest(self, extents: Extents | FileExtents) -> date | None:
        """Finds a side's oldest day, but not 1970-01-01, which only stands for "no date"."""
        ends = extents.within(self._turn.first_kept, self._turn.today)
        if ends and ends[0] in EPOCH_DAYS:
            ends = extents.within(EPOCH_DAYS[1] + DAY, self._turn.today)
        return ends[0] if ends else None

    def _end_of_surplus(self, start: date) -> date:
        """Follows a surplus from this day on, for at most a turn's rows of the source."""
        end = start - DAY
        step = DAY
        room = self._turn.size
        while start <= self._turn.last and room > 0:
            for day, sides in sorted(self._read(start, start + step - DAY).items()):
                if sides.surplus <= 0:
                    return end
                end = day
                room -= sides.source.rows
            start += step
            step = min(2 * step, LONGEST_STEP)
        return end

    def _read(self, first: date, last: date) -> dict[date, Sides]:
        """Gives the days with rows. Those that were lopsided are taken as they were last seen."""
        turn = self._turn
        days = days_between(first, min(last, turn.last))
        known = turn.coverage.days_in(self._were.between(first, last))
        unknown = [day for day in days if day not in known]
        if not unknown:
            return known
        with turn.opener.opened([(day, day) for day in unknown]) as pair:
            counted = turn.reading.count(pair, Part.of(pair, unknown))
        return known | counted.days_with_rows(unknown)
