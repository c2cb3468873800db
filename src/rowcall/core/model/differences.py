"""The rows in which the two sides of a day differ. They are known only by their keys' hashes."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import ceil
from typing import NamedTuple

from rowcall.core.model.measures import Measures
from rowcall.core.model.results import ColumnDifference, How, Segment

# The most keys of a day that are listed and remembered. With more, it is timed by its counts.
MOST_LISTED = 10_000


class Version(NamedTuple):
    """Hashes of what a row's version column says, and of the values that it has under that."""

    number: int = 0
    values: int = 0


# A row's version in the source, and in the target.
Versions = tuple[Version, Version]
UNVERSIONED: Versions = Version(), Version()


class DifferingKey(NamedTuple):
    """One key, with the measures of its rows on each side, by segment."""

    hash: int
    source: Mapping[Segment, Measures]
    target: Mapping[Segment, Measures]
    # What the updated_column says on each side, where there is one.
    changed_at: datetime | None = None
    copied_at: datetime | None = None
    # A hash of the values that differ; None if none does.
    mismatch: int | None = None
    # Hashes that describe its wrong cells. If one turns up again in a later count, the fault is
    # lasting, and no lag.
    marks: frozenset[int] = frozenset()
    versions: Versions = UNVERSIONED
    # Whether the version column shows the target's row to be the older one.
    is_stale: bool = False
    # The rows that have changed under it, which are several only if the key repeats.
    changed_rows: int = 0
    # Whether it is one half of a changed row. Without a key, such a row shows as two entries: its
    # new version and its old one.
    is_half: bool = False

    @property
    def rows(self) -> tuple[int, int]:
        return sum(m.rows for m in self.source.values()), sum(m.rows for m in self.target.values())

    @property
    def is_changed(self) -> bool:
        return self.mismatch is not None or self.is_half

    @property
    def is_changed_in_its_latest_version(self) -> bool:
        """Whether values differ although, by the updated_column, the target has the last change."""
        is_copied = self.changed_at and self.copied_at and self.copied_at >= self.changed_at
        return (self.is_changed or all(self.rows)) and bool(is_copied)

    @property
    def is_missing(self) -> bool:
        source, target = self.rows
        return target < source and not self.is_half

    @property
    def is_repeated(self) -> bool:
        source, target = self.rows
        return target > max(1, source)

    @property
    def differs_in(self) -> list[Segment]:
        """The segments in which the key or its values differ, and not only a control total."""
        nothing = Measures()
        return [
            segment
            for segment in {*self.source, *self.target}
            if self.is_changed
            or self.source.get(segment, nothing).rows != self.target.get(segment, nothing).rows
        ]


def rows_differing(keys: Iterable[DifferingKey], segments: set[Segment]) -> int:
    own = (key for key in keys if not segments.isdisjoint(key.differs_in))
    return ceil(sum(0.5 if key.is_half else max(1, key.changed_rows) for key in own))


class Changes(NamedTuple):
    """The rows that both sides have, but with other values."""

    rows: int = 0
    columns: tuple[ColumnDifference, ...] = ()

    @classmethod
    def of_all(cls, parts: Iterable["Changes"]) -> "Changes":
        """Adds them up, and puts first the columns that differ most often."""
        rows, cells = 0, Counter[tuple[str, How]]()
        for part in parts:
            rows += part.rows
            for column, number, how in part.columns:
                cells[column, how] += number or 0
        return cls(rows, tuple(ColumnDifference(c, n, how) for (c, how), n in cells.most_common()))


@dataclass(frozen=True, slots=True)
class Differences:
    """How many keys of a day are missing, extra, repeated or changed; and which, if few."""

    keys: int = 0
    by_segment: Mapping[Segment, int] = field(default_factory=dict)
    # False if the search ended early at far too many. The numbers are then lower bounds.
    is_exact: bool = True
    has_missing: bool = False
    # The keys themselves, also those that differ only in a control total. None if too many.
    listed: Sequence[DifferingKey] | None = ()
    changes: Mapping[Segment, Changes] = field(default_factory=dict)
    # Without a key: the target's further copies of rows that the source has once.
    copies: Mapping[Segment, int] = field(default_factory=dict)
    # The earliest time at which the source changed one of the changed rows. None unless the target
    # has an older version of every one.
    changed_since: datetime | None = None

    def changes_in(self, segments: Collection[Segment]) -> Changes:
        return Changes.of_all(self.changes[one] for one in segments if one in self.changes)
