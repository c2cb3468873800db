"""The keys in which the two sides of a day differ. They are known only by their hashes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from rowcall.core.measures import Measures
from rowcall.core.results import Segment

# No more of a day's keys are listed and remembered. With more, the day is timed by its counts.
MOST_LISTED = 10_000


class DifferingKey(NamedTuple):
    """One key, with the measures of its rows on each side, by segment."""

    hash: int
    source: Mapping[Segment, Measures]
    target: Mapping[Segment, Measures]
    # What the updated_column says on each side, where there is one.
    changed_at: datetime | None = None
    copied_at: datetime | None = None

    @property
    def rows(self) -> tuple[int, int]:
        return sum(m.rows for m in self.source.values()), sum(m.rows for m in self.target.values())

    @property
    def is_missing(self) -> bool:
        source, target = self.rows
        return target < source

    @property
    def is_repeated(self) -> bool:
        source, target = self.rows
        return target > max(1, source)

    @property
    def miscounted_in(self) -> list[Segment]:
        """The segments in which the key itself differs, and not only a control total."""
        return [
            segment
            for segment in {*self.source, *self.target}
            if self.source.get(segment, Measures()).rows
            != self.target.get(segment, Measures()).rows
        ]


@dataclass(frozen=True, slots=True)
class Differences:
    """How many keys of a day are missing, extra or repeated, and which, if they are few."""

    keys: int = 0
    by_segment: Mapping[Segment, int] = field(default_factory=dict)
    # If not, the search ended once they were far too many, and the numbers are lower bounds.
    is_exact: bool = True
    has_missing: bool = False
    # These include the keys that differ only in a control total.
    listed: Sequence[DifferingKey] | None = ()
