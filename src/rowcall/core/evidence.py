"""Which segments of a day get a result, and all that is known of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from rowcall.core.baseline import Baselines, Usual, busy_segments, usual_for
from rowcall.core.decisions import Acceptance
from rowcall.core.loads import Drops
from rowcall.core.measures import Counted, Measures, sides_differ
from rowcall.core.results import UNSPLIT, Segment, Slot
from rowcall.core.rules import Rules
from rowcall.core.state import SegmentState


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """All that is known of one segment of one day."""

    rules: Rules
    slot: Slot
    source: Measures
    target: Measures
    sum_columns: Sequence[str] = ()
    before: SegmentState = field(default_factory=SegmentState)
    # The acceptance that held at the attempt before.
    acceptance: Acceptance | None = None
    usual: Usual = field(default_factory=Usual)
    # A segment that has no rows, while others have. Segments come and go, so it only warns.
    has_vanished: bool = False
    missing_file: str | None = None
    shift: timedelta | None = None
    drops: Drops | None = None
    # A load is logged for a whole day, so drops are held against all of its segments together.
    day_source: int = 0
    day_shortfall: int = 0

    @property
    def differs(self) -> bool:
        return sides_differ(self.source, self.target, self.rules.tolerance)

    @property
    def proven_shift(self) -> timedelta | None:
        """The date shift that explains this day, if one was shown to.

        One day alone cannot show a shift, so its rerun keeps the proof while its counts stay.
        """
        then = self.acceptance.result if self.acceptance else self.before.differed
        if not self.shift and then and (then.source, then.target) == self.counts:
            return timedelta(minutes=self.before.shift_minutes)
        return self.shift

    @property
    def counts(self) -> tuple[int, int]:
        return self.source.rows, self.target.rows

    @property
    def has_shrunk(self) -> bool:
        """Whether a day that was short agrees now only because the source lost rows."""
        failed = self.before.differed
        return bool(
            self.slot.day
            and failed
            # A shifted day owed no rows, and correcting the source's zone changes its count.
            and not self.before.shift_minutes
            and not self.differs
            and self.source.rows < failed.source
            and self.target.rows <= failed.target < failed.source
            and not self.rules.tolerance.covers(failed.source, self.target.rows)
        )


def gather(
    rules: Rules,
    slot: Slot,
    counted: Counted,
    before: Mapping[Segment, SegmentState],
    acceptances: Mapping[Segment, Acceptance],
    baselines: Baselines,
    drops: Drops | None,
) -> dict[Segment, Evidence]:
    """Gives the evidence for each segment that has rows, or whose absence means something."""
    source, target, day = counted.source.get(slot, {}), counted.target.get(slot, {}), slot.day
    shortfall = sum(max(0, ours.rows - theirs.rows) for ours, theirs in counted.pairs(slot))
    day_source = sum(measures.rows for measures in source.values())

    def of(segment: Segment) -> Evidence:
        return Evidence(
            rules=rules,
            slot=slot,
            source=source.get(segment, counted.nothing),
            target=target.get(segment, counted.nothing),
            sum_columns=counted.sum_columns,
            before=before.get(segment, SegmentState()),
            acceptance=acceptances.get(segment),
            usual=usual_for(day, segment, baselines) if day else Usual(),
            missing_file=counted.days_without_file.get(day) if day else None,
            shift=counted.shifts.get(day) if day else None,
            drops=drops,
            day_source=day_source,
            day_shortfall=shortfall,
        )

    seen = {segment: of(segment) for segment in source.keys() | target.keys()}
    # A failed segment does not heal by vanishing from the source.
    gone = {segment: of(segment) for segment in before.keys() - seen.keys()}
    seen |= {segment: last for segment, last in gone.items() if last.has_shrunk}
    if day and any(seen):
        busy = busy_segments(day, baselines) - seen.keys()
        seen |= {segment: replace(of(segment), has_vanished=True) for segment in busy}
    return seen or {UNSPLIT: of(UNSPLIT)}
