"""History's coverage as text. This format is part of the audit format.

The first line is JSON of all but the pieces' days. Each piece's days follow on a line of their own,
and are read only when asked for, since a project may have millions.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

from pydantic import TypeAdapter

from rowcall.audit.encoding import to_json
from rowcall.audit.snapshot_encoding import dump_sides, load_sides
from rowcall.core.history.coverage import Coverage, Covered, Lopsided, Pace, Piece
from rowcall.core.model.movement import Sides


class _Head(NamedTuple):
    first: date
    counted_from: date | None
    stuck_since: date | None
    pace: Pace
    lopsided: Lopsided
    # The first and last day of each piece, when it was compared, its rows, and its last try.
    pieces: list[tuple[date, date, datetime | None, int, datetime | None]]
    # Whether the last of them is of the days ahead.
    has_next_days: bool
    # The definitions of the first few, which are from before an edit.
    former: Sequence[str | None] = ()


HEAD = TypeAdapter(_Head)
COVERED = TypeAdapter(Covered)


@dataclass(frozen=True, eq=False)
class _StoredDays(Mapping[date, Sides]):
    line: str

    def __getitem__(self, day: date) -> Sides:
        return _load_days(self.line)[day]

    def __iter__(self) -> Iterator[date]:
        return iter(_load_days(self.line))

    def __len__(self) -> int:
        return len(_load_days(self.line))


@lru_cache(maxsize=512)
def _load_days(line: str) -> dict[date, Sides]:
    return {date.fromisoformat(day): load_sides(own) for day, own in json.loads(line).items()}


def _dump_days(days: Mapping[date, Sides]) -> str:
    if isinstance(days, _StoredDays):
        return days.line
    return to_json({day.isoformat(): dump_sides(sides) for day, sides in days.items()})


def dump_coverage(coverage: Coverage) -> str:
    pieces = [*coverage.former, *coverage.pieces, *filter(None, [coverage.next_days])]
    head = _Head(
        coverage.first,
        coverage.counted_from,
        coverage.stuck_since,
        coverage.pace,
        coverage.lopsided,
        [(piece.first, piece.last, piece.at, piece.rows, piece.tried_at) for piece in pieces],
        has_next_days=coverage.next_days is not None,
        former=[piece.definition for piece in coverage.former],
    )
    return "\n".join([HEAD.dump_json(head).decode(), *(_dump_days(piece.days) for piece in pieces)])


def load_coverage(text: str | None) -> Coverage | None:
    if not text:
        return None
    first_line, *lines = text.split("\n")
    head = HEAD.validate_json(first_line)
    pieces = [
        Piece(first, last, at, _StoredDays(line), rows, tried_at)
        for (first, last, at, rows, tried_at), line in zip(head.pieces, lines, strict=True)
    ]
    next_days = pieces.pop() if head.has_next_days else None
    former = zip(pieces, head.former, strict=False)
    return Coverage(
        pieces[len(head.former) :],
        head.first,
        head.counted_from,
        head.pace,
        head.lopsided,
        next_days,
        head.stuck_since,
        former=[piece._replace(definition=definition) for piece, definition in former],
    )


def dump_covered(covered: Covered) -> str:
    return to_json(covered._asdict())


def load_covered(text: str | None) -> Covered | None:
    return COVERED.validate_json(text) if text else None
