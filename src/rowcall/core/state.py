"""What the audit remembers of a day from one attempt to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from rowcall.core.results import UNSPLIT, Cause, Segment, Slot, Verdict


class CountsAt(NamedTuple):
    """Both sides' counts at one moment."""

    at: datetime
    source: int
    target: int


class SegmentState(NamedTuple):
    """What later attempts need to know of one segment. A day without `by` has one segment."""

    verdict: Verdict | None = None
    cause: Cause | None = None
    # What this day adds to the usual count of later weeks.
    baseline: int = 0
    # The counts when the sides last agreed, and those that they are held to since they differ.
    passed: CountsAt | None = None
    differed: CountsAt | None = None
    # The date shift that was shown to explain the difference.
    shift_minutes: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class DayState:
    """Where one day stands. A whole table and the undated rows each have one of these too."""

    checked_at: datetime
    attempts: int = 0
    # The attempt that is current and its worst verdict; None once the day no longer applies.
    current: int | None = None
    verdict: Verdict | None = None
    # The fingerprint of the definition under which the current counts were taken.
    definition: str | None = None
    # Why the current counts no longer vouch for the day, if they do not.
    lapse: str | None = None
    # Whether the current counts were taken after the day had ended; of `total`, of all its rows.
    was_whole: bool = False
    ever_differed: bool = False
    last_error: str | None = None
    errors_in_a_row: int = 0
    recount_at: datetime | None = None
    segments: Mapping[Segment, SegmentState] = field(default_factory=dict)

    @property
    def baselines(self) -> dict[Segment, int]:
        """What the day adds to usual counts: nothing, if it was counted before it was over."""
        parts = {segment: one.baseline for segment, one in self.segments.items()}
        return parts | {UNSPLIT: sum(parts.values())} if self.was_whole else {}

    @property
    def has_counts(self) -> bool:
        return self.verdict not in (None, Verdict.ERROR)

    def retired(self, at: datetime) -> "DayState":
        """The state of a day that no longer applies. Its attempts keep their numbers."""
        return DayState(checked_at=at, attempts=self.attempts)


DayStates = Mapping[Slot, DayState]
