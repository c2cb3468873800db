"""Which pieces of a check's history were compared when, and whose turn is next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import StrEnum
from typing import NamedTuple

from rowcall.core.days import DAY, DaySet, days_between
from rowcall.core.history.traces import NO_ROWS, movement_since
from rowcall.core.model.movement import Movement, Sides

# After a timeout, turns are SETBACK times smaller for as long as SETBACK_LASTS.
SETBACK, SETBACK_LASTS = 4, 30 * DAY
# Purged days are read only to find repeated keys, so they wait this much longer for their turn.
PURGED_CAN_WAIT = 30 * DAY


class Standing(StrEnum):
    UNREAD = "unread"
    COMPARED = "compared"
    # The source no longer has these days, so the target's rows are not compared.
    PURGED = "purged"
    # They belong to an oldest stretch that the target lacks, or in which it only has a surplus.
    LOPSIDED = "lopsided"


class Piece(NamedTuple):
    """Some days of history. Only a piece without rows, or an unread one, may outlast a month."""

    first: date
    last: date
    standing: Standing = Standing.UNREAD
    # When it was compared. For an unread piece, when a try at it was given up, if one was.
    at: datetime | None = None
    # Both sides' totals. None unless it was compared with exactly these first and last days.
    sides: Sides | None = None
    # The rows of its larger side, as far as they are known.
    rows: int = 0
    # Whether the sides' oldest dates suggest a change since then, which puts it first in turn.
    is_doubted: bool = False
    # The trace of each of its days, with spaces between; None unless it has rows and was compared.
    traces: str | None = None

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def is_empty(self) -> bool:
        return self.standing is not Standing.UNREAD and not self.rows

    @property
    def is_within_a_month(self) -> bool:
        return self.first.replace(day=1) == self.last.replace(day=1)

    @property
    def stretches(self) -> list[tuple[date, date]]:
        """What is counted of it: each day, or all together if it outlasts a month."""
        if self.is_within_a_month:
            return [(day, day) for day in days_between(self.first, self.last)]
        return [(self.first, self.last)]

    def traces_of(self, first: date, last: date) -> str | None:
        if self.is_empty:
            return " ".join([NO_ROWS] * ((last - first).days + 1))
        start, end = (first - self.first).days, (last - self.first).days + 1
        return self.traces and " ".join(self.traces.split()[start:end])

    def part(self, first: date, last: date) -> "Piece":
        """Gives the piece cut down to these days.

        The totals of a part are unknown, unless the piece is empty, and its rows are an estimate.
        """
        part = self._replace(first=max(first, self.first), last=min(last, self.last))
        if part == self or not self.rows:
            return part
        if self.standing is Standing.LOPSIDED:
            return Piece(part.first, part.last, is_doubted=True)
        rows = max(1, self.rows * part.days // self.days)
        return part._replace(sides=None, rows=rows, traces=self.traces_of(part.first, part.last))


class Covered(NamedTuple):
    """How much of a check's history stands compared."""

    # The share of the days from the oldest row on that is compared; 1 only if all are.
    share: float
    # When the piece that has waited longest was compared.
    at: datetime | None
    # The first day that `since` and `sweep` let it reach.
    first: date = date.min
    # The first day that a run counted for its own sake. History may give older days a result, and
    # the gaps between those must not be taken for skipped days.
    counted_from: date | None = None

    def limited_to(self, first_wanted: date) -> date | None:
        """Gives the first day that history reaches, if the check also wants older days."""
        return self.first if self.first > first_wanted else None


