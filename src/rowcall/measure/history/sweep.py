"""Compares a turn of one check's history, and looks closer at the days that need a result."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from rowcall.core.days import DaySet
from rowcall.core.history.coverage import Coverage, Piece, days_of
from rowcall.core.history.oldest_days import with_lopsided
from rowcall.core.model.measurements import Counted, Swept
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.results import HISTORY, Slot
from rowcall.errors import TooMuchError
from rowcall.measure.counting.reading import Part, Reading
from rowcall.measure.counting.shifts import find_shifts
from rowcall.measure.diff.suspects import look_again
from rowcall.measure.history.far_off import FarOff
from rowcall.measure.history.oldest_days import OldestDays
from rowcall.measure.history.turns import Turn
from rowcall.measure.sides.pair import Pair

log = logging.getLogger(__name__)


class HistoryPlan(NamedTuple):
    """What a turn of history needs to know from the audit."""

    coverage: Coverage = Coverage()
    # Whether history is failed, pending or in error. Then it is due even if today's rows are spent.
    is_open: bool = False
    # The days that answer for their own differences, since they are open or accepted.
    own: DaySet = DaySet()
    attempted: DaySet = DaySet()
    lapsed: DaySet = DaySet()
    # The first day that a run has counted for its own sake, if there is one yet.
    counted_from: date | None = None
    # When days were last counted for their own sake, which history's totals may not show yet.
    count_times: Mapping[date, datetime] = {}


class Sweep:
    """One turn of history. `counted_days` have just been counted, and get no second result."""

    def __init__(
        self, reading: Reading, pair: Pair, plan: HistoryPlan, counted_days: Sequence[date]
    ) -> None:
        self._reading = reading
        self._pair = pair
        self._rules = pair.check.rules
        self._plan = plan
        self._counted_days = set(counted_days)
        self._turn = Turn(reading, pair, plan.coverage)
        self._oldest = OldestDays(self._turn)
        self._far_off = FarOff(self._turn)
        self._judged: set[date] = set()

    def measurements(self) -> Iterator[Counted | Swept]:
        """Yields the days that need a result of their own, and at the end the turn's summary.

        It yields nothing if today's rows are used up and no result of history is open.
        """
        turn = self._turn
        if not turn.had_room and not self._plan.is_open:
            return
        for pieces in turn.rounds():
            yield from turn.in_halves(pieces, self._compare)
        yield from turn.in_halves(self._oldest.pieces_to_read(), self._compare)
        yield self._swept()

    def _compare(self, pieces: Sequence[Piece]) -> Iterator[Counted]:
        turn = self._turn
        for batch, pair, counted in turn.count(pieces, self._far_off.stretches_to_add()):
            self._far_off.take(counted)
            days = [day for day in self._days_of(batch) if not self._is_lopsided(day, counted)]
            others = [day for day in days if day not in self._counted_days]
            found = self._to_judge(pair, counted.only(others))
            turn.note_compared(batch)
            self._judged.update(found.days, self._counted_days.intersection(days))
            if found.days:
                yield replace(found, is_of_history=True, ends_errors=False)

    def _days_of(self, pieces: Sequence[Piece]) -> list[date]:
        """Gives the days of these pieces that have or had rows, or have a result."""
        days = {day for piece in pieces for day in piece.days}
        days.update(self._turn.before.days_in(days_of(pieces)))
        days.update(Coverage(self._turn.before.former).days_in(days_of(pieces)))
        with_results = self._plan.own | self._plan.attempted
        days.update(*(with_results.between(piece.first, piece.last) for piece in pieces))
        return sorted(days)

    def _is_lopsided(self, day: date, counted: Counted) -> bool:
        """Tells whether history answers for a day, and not a result of its own."""
        if day in self._plan.own:
            return False
        lopsided = self._turn.before.lopsided
        source, target = counted.rows_on(day)
        then = self._turn.before.snapshot_of(day)
        if day < self._turn.first_kept:
            # An acceptance outlasts retention, while the target stays as it was.
            return day in lopsided.accepted and (not then or then.sides.target.rows == target)
        if (
            then
            and day in lopsided.all_days
            and then.sides.has_lost_owed_rows_by(counted.sides(Slot.of(day)))
        ):
            return True
        is_emptied = bool(then and then.whole.target.rows and not target)
        return (source != target or is_emptied) and day in self._oldest.lopsided()

    def _to_judge(self, pair: Pair, counted: Counted) -> Counted:
        """Keeps the days that differ, that wait for a count, or that may have lost rows."""
        own = self._plan.own.without(self._plan.lapsed)
        unsettled = {Slot.of(day): () for day in counted.days if day in own}
        part = Part.of(pair, counted.days)
        found = look_again(self._reading, pair, part, counted, unsettled)
        shifts = find_shifts(pair, found, self._reading.connections)
        waiting = self._plan.own | self._plan.lapsed
        wanted = [
            day
            for day in found.days
            if day in shifts
            or day in waiting
            or found.differs(Slot.of(day), self._rules)
            or self._has_changed(day, found)
        ]
        return replace(found.only(wanted), shifts=shifts)

    def _has_changed(self, day: date, counted: Counted) -> bool:
        """Tells whether a day may have lost or gained rows in a way that no comparison shows."""
        then = self._turn.before.snapshot_of(day)
        target = counted.purged.get(Slot.of(day))
        if not then:
            return day in self._plan.attempted or bool(target and self._is_suspect(day, target))
        if not target:
            return self._rules.is_great_loss(then.sides.most_rows, max(counted.rows_on(day)))
        if self._plan.count_times.get(day, then.at) > then.at:
            return True  # It is held against that later count.
        source_rows, _ = counted.rows_on(day)
        has_late_rows = source_rows > then.sides.source.rows
        was_lopsided = day in self._turn.before.lopsided.days
        return has_late_rows or was_lopsided or not _is_as_it_was(then.sides, target)

    def _is_suspect(self, day: date, target: Totals) -> bool:
        """Tells whether a purged day needs judging when this definition first reads it."""
        former = self._turn.before.snapshot_before_the_edit(day)
        return bool(target.measures.repeats or (former and not _is_as_it_was(former.sides, target)))

    def _swept(self) -> Swept:
        turn = self._turn
        far_off = None
        next_days = turn.before.next_days
        try:
            far_off, next_days = self._far_off.group()
        except TooMuchError as error:
            turn.timeouts.append(str(error))
        lopsided = self._oldest.days_answered_for().without(self._plan.own)
        is_stuck = turn.coverage.stuck or not far_off
        setback = turn.timeouts[-1] if is_stuck and turn.timeouts else None
        if setback:
            log.warning("%s: history is not all covered. %s", self._pair.check.name, setback)
        coverage = replace(
            with_lopsided(turn.before, turn.coverage, lopsided, self._rules, turn.at).merged(),
            counted_from=turn.before.counted_from or self._counted_from(),
            next_days=next_days,
            stuck_since=(turn.before.stuck_since or turn.today) if is_stuck else None,
            former=turn.coverage.former_of_unread(),
        )
        source, target = (side.rows for side in far_off.sides(HISTORY)) if far_off else (0, 0)
        for day, sides in turn.coverage.days_in(turn.compared).items():
            is_purged = sides.surplus > 0 and self._rules.is_purged(day, turn.at)
            source += sides.source.rows
            target += sides.source.rows if is_purged else sides.target.rows
        return Swept(
            at=turn.at,
            days=sorted(self._judged),
            coverage=coverage,
            compared=(source, target),
            far_off=far_off,
            lopsided_until=self._oldest.last_day,
            setback=setback,
        )

    def _counted_from(self) -> date | None:
        """Gives the first day that was counted for its own sake, once older ones get a result."""
        first = min(filter(None, [self._plan.counted_from, *self._counted_days]), default=None)
        return first if first and any(day < first for day in self._judged) else None


def _is_as_it_was(before: Sides, target: Totals) -> bool:
    return before.most_rows == target.rows and before.target.may_have_keys_of(target)
