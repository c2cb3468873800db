"""Compares a turn of one check's history: day by day, and looks closer where days differ."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from itertools import groupby

from rowcall.core.days import DaySet, days_between
from rowcall.core.due import FIRST_PLAUSIBLE, history_days
from rowcall.core.history.coverage import HistoryPlan, Piece, Standing
from rowcall.core.history.traces import trace_of
from rowcall.core.model.measurements import Counted, Swept
from rowcall.core.model.movement import Movement, Sides, together
from rowcall.core.model.results import Slot
from rowcall.errors import TooMuchError
from rowcall.measure.dataset import Dataset
from rowcall.measure.day_by_day import DayByDay
from rowcall.measure.oldest_days import OldestDays
from rowcall.measure.own_rows import far_days, own_rows
from rowcall.measure.pair import Pair
from rowcall.measure.reading import Part, Reading, for_first_count
from rowcall.measure.shifts import find_shifts
from rowcall.measure.suspects import look_again
from rowcall.measure.turns import Turn

log = logging.getLogger(__name__)
# A turn is counted in rounds, since what one round finds decides which pieces the next one takes.
MOST_ROUNDS = 12


class Sweep:
    """One turn of history. `counted_days` have just been counted, and get no second result."""

    def __init__(
        self,
        reading: Reading,
        pair: Pair,
        oldest: OldestDays,
        plan: HistoryPlan,
        counted_days: Sequence[date],
    ) -> None:
        self._reading, self._pair, self._oldest, self._plan = reading, pair, oldest, plan
        self._counted_days, self._rules = set(counted_days), pair.check.rules
        self._at = reading.clock()
        self._today = self._rules.calendar.day_of(self._at)
        first, last = history_days(self._rules, self._at)
        known = replace(plan.coverage.between(max(first, FIRST_PLAUSIBLE), last), first=first)
        self._before = self._coverage = known
        budget = self._today, self._rules.sweep_rows
        self._turn = Turn(reading, pair, oldest, known.turn_rows(*budget), known.room(*budget))
        self._by_day = DayByDay(reading, pair, known.segments)
        # The pieces of the round at hand that are not settled yet.
        self._open: list[Piece] = []
        # The count of the rows dated far in the past or the future, which the first round makes.
        self._far_off: Counted | None = None
        self._compared = Sides()
        self._days: list[date] = []
        # For each piece that became lopsided in this turn, how its sides have changed since the
        # last.
        self._newly_lopsided: list[Movement | None] = []

    def measurements(self) -> Iterator[Counted | Swept]:
        """Yields the days that need a result of their own, and at the end the turn's summary.

        It yields nothing if today's rows are used up and no result of history is open.
        """
        if self._turn.room <= 0 and not self._plan.is_open:
            return
        try:
            self._coverage = self._turn.doubting(self._coverage)
            for _ in range(MOST_ROUNDS):
                self._turn.next_round(self._coverage, self._open)
                if not self._open and self._far_off:
                    break
                yield from self._round()
            self._coverage = self._turn.doubting_the_rest(self._coverage)
        except TooMuchError as error:
            log.warning("%s: history is not all covered. %s", self._pair.check.name, error)
            rows = sum(piece.rows for piece in self._open) or self._turn.size
            self._coverage = self._coverage.set_back(self._open, self._today, self._at, rows)
            yield self._swept(str(error))
        else:
            yield self._swept(None)

    def _swept(self, setback: str | None) -> Swept:
        coverage = self._coverage.spending(self._today, self._turn.rows)
        counted_from = min(
            filter(None, [self._plan.counted_from, *self._counted_days]), default=None
        )
        if not coverage.counted_from and any(counted_from and d < counted_from for d in self._days):
            coverage = replace(coverage, counted_from=counted_from)
        were_lopsided, moved = self._plan.coverage.lopsided, together(self._newly_lopsided)
        own = self._far_off and own_rows(self._far_off, self._rules, coverage, were_lopsided, moved)
        return Swept(
            at=self._at,
            days=self._days,
            coverage=coverage.merged(self._turn.size // 2),
            compared=self._compared if own else None,
            own=own and replace(own, at=self._at),
            stretch_has_grown=bool(self._newly_lopsided),
            stretch_was_cut=any(first < coverage.first for first, _ in were_lopsided.stretches),
            setback=setback,
        )

    def _round(self) -> Iterator[Counted]:
        """Counts the open pieces, and narrows those in which a day differs."""
        far = [] if self._far_off else far_days(self._coverage.first, self._today)
        rows = self._turn.rows_expected(self._open)
        taken, suspects = list[Piece](), list[Piece]()
        for batch, part, counted in self._by_day.count(self._open, far, rows):
            if not self._far_off:
                far_off = counted.only([first for first, _ in far])
                self._far_off = look_again(self._reading, self._pair, part, far_off, {})
                self._compared = reduce(Sides.plus, map(self._far_off.sides, self._far_off.slots))
            done, doubtful = self._sifted(batch, counted)
            self._settle(done)
            taken += done
            suspects += doubtful
        coverage = replace(self._coverage, segments=self._by_day.segments)
        self._coverage = self._turn.took([*taken, *suspects], coverage)
        suspects = self._without_one_sided(sorted(suspects))
        while suspects:
            batch, most = [suspects.pop(0)], self._pair.days_at_once
            while suspects and sum(piece.days for piece in [*batch, suspects[0]]) <= most:
                batch.append(suspects.pop(0))
            yield from self._narrow(batch)

    def _sifted(self, batch: Sequence[Piece], counted: Counted) -> tuple[list[Piece], list[Piece]]:
        """Gives the pieces that this round is done with, and those that need a closer look."""
        done, suspects = list[Piece](), list[Piece]()
        for piece in batch:
            piece = self._piece(piece.first, piece.last, Standing.COMPARED, counted)
            if piece.rows and not piece.is_within_a_month:
                done.append(Piece(piece.first, piece.last))  # The next round cuts it up.
            elif _agrees(piece, counted) and not self._waiting_in(piece):
                done.append(piece)
            else:
                suspects.append(piece)
        return done, suspects

    def _piece(self, first: date, last: date, standing: Standing, counted: Counted) -> Piece:
        """Gives these days as they were just counted."""
        piece = Piece(first, last, standing, self._at)
        by_day = [counted.sides(Slot.of(day)) for day, _ in piece.stretches]
        sides = reduce(Sides.plus, by_day)
        rows = max(side.rows for side in sides)
        traces = " ".join(map(trace_of, by_day)) if rows else None
        return piece._replace(sides=sides, rows=rows, traces=traces)

    def _settle(self, pieces: Sequence[Piece]) -> None:
        self._coverage = self._coverage.with_pieces(pieces)
        settled = {piece.first for piece in pieces}
        self._open[:] = [piece for piece in self._open if piece.first not in settled]
        for piece in pieces:
            if piece.sides and piece.standing is not Standing.PURGED:
                self._compared = self._compared.plus(piece.sides)

    def _waiting_in(self, piece: Piece) -> list[date]:
        """Gives the days of a piece that need a count of their own, even if the piece agrees."""
        waiting = self._plan.tracked, self._plan.lapsed
        return sorted({day for days in waiting for day in days.between(piece.first, piece.last)})

    def _without_one_sided(self, suspects: list[Piece]) -> list[Piece]:
        """Settles the oldest pieces that one side lacks altogether, without counting days."""
        gone, key = list(filter(self._oldest.is_all_purged, suspects)), self._pair.target.key
        if gone and key and not key.is_unique:
            part = Part.of_stretches(self._pair, [(piece.first, piece.last) for piece in gone])
            counted = self._reading.count(self._pair.each(Dataset.counting_keys), part)
            gone = [piece for piece in gone if not counted.has_repeats(Slot.of(piece.first))]
        lacking = [
            piece
            for piece in filter(self._oldest.is_all_lacking, suspects)
            if not self._plan.tracked.between(piece.first, piece.last)
        ]
        for piece in lacking:
            self._note_lopsided(piece, piece.last)
        self._settle([piece._replace(standing=Standing.PURGED) for piece in gone])
        self._settle([piece._replace(standing=Standing.LOPSIDED) for piece in lacking])
        return [piece for piece in suspects if piece not in gone and piece not in lacking]

    def _note_lopsided(self, piece: Piece, last_day: date) -> None:
        if last_day not in self._plan.coverage.stretches(Standing.LOPSIDED):
            self._newly_lopsided.append(self._before.movement(piece))

    def _narrow(self, batch: Sequence[Piece]) -> Iterator[Counted]:
        """Counts some pieces by day, and yields those days that differ or are waiting for it."""
        # A piece without rows may be years long.
        days = {
            piece: days_between(piece.first, piece.last) if piece.rows else self._waiting_in(piece)
            for piece in batch
        }
        part = Part.of(self._pair, [day for own in days.values() for day in own])
        counted = self._count_by_day(part)
        pieces, ordinary = list[Piece](), list[date]()
        for piece in batch:
            pieces += (parts := self._sorted_out(piece, pieces, counted))
            compared = [(p.first, p.last) for p in parts if p.standing is Standing.COMPARED]
            ordinary += filter(DaySet(tuple(compared)).__contains__, days[piece])
        fresh = counted.only([day for day in ordinary if day not in self._counted_days])
        tracked, lapsed = self._plan.tracked, self._plan.lapsed
        unsettled = {Slot.of(day): () for day in fresh.days if day in tracked and day not in lapsed}
        found = look_again(self._reading, self._pair, part, fresh, unsettled)
        shifts = find_shifts(self._pair, found, self._reading.connections)
        waiting = {day for piece in batch for day in self._waiting_in(piece)}
        wanted = [
            day
            for day in found.days
            if day in shifts or day in waiting or found.differs(Slot.of(day), self._rules)
        ]
        purged = {day for day in wanted if self._oldest.is_purged(day, found)}
        self._days += {*wanted, *self._counted_days.intersection(ordinary)} - purged
        self._settle(pieces)
        if wanted:
            movements = {
                Slot.of(day): moved
                for day in wanted
                if (moved := self._before.movement_of_day(day, found.sides(Slot.of(day))))
            }
            of_history = replace(found.only(wanted), is_of_history=True, ends_errors=False)
            yield replace(of_history, shifts=shifts, movements=movements, purged=purged)

    def _count_by_day(self, part: Part) -> Counted:
        """Counts some days. Up to the source's oldest day, it counts their distinct keys too.

        A surplus there may come from a purge of the source, but only if no key repeats or is
        missing.
        """
        pair, oldest = self._pair, self._oldest.source
        if not oldest or part.spans[0].day > oldest:
            return self._reading.count(for_first_count(pair), part)
        counted = self._reading.count(pair.each(Dataset.counting_keys), part)
        if counted.sides(Slot.of(oldest)).surplus <= 0:
            return counted
        # Should the key be a borrowed one, the target counts its distinct values too.
        pair = replace(pair, target=replace(pair.target, counts_keys=True))
        return look_again(self._reading, pair, part, counted.only([oldest]), {}).only(counted.days)

    def _sorted_out(self, piece: Piece, earlier: Sequence[Piece], counted: Counted) -> list[Piece]:
        """Cuts a piece where its days stop being purged or lopsided."""
        if not piece.rows:
            return [piece]
        coverage, parts = self._coverage.with_pieces(earlier), []
        standings = self._oldest.standings(piece, coverage, counted, self._plan.tracked)
        for standing, group in groupby(standings, standings.__getitem__):
            days = list(group)
            parts.append(self._piece(days[0], days[-1], standing, counted))
            if standing is Standing.LOPSIDED:
                self._note_lopsided(piece, days[-1])
        return parts


def _agrees(piece: Piece, counted: Counted) -> bool:
    """Tells whether each day agrees by itself, since faults may cancel out in a month."""
    return all(
        ours.equals(theirs)
        for day, _ in piece.stretches
        for ours, theirs in counted.pairs(Slot.of(day)).values()
    )