@dataclass(frozen=True, slots=True)
class Coverage:
    """A check's history as pieces, in the order of their days and without a gap."""

    pieces: Sequence[Piece] = ()
    first: date = date.min
    counted_from: date | None = None
    # The business date of the last turn, and the rows that all turns of that date have read.
    spent_on: date = date.min
    spent: int = 0
    # After a turn was given up: the smaller size of turns in rows, and the date of that setback.
    smaller_turn: int | None = None
    set_back_on: date = date.min
    # The target's oldest day, when it was last asked for.
    target_oldest: date | None = None
    # The share of the rows read that pass the check's filters. Turns shrink by it.
    share_passing: float = 1
    # The most segments that one day was seen to have, which says how many fit in a statement.
    segments: int | None = None

    def stretches(self, standing: Standing) -> DaySet:
        return DaySet(tuple((p.first, p.last) for p in self.pieces if p.standing is standing))

    @property
    def lacks_oldest_days(self) -> bool:
        lopsided = (p.sides for p in self.pieces if p.standing is Standing.LOPSIDED)
        return any(sides and sides.surplus < 0 for sides in lopsided)

    @property
    def lopsided(self) -> DaySet:
        """The days of the lopsided stretch, with those of it that have yet to be read."""
        end = self.target_oldest if self.target_oldest and self.lacks_oldest_days else date.min
        return DaySet(
            tuple(
                (p.first, p.last if p.standing is Standing.LOPSIDED else min(p.last, end - DAY))
                for p in self.pieces
                if p.standing is Standing.LOPSIDED or (p.is_doubted and p.first < end)
            )
        )

    def turn_rows(self, today: date, sweep_rows: int) -> int:
        rows = max(1, round(sweep_rows * self.share_passing))
        is_set_back = today - self.set_back_on < SETBACK_LASTS
        return min(self.smaller_turn, rows) if self.smaller_turn and is_set_back else rows

    def room(self, today: date, sweep_rows: int) -> int:
        """Gives the rows that history may still read today."""
        return self.turn_rows(today, sweep_rows) - self.spent * (self.spent_on == today)

    def spending(self, today: date, rows: int) -> "Coverage":
        return replace(self, spent_on=today, spent=self.spent * (self.spent_on == today) + rows)

    def set_back(self, tried: Sequence[Piece], today: date, at: datetime, rows: int) -> "Coverage":
        """Gives up a turn of about `rows` rows. Its pieces are not covered, and wait their turn."""
        smaller = max(1, rows // SETBACK)
        kept = self.with_pieces(
            Piece(one.first, one.last, at=at)
            for one in tried
            if one.standing is not Standing.LOPSIDED
        )
        spent = kept.spending(today, rows)
        return replace(spent, smaller_turn=smaller, set_back_on=today, segments=None)

    def between(self, first: date, last: date) -> "Coverage":
        """Gives the coverage of exactly these days. Those that are new to it are unread."""
        unread = Coverage([Piece(first, last)] if first <= last else [])
        known = (p.part(first, last) for p in self.pieces if p.first <= last and p.last >= first)
        return replace(self, pieces=unread.with_pieces(known).pieces if first <= last else [])

    def with_pieces(self, new: Iterable[Piece]) -> "Coverage":
        """Puts pieces in the place of whatever had their days."""
        added = sorted(new)
        pieces, ahead = list(added), iter(added)
        other = next(ahead, None)
        for piece in self.pieces:
            first = piece.first
            while other and other.first <= piece.last:
                if first < other.first:
                    pieces.append(piece.part(first, other.first - DAY))
                first = max(first, other.last + DAY)
                if other.last > piece.last:
                    break
                other = next(ahead, None)
            if first <= piece.last:
                pieces.append(piece.part(first, piece.last))
        return replace(self, pieces=sorted(pieces))

    def doubting(self, first: date, last: date) -> "Coverage":
        """Puts these days at the head of the queue. A compared piece stays whole."""
        return self.with_pieces(
            (p.part(first, last) if p.standing is Standing.UNREAD else p)._replace(is_doubted=True)
            for p in self.pieces
            if p.first <= last and p.last >= first and first <= last and not p.is_empty
        )

    def queue(self) -> list[Piece]:
        """Gives the pieces in the order of their turns.

        Doubted ones go first, from the oldest day on. Then the longest unverified, and of those
        the newest days, which are read most.
        """
        doubted = [piece for piece in self.pieces if piece.is_doubted]
        rest = [piece for piece in reversed(self.pieces) if not piece.is_doubted]
        waiting = sorted(
            (piece for piece in rest if piece.at),
            key=lambda piece: (_waiting_since(piece), piece.standing is Standing.UNREAD),
        )
        return [*doubted, *(piece for piece in rest if not piece.at), *waiting]

    def movement(self, piece: Piece) -> Movement | None:
        """Says how a piece that was just counted has changed, if it was ever compared before."""
        then = self._compared_with(piece.first)
        if not then or not then.at:
            return None
        sides = then.part(piece.first, piece.last).sides
        if sides and piece.sides and piece.last <= then.last:
            return Movement.between(then.at, sides, piece.sides)
        return Movement(then.at)

    def movement_of_day(self, day: date, sides: Sides) -> Movement | None:
        """Says how one day has changed, by its trace, if history has compared it before."""
        then = self._compared_with(day)
        if not then or not then.at:
            return None
        trace = then.traces_of(day, day)
        return movement_since(then.at, trace, sides) if trace else Movement(then.at)

    def _compared_with(self, day: date) -> Piece | None:
        read = (piece for piece in self.pieces if piece.standing is not Standing.UNREAD)
        return next((piece for piece in read if piece.first <= day <= piece.last), None)

    def merged(self, most_rows: int) -> "Coverage":
        """Joins neighbours that stand alike, so that the pieces do not grow by one each night."""
        pieces: list[Piece] = []
        for piece in self.pieces:
            if pieces and (joined := _joined(pieces[-1], piece, most_rows)):
                pieces[-1] = joined
            else:
                pieces.append(piece)
        return replace(self, pieces=pieces)

    @property
    def covered(self) -> Covered:
        with_rows = [p for p in self.pieces if not p.is_empty and p.standing is not Standing.PURGED]
        done = [p for p in with_rows if p.standing is not Standing.UNREAD and not p.is_doubted]
        days = sum(piece.days for piece in with_rows)
        share = sum(piece.days for piece in done) / days if days else 1
        times = [p.at for p in done or self.pieces if p.at and p.standing is not Standing.UNREAD]
        return Covered(share, min(times, default=None), self.first, self.counted_from)


class HistoryPlan(NamedTuple):
    """What a turn of history needs to know from the audit."""

    coverage: Coverage = Coverage()
    # Whether history is failed, pending or in error. Then it is due even if today's rows are spent.
    is_open: bool = False
    # The days that have a verdict of their own to settle: open, accepted or lapsed ones.
    tracked: DaySet = DaySet()
    # All lapsed days. Those of a lopsided stretch are not tracked, and wait for it to be mended.
    lapsed: DaySet = DaySet()
    # The first day that a run has counted for its own sake, if there is one yet.
    counted_from: date | None = None


def _waiting_since(piece: Piece) -> datetime:
    assert piece.at
    return piece.at + PURGED_CAN_WAIT * (piece.standing is Standing.PURGED)


def _joined(a: Piece, b: Piece, most_rows: int) -> Piece | None:
    if (a.standing, a.is_doubted) != (b.standing, b.is_doubted):
        return None
    if a.standing is Standing.UNREAD:
        return a._replace(last=b.last) if a.at == b.at else None
    if not (a.at and b.at and a.sides and b.sides):
        return None
    sides = a.sides.plus(b.sides)
    joined = a._replace(last=b.last, at=min(a.at, b.at), sides=sides, rows=a.rows + b.rows)
    if not joined.rows:
        return joined
    if not joined.is_within_a_month or joined.rows > most_rows:
        return None
    early, late = (piece.traces_of(piece.first, piece.last) for piece in (a, b))
    return joined._replace(traces=early and late and f"{early} {late}")


def months(first: date, last: date) -> Iterator[Piece]:
    """Cuts days into unread pieces at the ends of months, the newest first."""
    while first <= last:
        yield Piece(max(first, last.replace(day=1)), last)
        last = last.replace(day=1) - DAY
