"""What history keeps of a day that has no result: just enough to tell later which side has moved.

A trace is a short text without spaces, since a check keeps one for every day of its history.
Traces are stored, so their form must never change.
"""

from datetime import datetime

from rowcall.core.model.measures import EXACT, digest
from rowcall.core.model.movement import Movement, Sides, Totals

NO_ROWS = "0"


def trace_of(sides: Sides) -> str:
    """Writes both sides, or only one if they are the same, as nearly always."""
    return "/".join(map(_of_side, dict.fromkeys(sides)))


def movement_since(since: datetime, trace: str, now: Sides) -> Movement:
    stored = trace.split("/")
    source_was, target_was = _fields(stored[0]), _fields(stored[-1])
    source, target = (_fields(_of_side(side)) for side in now)
    return Movement(
        since,
        source=source != source_was,
        source_keys=now.source.measures.checksum is None or source[:2] != source_was[:2],
        target=target != target_was,
        source_growth=now.source.rows - int(source_was[0]),
        target_growth=now.target.rows - int(target_was[0]),
    )


def _of_side(totals: Totals) -> str:
    """Gives the number of rows, a hash of the keys, and a hash of all else that is measured."""
    checksum, sums = totals.measures.checksum, totals.measures.sums
    keys = f"{digest(checksum, 3):x}" if checksum else ""
    rest = [totals.spread, *(one.value.normalize(EXACT) for one in sums)]
    rest += filter(None, [totals.measures.values])
    others = f"{digest(list(map(str, rest)), 3):x}" if any(rest) else ""
    return f"{totals.rows}.{keys}.{others}".rstrip(".")


def _fields(side: str) -> list[str]:
    return [*side.split("."), "", ""][:3]
