"""Which of a check's old days were compared when, what they held, and whose turn is next."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import NamedTuple

from rowcall.core.days import DAY, DaySet, days_between
from rowcall.core.model.likeness import Alike
from rowcall.core.model.measures import Measures
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.snapshot import Snapshot

# The time of a comparison that no longer vouches. What it saw is still known.
LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


class Piece(NamedTuple):
    """Days that were compared together. Only an empty or an unread piece may outlast a month."""

    first: date
    last: date
    # None while it is unread.
    at: datetime | None = None
    # What each of its days with rows held then, and the rows of their larger sides.
    days: Mapping[date, Sides] = {}
    rows: int = 0
    # Set while it is stuck: when the last try at it was given up.
    tried_at: datetime | None = None
    # Set once an edit has made it a former piece: the definition under which it was read.
    definition: str | None = None

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def is_empty(self) -> bool:
        return self.at is not None and not self.rows

    @property
    def is_within_a_month(self) -> bool:
        return self.first.replace(day=1) == self.last.replace(day=1)

    @property
    def stretches(self) -> list[tuple[date, date]]:
        """What is counted of it: each day, or all together if it outlasts a month."""
        if self.is_within_a_month:
            return [(day, day) for day in days_between(self.first, self.last)]
        return [(self.first, self.last)]

    def holding(self, days: Mapping[date, Sides]) -> "Piece":
        return self._replace(days=days, rows=sum(sides.most_rows for sides in days.values()))

    def part(self, first: date, last: date) -> "Piece":
        if first <= self.first and self.last <= last:
            return self
        part = self._replace(first=max(first, self.first), last=min(last, self.last))
        return part.holding({day: own for day, own in self.days.items() if first <= day <= last})

    def newest(self, rows: int) -> "Piece":
        """Gives as many of its last days as hold so many rows, and at least one that has any."""
        if self.rows > rows:
            for number, day in enumerate(sorted(self.days, reverse=True)):
                rows -= self.days[day].most_rows
                if rows < 0 and number:
                    return self.part(day + DAY, self.last)
        return self


class Lopsided(NamedTuple):
    """The oldest days, if the target lacks them or has a surplus on them. They are one finding."""

    days: DaySet = DaySet()
    due: datetime | None = None
    # The days that a person has accepted, for as long as none differs by more than it did.
    accepted: DaySet = DaySet()
    # The days whose missing rows have left the source since. They keep their earlier totals.
    never_received: DaySet = DaySet()
    # By day with a surplus, the rows that the target had before it lost some. If the surplus turns
    # out to be a purge, those were the only copy.
    had_rows: Mapping[date, int] = {}

    @property
    def all_days(self) -> DaySet:
        return self.days | self.never_received

    @property
    def is_accepted(self) -> bool:
        return bool(self.all_days) and not self.all_days.without(self.accepted)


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


class Pace(NamedTuple):
    """What earlier turns have learnt about how much to read."""

    # The business date of the last turn, and the rows that all turns of that date have read.
    spent_on: date = date.min
    spent: int = 0
    # The share of the rows read that pass the check's filters. Turns shrink by it.
    share_passing: float = 1
    # The most segments that one day was seen to have, which says how many fit in a statement.
    segments: int | None = None


@dataclass(frozen=True, slots=True)
class Coverage:
    """A check's history as pieces, in the order of their days and without a gap."""

    pieces: Sequence[Piece] = ()
    first: date = date.min
    counted_from: date | None = None
    pace: Pace = field(default_factory=Pace)
    lopsided: Lopsided = field(default_factory=Lopsided)
    # The first days after the last turn's date, which will leave the group of later rows. It
    # also holds that date itself, if its rows had failed in the group and await their own count.
    next_days: Piece | None = None
    # The business date from which each turn has had to give something up.
    stuck_since: date | None = None
    # What unread days held under other definitions. Past `retention`, nothing else says what the
    # target should have.
    former: Sequence[Piece] = ()
    # The definitions whose former pieces say that. This is not stored.
    alike: Alike = field(default_factory=dict, compare=False)

    def after_an_edit(self, definition: str | None) -> "Coverage":
        """Starts afresh, and keeps as `former` what it has read under that definition."""
        former = list(self.former)
        for piece in (piece for piece in self.pieces if piece.at):
            days = {day: self._held(day) or sides for day, sides in piece.days.items()}
            former.append(piece.holding(days)._replace(definition=definition))
        former.sort(key=lambda piece: piece.first)
        return Coverage(counted_from=self.counted_from, former=former)

    def former_of_unread(self) -> list[Piece]:
        """Gives as much of `former` as is still of use."""
        unread = days_of(piece for piece in self.pieces if not piece.at)
        return [part for days in unread.stretches for part in Coverage(self.former).parts(*days)]

    def snapshot_before_the_edit(self, day: date) -> Snapshot | None:
        """Gives what history last saw of an unread day, if that was of the same target rows."""
        piece = _piece_with(day, self.former)
        if not piece or not piece.at or piece.definition not in self.alike:
            return None
        sides = piece.days.get(day, Sides())
        return Snapshot(piece.at, self.alike[piece.definition].kept_of(sides))

    def snapshot_of(self, day: date) -> Snapshot | None:
        """Gives what history last saw of a day, if it has compared it."""
        piece = _piece_with(day, self.pieces)
        if not piece or not piece.at:
            return None
        return Snapshot(piece.at, piece.days.get(day, Sides()), held=self._held(day))

    def _held(self, day: date) -> Sides | None:
        if day not in self.lopsided.had_rows:
            return None
        whole = Totals(Measures(self.lopsided.had_rows[day]))
        return Sides(whole, whole)

    def days_come_by(self, today: date) -> Sides | None:
        """Gives the rows that lay ahead at the last turn and no longer do, if they are known."""
        if not self.next_days:
            return Sides()
        if today > self.next_days.last:
            return None
        ahead = self.next_days.days.items()
        return Sides.of_all(sides for day, sides in ahead if self.next_days.first <= day <= today)

    def parts(self, first: date, last: date) -> list[Piece]:
        inside = (
            piece for piece in self.pieces if max(first, piece.first) <= min(last, piece.last)
        )
        return [piece.part(first, last) for piece in inside]

    def days_in(self, days: DaySet) -> dict[date, Sides]:
        """Gives those of these days that had rows when they were last compared."""
        parts = (piece for stretch in days.stretches for piece in self.parts(*stretch))
        return {day: sides for piece in parts for day, sides in piece.days.items()}

    def between(self, first: date, last: date) -> "Coverage":
        """Gives the coverage of exactly these days. Those that are new to it are unread."""
        unread = replace(self, pieces=[Piece(first, last)] if first <= last else [])
        return unread.with_pieces(self.parts(first, last))

    def with_pieces(self, new: Iterable[Piece]) -> "Coverage":
        """Puts pieces in the place of whatever had their days."""
        pieces = list(new)
        taken = days_of(pieces)
        for piece in self.pieces:
            left = days_of([piece]).without(taken)
            pieces += [piece.part(*stretch) for stretch in left.stretches]
        return replace(self, pieces=sorted(pieces, key=lambda piece: piece.first))

    def queue(self) -> list[Piece]:
        """Gives the pieces in turn: the longest unverified, and of those the newest days."""
        waiting = (piece for piece in reversed(self.pieces) if not piece.tried_at)
        return sorted(waiting, key=lambda piece: (piece.at is not None, piece.at or LONG_AGO))

    @property
    def stuck(self) -> list[Piece]:
        """The pieces that were given up, in the order of their last tries."""
        stuck = (piece for piece in self.pieces if piece.tried_at)
        return sorted(stuck, key=lambda piece: piece.tried_at or LONG_AGO)

    def lapsed(self) -> "Coverage":
        pieces = [piece._replace(at=piece.at and LONG_AGO) for piece in self.pieces]
        former = [piece._replace(at=LONG_AGO) for piece in self.former]
        return replace(self, pieces=pieces, former=former)

    def merged(self) -> "Coverage":
        """Joins neighbours that were compared together, so that the pieces stay few."""
        pieces: list[Piece] = []
        for piece in self.pieces:
            if pieces and (joined := _joined(pieces[-1], piece)):
                pieces[-1] = joined
            else:
                pieces.append(piece)
        return replace(self, pieces=pieces)

    @property
    def covered(self) -> Covered:
        wanted = [piece for piece in self.pieces if piece.tried_at or not piece.is_empty]
        done = [p for p in wanted if p.at not in (None, LONG_AGO) and not p.tried_at]
        days = sum(piece.length for piece in wanted)
        share = sum(piece.length for piece in done) / days if days else 1
        times = [piece.at for piece in done or self.pieces if piece.at and piece.at > LONG_AGO]
        return Covered(share, min(times, default=None), self.first, self.counted_from)


def days_of(pieces: Iterable[Piece]) -> DaySet:
    return DaySet.of((piece.first, piece.last) for piece in pieces)


def _piece_with(day: date, pieces: Sequence[Piece]) -> Piece | None:
    place = bisect_right(pieces, day, key=lambda piece: piece.first)
    return pieces[place - 1] if place and day <= pieces[place - 1].last else None


def _joined(early: Piece, late: Piece) -> Piece | None:
    joined = early._replace(last=late.last, rows=early.rows + late.rows)
    if (early.at, early.tried_at) != (late.at, late.tried_at):
        return None
    if joined.rows and not joined.is_within_a_month:
        return None
    return joined._replace(days={**early.days, **late.days})


def months(first: date, last: date) -> Iterator[Piece]:
    """Cuts days into unread pieces at the ends of months, the newest first."""
    while first <= last:
        yield Piece(max(first, last.replace(day=1)), last)
        last = last.replace(day=1) - DAY
