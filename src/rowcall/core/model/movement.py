"""How each side has changed between two counts, which tells a later change from a loss."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import reduce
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
            digest(segment, 4) * (own.rows + (own.checksum or 0))
            for segment, own in by_segment.items()
            if segment
        )
        return cls(total(by_segment.values())._replace(keys=None), spread)

    @property
    def rows(self) -> int:
        return self.measures.rows

    def plus(self, other: "Totals") -> "Totals":
        return Totals(self.measures.plus(other.measures), self.spread + other.spread)

    def minus(self, other: "Totals") -> "Totals":
        return self.plus(Totals(other.measures.negated(), -other.spread))

    def may_have_keys_of(self, other: "Totals") -> bool:
        """Tells whether the checksums of their keys are the same, where both have one."""
        checksums = self.measures.checksum, other.measures.checksum
        return not all(checksums) or checksums[0] == checksums[1]

    def as_far_as(self, other: "Totals") -> Measures:
        """Gives those of its measures that the other has too. An older count may have fewer."""
        own = self.measures
        known = other.measures
        checksum = own.checksum if known.checksum else None
        values = own.values if known.values else None
        return Measures(own.rows, None, own.sums if known.sums else (), checksum, values)

    def may_equal(self, later: "Totals") -> bool:
        """Compares the figures that both have. A count from before an edit has fewer."""
        has_same_measures = self.as_far_as(later).equals(later.as_far_as(self))
        return has_same_measures and self.spread in (0, later.spread)

    def equals(self, other: "Totals") -> bool:
        return self.spread == other.spread and self.measures.equals(other.measures)

    def has_checksums_of(self, other: "Totals") -> bool:
        return self.measures._replace(rows=other.rows).has_rows_of(other.measures)


class Sides(NamedTuple):
    source: Totals = Totals()
    target: Totals = Totals()

    @classmethod
    def of_all(cls, parts: Iterable["Sides"]) -> "Sides":
        return reduce(cls.plus, parts, cls())

    @property
    def most_rows(self) -> int:
        return max(self.source.rows, self.target.rows)

    @property
    def surplus(self) -> int:
        return self.target.rows - self.source.rows

    @property
    def gap(self) -> Totals:
        """Target minus source, which stays the same while both sides take the same changes."""
        source = self.source.measures
        target = self.target.measures
        checksum = (target.checksum or 0) - (source.checksum or 0)
        values = (target.values or 0) - (source.values or 0)
        gap = target.minus(source)._replace(checksum=checksum, values=values or None)
        return Totals(gap, self.target.spread - self.source.spread)

    def has_lost_owed_rows_by(self, later: "Sides") -> bool:
        """Tells whether the target was short, and is so no longer only since the source shrank."""
        has_received = later.target.rows > self.target.rows
        return self.surplus < 0 <= later.surplus and not has_received

    def plus(self, other: "Sides") -> "Sides":
        return Sides(self.source.plus(other.source), self.target.plus(other.target))

    def minus(self, other: "Sides") -> "Sides":
        return Sides(self.source.minus(other.source), self.target.minus(other.target))


class Movement(NamedTuple):
    """What has changed since a count."""

    since: datetime
    source: bool
    source_keys: bool
    target: bool
    # By how many rows each side has grown.
    source_growth: int
    target_growth: int

    @classmethod
    def between(cls, since: datetime, then: Sides, now: Sides) -> "Movement":
        keys = now.source.measures
        return cls(
            since,
            source=not then.source.equals(now.source),
            source_keys=keys.checksum is None or not keys.has_keys_of(then.source.measures),
            target=not then.target.equals(now.target),
            source_growth=now.source.rows - then.source.rows,
            target_growth=now.target.rows - then.target.rows,
        )
