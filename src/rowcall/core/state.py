"""What the audit remembers of a slot from one attempt to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from rowcall.core.compare import Status
from rowcall.core.measures import UNSPLIT, Segment
from rowcall.core.results import Cause, Result, Verdict


class CountsAt(NamedTuple):
    """Both counts at one moment."""

    at: datetime
    source: int
    target: int


class Acceptance(NamedTuple):
    differences: str
    note: str


class SegmentState(NamedTuple):
    """What later attempts need to know of one segment."""

    verdict: Verdict | None = None
    cause: Cause | None = None
    # What this day adds to the usual count of later weeks.
    level: int = 0
    # The counts when the sides last agreed, and those that they are held to since they differ.
    passed: CountsAt | None = None
    differed: CountsAt | None = None
    accepted: Acceptance | None = None
    # The date shift that was shown to explain `differed`.
    shift_minutes: int = 0

    def accepting(self, result: Result, note: str) -> "SegmentState":
        """Rows that a day was accepted without are no longer owed, so the source may drop them."""
        is_waived = result.business_date and result.cause is not Cause.SOURCE_SHRANK
        return self._replace(
            verdict=Verdict.ACCEPTED,
            accepted=Acceptance(differences(result), note),
            differed=None if is_waived else self.differed,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class DayState:
    checked_at: datetime
    attempts: int = 0
    # The attempt that is current and its worst verdict; None once the slot no longer applies.
    current: int | None = None
    verdict: Verdict | None = None
    # Whether the current counts were taken after the day had ended.
    was_whole: bool = False
    ever_differed: bool = False
    last_error: str | None = None
    errors_in_a_row: int = 0
    recount_at: datetime | None = None
    memory: Mapping[Segment, SegmentState] = field(default_factory=dict)

    @property
    def latest_verdict(self) -> Verdict | None:
        return Verdict.ERROR if self.last_error else self.verdict

    @property
    def is_verified(self) -> bool:
        return self.verdict is not None and self.verdict.is_settled and not self.last_error

    @property
    def levels(self) -> dict[Segment, int]:
        """A day that was counted before it was over is no measure of a whole one."""
        parts = {segment: one.level for segment, one in self.memory.items()}
        return parts | {UNSPLIT: sum(parts.values())} if self.was_whole else {}

    @property
    def has_counts(self) -> bool:
        return self.verdict not in (None, Verdict.ERROR)


def differences(result: Result) -> str:
    """All that must stay the same for an acceptance to hold."""
    keys = (result.target_keys or 0) - (result.source_keys or 0)
    sums = [f"{(pair.target - pair.source).normalize():f}" for pair in result.sums]
    if result.status is Status.MATCH and not keys and result.cause is not Cause.SUM_DIFFERS:
        return f"{result.status} {result.cause}"
    return " ".join([result.status, str(result.delta), str(keys), *sums])
