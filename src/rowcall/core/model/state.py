"""What the audit remembers of a day from one attempt to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import NamedTuple

from rowcall.core.history.coverage import Coverage, Covered
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.likeness import Alike, Likeness
from rowcall.core.model.results import UNSPLIT, Cause, ColumnCount, Depth, Segment, Slot, Verdict
from rowcall.core.model.snapshot import Snapshot


class CountsAt(NamedTuple):
    """Both sides' counts at one moment."""

    at: datetime
    source: int
    target: int
    target_checksum: int | None = None
    # The checksum of the target's rows, if not one of them differed.
    target_values: int | None = None


class Findings(NamedTuple):
    """What is known of a check as a whole, apart from its days."""

    # A hash of the names of the source's columns, and the deadlines of those that the target lacks.
    source_columns: int | None = None
    missing_columns: tuple[tuple[str, datetime], ...] = ()
    # The warnings that are told once for the check, each with the date on which it was last seen.
    warnings: tuple[tuple[Cause, date], ...] = ()


class SegmentState(NamedTuple):
    """What later attempts need to know of one segment. A day without `by` has one segment."""

    verdict: Verdict | None = None
    cause: Cause | None = None
    # What this day adds to the usual count of later weeks.
    baseline: int = 0
    # The counts when the sides last agreed; and those when they differed, which tell later whether
    # the source has shrunk to fit the target.
    passed: CountsAt | None = None
    differed: CountsAt | None = None
    # The date shift that was shown to explain the difference.
    shift_minutes: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class DayState:
    """Where one day stands. A whole table, the undated rows and history each have one too."""

    checked_at: datetime
    attempts: int = 0
    # The attempt that is current and its worst verdict; None once the day no longer applies.
    current: int | None = None
    verdict: Verdict | None = None
    # How closely that attempt compared the sides; None if it did not.
    depth: Depth | None = None
    column_count: ColumnCount | None = None
    # The fingerprint of the definition under which the current counts were taken.
    definition: str | None = None
    # Why the current counts no longer vouch for the day, if they do not.
    lapse: Lapse | None = None
    # Whether the current counts were taken after the day had ended. For `total`, whether they are
    # of all the table's rows.
    was_whole: bool = False
    last_error: str | None = None
    errors_in_a_row: int = 0
    recount_at: datetime | None = None
    segments: Mapping[Segment, SegmentState] = field(default_factory=dict)
    snapshot: Snapshot | None = None
    # The rows that differ and are not due, and the first of their deadlines.
    under_way: int = 0
    due_at: datetime | None = None
    # Only history has these. `covered` sums up `coverage`, so that views need not read its pieces.
    coverage: Coverage | None = None
    covered: Covered | None = None

    @property
    def baselines(self) -> dict[Segment, int]:
        """What the day adds to usual counts: nothing, if it was counted before it was over."""
        parts = {segment: own.baseline for segment, own in self.segments.items()}
        return parts | {UNSPLIT: sum(parts.values())} if self.was_whole and parts else {}

    @property
    def causes(self) -> set[Cause | None]:
        return {segment.cause for segment in self.segments.values()}

    @property
    def has_acceptance(self) -> bool:
        return any(segment.verdict is Verdict.ACCEPTED for segment in self.segments.values())

    @property
    def has_counts(self) -> bool:
        return self.verdict not in (None, Verdict.ERROR)

    @property
    def is_of_columns_alone(self) -> bool:
        """Whether a `total` only tells of missing columns, beside the days that have the rows.

        Any other `total` that compares values is of the whole table.
        """
        return self.depth is Depth.VALUES and not self.was_whole

    def retired(self, at: datetime) -> "DayState":
        """The state of a day that no longer applies. Its attempts keep their numbers."""
        return DayState(checked_at=at, attempts=self.attempts)

    def left_out(self, at: datetime) -> "DayState":
        """The state of a day that cannot be compared. Unlike a skipped one, it is not due."""
        return replace(self.retired(at), lapse=Lapse.LEFT_OUT)


DayStates = Mapping[Slot, DayState]


def coverage_of(history: DayState | None, definition: str | None, alike: Alike) -> Coverage:
    """Gives what history knows. After an edit or a wrong clock, it starts afresh."""
    coverage = (history and history.coverage) or Coverage()
    if not history or history.lapse is Lapse.CLOCK_AHEAD:
        return Coverage(counted_from=coverage.counted_from)
    if history.definition != definition:
        coverage = coverage.after_an_edit(history.definition)
    elif history.lapse:
        coverage = coverage.lapsed()
    # Once an edit is undone, some former pieces are of this very definition.
    itself = Likeness(has_same_keys=True, owes_the_same=True)
    return replace(coverage, alike={**alike, definition: itself})
