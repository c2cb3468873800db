"""How each side has changed between two counts, which tells a later change from a loss."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from rowcall.core.model.measures import Measures, digest, total
from rowcall.core.model.results import Segment


class Totals(NamedTuple):
    """One side's measures over all segments, small enough to keep. Totals add up too."""

    measures: Measures = Measures()
    # A weighted sum over the segments, which changes when a row goes from one to another.
    spread: int = 0

    @classmethod
    def of(cls, by_segment: Mapping[Segment, Measures]) -> "Totals":
        spread = sum(
            digest(segment, 4) * (one.rows + (one.checksum or 0))
            for segment, one in by_segment.items()
            if segment
        )
        return cls(total(by_segment.values())._replace(keys=None), spread)

    @property
    def rows(self) -> int:
        return self.measures.rows

    def plus(self, other: "Totals") -> "Totals":
        return Totals(self.measures.plus(other.measures), self.spread + other.spread)

    def equals(self, other: "Totals") -> bool:
        return self.spread == other.spread and self.measures.equals(other.measures)

    def has_checksums_of(self, other: "Totals") -> bool:
        return self.measures._replace(rows=other.rows).has_rows_of(other.measures)


class Sides(NamedTuple):
    source: Totals = Totals()
    target: Totals = Totals()

    @property
    def surplus(self) -> int:
        return self.target.rows - self.source.rows

    @property
    def gap(self) -> Totals:
        """Target minus source, which stays the same while both sides take the same changes."""
        source, target = self.source.measures, self.target.measures
        checksum = (target.checksum or 0) - (source.checksum or 0)
        values = (target.values or 0) - (source.values or 0)
        gap = target.minus(source)._replace(checksum=checksum, values=values or None)
        return Totals(gap, self.target.spread - self.source.spread)

    def plus(self, other: "Sides") -> "Sides":
        return Sides(self.source.plus(other.source), self.target.plus(other.target))


class Movement(NamedTuple):
    """What has changed since a count. Where that is unknown, the defaults assume that all has."""

    since: datetime
    source: bool = True
    source_keys: bool = True
    target: bool = True
    # By how many rows each side has grown.
    source_growth: int | None = None
    target_growth: int | None = None

    @classmethod
    def between(cls, since: datetime, then: Sides, now: Sides) -> "Movement":
        was, has = then.source.measures, now.source.measures
        return cls(
            since,
            source=not then.source.equals(now.source),
            source_keys=has.checksum is None or not was.has_keys_of(has),
            target=not then.target.equals(now.target),
            source_growth=has.rows - was.rows,
            target_growth=now.target.rows - then.target.rows,
        )


def together(parts: Sequence[Movement | None]) -> Movement | None:
    """Gives the movement of several pieces as one, unless one of them was never compared."""
    known = [part for part in parts if part]
    if not known or len(known) < len(parts):
        return None
    growth = [part.source_growth for part in known if part.source_growth is not None]
    return Movement(
        min(part.since for part in known),
        source=any(part.source for part in known),
        source_keys=any(part.source_keys for part in known),
        source_growth=sum(growth) if len(growth) == len(known) else None,
    )


def a_few_of(rows: int) -> int:
    """Gives what counts as a few of these rows: everyday inserts and deletes could hide them."""
    return max(5, rows // 100)
