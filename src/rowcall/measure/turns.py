"""Chooses which pieces of history to count next, within the rows that a day may read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice
from typing import TypeVar

from rowcall.core.days import DAY, DaySet
from rowcall.core.history.coverage import Coverage, Piece, Standing, months
from rowcall.measure.both_sides import on_both_sides
from rowcall.measure.extents import Extents
from rowcall.measure.oldest_days import EPOCH_DAYS, OldestDays
from rowcall.measure.pair import Pair
from rowcall.measure.reading import Reading

T = TypeVar("T")
MONTHS_AT_ONCE = 240
# A lopsided stretch of up to a tenth of a turn is read in every turn, so that its repair is seen
# soon.
SMALL_STRETCH = 10
LEAST_SHARE_PASSING = 0.001


@dataclass
class Turn:
    """One run's turn of one check's history. It is counted in rounds."""

    reading: Reading
    pair: Pair
    oldest: OldestDays
    # The rows that a whole turn may compare, and those that are left of that today.
    size: int
    room: int
    rows: int = 0
    _done: DaySet = field(default_factory=DaySet)
    # Whether an unread piece was cut short because the turn had no room for all of it.
    _is_full: bool = False
    # The rows that this round's cut was made for, including those that a filter leaves out.
    _rows_read: int | None = None
    # Whether it has taken an old piece: one that is neither doubted nor has just left the lookback.
    _has_moved_on: bool = False

    def doubting(self, coverage: Coverage) -> Coverage:
        """Marks as doubted, and so to be read first, the pieces that have probably changed.

        Those are a small lopsided stretch, and the days between the target's oldest day and the one
        that it was expected to have.
        """
        pieces = coverage.pieces
        lopsided = [piece for piece in pieces if piece.standing is Standing.LOPSIDED]
        if self.room > 0 and sum(piece.rows for piece in lopsided) * SMALL_STRETCH <= self.size:
            coverage = coverage.with_pieces(one._replace(is_doubted=True) for one in lopsided)
        is_large = sum(piece.rows for piece in pieces) > self.room
        is_cheap = is_large and self.oldest.extents[1].is_indexed
        if not pieces or not (lopsided or is_cheap or coverage.target_oldest is None):
            return coverage
        target = min(self.oldest.target, pieces[-1].last + DAY)
        expected = coverage.target_oldest or min(self.oldest.source or target, target)
        coverage = coverage.doubting(min(expected, target), max(expected, target) - DAY)
        return replace(coverage, target_oldest=target)

    def doubting_the_rest(self, coverage: Coverage) -> Coverage:
        """If the target lacks its oldest days, doubts the other pieces that it has lost too."""
        if not coverage.lacks_oldest_days:
            return coverage
        target = min(self.oldest.target, coverage.pieces[-1].last + DAY)
        has_moved = coverage.target_oldest != target
        stale = [
            piece._replace(is_doubted=True)
            for piece in coverage.pieces
            if piece.standing is Standing.COMPARED and piece.sides and piece.sides.target.rows
            if piece.first > EPOCH_DAYS[1] and piece.first not in self._done
            if (piece.first if has_moved else piece.last) < target
        ]
        return replace(coverage.with_pieces(stale), target_oldest=target)

    def next_round(self, coverage: Coverage, taking: list[Piece]) -> None:
        """Adds to `taking` the pieces to count next; none if the turn is over.

        If a look at the extents fails, `taking` has the piece that it was for.
        """
        waiting = [piece for piece in coverage.queue() if piece.first not in self._done]
        taking += [piece for piece in waiting if piece.is_empty]
        read = [piece.last for piece in coverage.pieces if piece.at]
        planned = 0
        for piece in (piece for piece in waiting if not piece.is_empty):
            is_old = not piece.is_doubted and piece.first <= max(read, default=date.max)
            room = self._room_for(piece, is_old, planned)
            if room < max(piece.rows, 1) and is_old:
                break
            if room < max(piece.rows, 1):
                continue
            is_gap = piece.standing is Standing.UNREAD and piece.days > 1
            if is_gap and planned:
                break  # The next round knows how much room is left for it.
            self._has_moved_on |= is_old
            if is_gap:
                taking.append(piece)
                taking[-1:] = self._cut(piece, room, coverage.share_passing)
                break
            days = max(1, min(piece.days, piece.days * self.size // max(piece.rows, 1)))
            taking.append(piece.part(piece.last - (days - 1) * DAY, piece.last))
            planned += taking[-1].rows

    def _room_for(self, piece: Piece, is_old: bool, planned: int) -> int:
        """Gives the rows that are left for this piece.

        A turn's first piece and its first old piece always fit, however large they are. Otherwise
        history might never get past them.
        """
        if self.room <= 0 and not piece.is_doubted:
            return 0
        used = self.rows + planned
        room = 0 if self._is_full else (self.size if piece.is_doubted else self.room) - used
        if is_old and not self._has_moved_on:
            return max(room, piece.rows, min(self.room, self.size // 2), 1)
        return room if used or self._is_full else max(room, piece.rows)

    def rows_expected(self, pieces: Sequence[Piece]) -> int:
        """Gives the rows of a round's pieces, as far as they are known before they are counted."""
        return sum(piece.rows for piece in pieces) + (self._rows_read or 0)

    def took(self, pieces: Sequence[Piece], coverage: Coverage) -> Coverage:
        """Notes a round's pieces. Later turns are smaller if filters left out most rows."""
        self._done = DaySet((*self._done.stretches, *((p.first, p.last) for p in pieces if p.at)))
        self.rows += (rows := sum(piece.rows for piece in pieces))
        read, self._rows_read = self._rows_read, None
        if read and any(side.dataset.filters and side.is_indexed for side in self.oldest.extents):
            return replace(coverage, share_passing=min(1, max(LEAST_SHARE_PASSING, rows / read)))
        return coverage

    def _cut(self, unread: Piece, room: int, share_passing: float) -> list[Piece]:
        """Cuts the newest months off an unread piece. Its empty ends are pieces of their own."""
        ends = list(filter(None, self._on_both(lambda s: s.within(unread.first, unread.last))))
        if not ends:
            return [unread]
        oldest, newest = min(first for first, _ in ends), max(last for _, last in ends)
        first = [*islice(months(oldest, newest), MONTHS_AT_ONCE)][-1].first
        rows_read = round(room / share_passing)
        start = max(
            self._on_both(lambda s: s.reach(first, newest, rows_read if s.is_indexed else room))
        )
        self._is_full |= start > first
        self._rows_read = rows_read if first < start < newest else None
        empty = [Piece(unread.first, oldest - DAY), Piece(newest + DAY, unread.last)]
        return [*months(start, newest), *(piece for piece in empty if piece.days > 0)]

    def _on_both(self, ask: Callable[[Extents], T]) -> tuple[T, T]:
        extents = self.oldest.extents
        return on_both_sides(self.pair.check, self.reading.connections, lambda i: ask(extents[i]))
