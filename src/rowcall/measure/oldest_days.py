"""Tells what the oldest days of a table mean: a purge of the source, or a lopsided stretch."""

from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property

from rowcall.clock import Clock
from rowcall.connectors.connections import blaming
from rowcall.core.days import DAY, DaySet, days_between
from rowcall.core.due import FIRST_PLAUSIBLE
from rowcall.core.history.coverage import Coverage, Piece, Standing
from rowcall.core.model.measurements import Counted
from rowcall.core.model.movement import a_few_of
from rowcall.core.model.results import Slot
from rowcall.measure.dates import Span
from rowcall.measure.elsewhere import may_move, slots_of, some_keys
from rowcall.measure.extents import Extents
from rowcall.measure.pair import Pair

# In some zone or other, these are the days of a timestamp of 0.
EPOCH_DAYS = date(1969, 12, 31), date(1970, 1, 1)
FEWEST_DAYS_OF_SURPLUS = 7
SAMPLE = 100


class OldestDays:
    """Each side's oldest day. It is looked up when it is first needed, since that may cost a scan.

    A source that has purged its old rows leaves the target with a surplus that is no fault.
    """

    def __init__(self, pair: Pair, clock: Clock) -> None:
        self._pair, self._clock = pair, clock
        self.extents = [Extents(one, one.dates) for one in pair.datasets if one.dates]

    @cached_property
    def _today(self) -> date:
        return self._pair.check.rules.calendar.day_of(self._clock())

    @cached_property
    def source(self) -> date | None:
        """The source's oldest day. A row that is only marked as deleted has not been purged."""
        extents, wheres = self.extents[0], len(self._pair.check.source.where)
        if len(extents.dataset.filters) > wheres:
            unmarked = replace(extents.dataset, filters=extents.dataset.filters[:wheres])
            extents = Extents(unmarked, extents.dates)
        return self._oldest(0, extents)

    @cached_property
    def target(self) -> date:
        """The target's oldest day. Without rows it is today, so all earlier days are lacking."""
        return self._oldest(1, self.extents[1]) or self._today

    def _oldest(self, side: int, extents: Extents) -> date | None:
        """Finds a side's oldest day, but not 1970-01-01, which only stands for "no date"."""
        with blaming(self._pair.check.sides[side]):
            ends = extents.within(FIRST_PLAUSIBLE, self._today)
            if ends and ends[0] in EPOCH_DAYS:
                ends = extents.within(EPOCH_DAYS[1] + DAY, self._today)
        return ends[0] if ends else None

    def is_purged(self, day: date, counted: Counted) -> bool:
        """Tells whether a purge of the source explains all that is odd about a day."""
        slot, (source, target) = Slot.of(day), counted.rows_on(day)
        if (source and target <= source) or counted.has_repeats(slot):
            return False
        if not source:
            return self._are_purged(day, day)
        found = counted.differences.get(slot)
        is_only_surplus = not (found and (found.has_missing or found.changes))
        return day == self.source and is_only_surplus and self._has_lost_its_first_rows

    def is_all_purged(self, piece: Piece) -> bool:
        is_one_sided = piece.sides is not None and not piece.sides.source.rows and piece.rows > 0
        return is_one_sided and self._are_purged(piece.first, piece.last)

    def _are_purged(self, first: date, last: date) -> bool:
        """Tells whether a purge explains that the source has no rows on these days.

        Rows of 1970-01-01 are not old ones. They have lost their date on the way.
        """
        has_epoch = first <= EPOCH_DAYS[1] and last >= EPOCH_DAYS[0]
        is_older = self.source is not None and last < self.source
        return is_older and not has_epoch and not self._are_old_rows_copies

    @cached_property
    def _has_lost_its_first_rows(self) -> bool:
        """Whether the target starts earlier than the source. If not, a surplus is of deletes."""
        assert self.source
        if self.target < self.source:
            return True
        ours, theirs = (one.earliest_on(self.source) for one in self.extents)
        return bool(ours and theirs and theirs < ours - timedelta(seconds=1))

    @cached_property
    def _are_old_rows_copies(self) -> bool:
        """Whether the source still has most of the target's older rows, under their right dates.

        It looks up a sample, and only by the source's primary key, which makes that cheap.
        """
        source, target = self._pair.datasets
        if not (self.source and source.key and source.key.is_unique and may_move(source)):
            return False
        older = Span.of(self._pair.check.rules.calendar, FIRST_PLAUSIBLE, self.source - DAY)
        keys = some_keys(target, older, SAMPLE)
        return bool(keys) and 2 * len(slots_of(source, keys)) > len(keys)

    def is_all_lacking(self, piece: Piece) -> bool:
        is_one_sided = piece.sides is not None and not piece.sides.target.rows and piece.rows > 0
        return is_one_sided and piece.last < self.target

    def standings(
        self, piece: Piece, coverage: Coverage, counted: Counted, tracked: DaySet
    ) -> dict[date, Standing]:
        """Says of each day of a piece whether it is purged, lopsided or compared as usual.

        A `tracked` day has a result of its own, so it is never lopsided.
        """
        days = days_between(piece.first, piece.last)
        only_surplus = all(a < b for a, b in map(counted.rows_on, days) if a or b)
        in_surplus = _may_go_on_in_surplus(coverage, piece, only_surplus)
        found, standing = {}, Standing.COMPARED
        for day in days:
            source, target = counted.rows_on(day)
            is_open = not self._pair.check.rules.tolerance.covers(source, target)
            if not source and not target:
                pass  # It stands as the day before it does.
            elif self.is_purged(day, counted):
                standing = Standing.PURGED
            elif is_open and not counted.has_repeats(Slot.of(day)):
                is_lopsided = in_surplus if target > source else self._is_lacking(day, target)
                # A few deletes on the day on which both sides start get time as any others do.
                are_few = 0 < target - source <= min(source, a_few_of(source))
                is_lopsided &= not (are_few and day == self.source == self.target)
                standing = Standing.LOPSIDED if is_lopsided else Standing.COMPARED
                in_surplus &= target > source
            else:
                standing, in_surplus = Standing.COMPARED, False
            is_its_own = day in tracked and standing is Standing.LOPSIDED
            found[day] = Standing.COMPARED if is_its_own else standing
        return found

    def _is_lacking(self, day: date, rows_in_target: int) -> bool:
        """Tells whether a day that is short of rows is among the oldest that the target lacks.

        The target's own oldest day does if the source has older ones: its load may have begun
        mid-day.
        """
        if not rows_in_target:
            return day < self.target
        return self.source is not None and self.source < day and day == self.target


def _may_go_on_in_surplus(coverage: Coverage, piece: Piece, has_only_surplus: bool) -> bool:
    """Tells whether a surplus in this piece may be part of a lopsided stretch.

    It may if, as far as is known, the target has had only a surplus on all days before. While older
    pieces are unread, it takes a whole piece of surplus to start such a stretch.
    """
    earlier = [one for one in coverage.pieces if one.last < piece.first and not one.is_empty]
    read = [one for one in earlier if one.standing is not Standing.UNREAD]
    unpurged = [one for one in read if one.standing is not Standing.PURGED]
    if unpurged:
        # A single compared day does not end the stretch, since it may just have its own result.
        stretch = [one for one in unpurged if one.standing is Standing.LOPSIDED or one.days > 1]
        is_surplus = all(one.sides and one.sides.surplus > 0 for one in unpurged)
        return is_surplus and {one.standing for one in stretch} == {Standing.LOPSIDED}
    return read == earlier or (has_only_surplus and piece.days >= FEWEST_DAYS_OF_SURPLUS)
