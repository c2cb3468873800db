"""Which segments of a day get a result, and all that is known of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from rowcall.core.judging.baseline import Baselines, Usual, busy_segments, usual_for
from rowcall.core.judging.shrinking import has_shrunk
from rowcall.core.model.decisions import Acceptance
from rowcall.core.model.differences import Changes
from rowcall.core.model.loads import Drops
from rowcall.core.model.measurements import Counted
from rowcall.core.model.measures import Measures, digest, sides_differ, total
from rowcall.core.model.results import UNSPLIT, Depth, How, Segment, Slot
from rowcall.core.model.rules import Rules
from rowcall.core.model.state import SegmentState


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """All that is known of one segment of one day."""

    rules: Rules
    slot: Slot
    source: Measures
    target: Measures
    sum_columns: Sequence[str] = ()
    depth: Depth = Depth.COUNTS
    # The number of keys that are missing, extra, repeated or changed, if it was counted, and
    # whether there may be more.
    differing_keys: int | None = None
    has_more_keys: bool = False
    changes: Changes = field(default_factory=Changes)
    # Without a key: the target's further copies of rows that the source has once.
    copies: int = 0
    borrowed_checksum: int | None = None
    before: SegmentState = field(default_factory=SegmentState)
    # The acceptance that held at the attempt before.
    acceptance: Acceptance | None = None
    usual: Usual = field(default_factory=Usual)
    # Whether it is a usually busy segment without rows, on a day on which others have some. That
    # only warns, since segments come and go.
    has_vanished: bool = False
    are_tables_empty: bool = False
    missing_file: str | None = None
    remark: str | None = None
    # If the day is not over: the time up to which it is judged.
    open_until: datetime | None = None
    shift: timedelta | None = None
    drops: Drops | None = None
    # A load is logged for a whole day, so drops are held against all of its segments together.
    day_source: int = 0
    day_shortfall: int = 0
    # The rows that the day's other segments have gained in the source since their last count.
    gained_elsewhere: int = 0
    # The whole day's evidence, if this segment passes alone but takes the blame for that day.
    together: "Evidence | None" = None

    @property
    def differs_alone(self) -> bool:
        return sides_differ(self.source, self.target, self.rules, self.differing_keys)

    @property
    def differs(self) -> bool:
        return self.differs_alone or bool(self.shift or (self.together and self.together.differs))

    @property
    def is_unequal(self) -> bool:
        """Whether anything differs, if only within tolerance.

        The checksums of values are ignored, since they may differ for equal rows.
        """
        source = self.source._replace(values=self.target.values)
        return bool(self.differing_keys) or not source.equals(self.target)

    @property
    def counts(self) -> tuple[int, int]:
        return self.source.rows, self.target.rows

    @property
    def target_checksum(self) -> int | None:
        """What best tells whether the target still has the same rows; None if only counts do."""
        target = self.target
        # The last digits of a sum of floats change with the order of adding.
        totals = [one.for_hashing for one in target.sums if not one.slack]
        ways = target.checksum, self.borrowed_checksum, target.values
        return next((one for one in ways if one is not None), digest(totals) if totals else None)

    def allows_drops_of(self, rows: int) -> bool:
        """Tells whether the pipeline has logged just so many drops, within `allow_dropped`."""
        if not self.drops or not rows or self.drops.rows != rows:
            return False
        return self.rules.allow_dropped.covers(self.day_source, self.day_source - rows)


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
    pairs, day, differences = counted.pairs(slot), slot.day, counted.differences.get(slot)
    shortfall = sum(max(0, ours.rows - theirs.rows) for ours, theirs in pairs.values())
    day_source = sum(ours.rows for ours, _ in pairs.values())
    gains = {one: _gain(before.get(one), ours) for one, (ours, _) in pairs.items()}
    all_gains = sum(gains.values())

    def of(segment: Segment) -> Evidence:
        source, target = pairs.get(segment, (counted.nothing, counted.nothing))
        state = before.get(segment, SegmentState())
        return Evidence(
            rules=rules,
            slot=slot,
            source=source,
            target=target,
            sum_columns=counted.sum_columns,
            depth=counted.depth,
            differing_keys=counted.differing_keys(slot, [segment]),
            has_more_keys=bool(differences and not differences.is_exact),
            changes=_stale_if_unmoved(state, counted.changes(slot, [segment]), target),
            copies=differences.copies.get(segment, 0) if differences else 0,
            borrowed_checksum=counted.borrowed.get(slot, {}).get(segment),
            before=state,
            acceptance=acceptances.get(segment),
            usual=usual_for(day, segment, baselines) if day else Usual(),
            are_tables_empty=counted.are_tables_empty,
            missing_file=counted.days_without_file.get(day) if day else None,
            open_until=counted.open_until.get(day) if day else None,
            remark=counted.remarks.get(slot),
            drops=drops,
            day_source=day_source,
            day_shortfall=shortfall,
            gained_elsewhere=all_gains - gains.get(segment, 0),
        )

    seen = {segment: of(segment) for segment in pairs}
    if day and (day in counted.shifts or any(one.shift_minutes for one in before.values())):
        seen = _with_shifts(seen, counted.shifts.get(day), is_alone=len(counted.days) == 1)
    # A failed segment does not heal by vanishing from the source.
    gone = {segment: of(segment) for segment in before.keys() - seen.keys()}
    seen |= {segment: last for segment, last in gone.items() if has_shrunk(last)}
    if day and any(seen):
        busy = busy_segments(day, baselines) - seen.keys()
        seen |= {segment: replace(of(segment), has_vanished=True) for segment in busy}
    if any(seen):
        return _with_whole_day(seen, of(UNSPLIT), counted)
    return seen or {UNSPLIT: of(UNSPLIT)}


def _gain(before: SegmentState | None, source: Measures) -> int:
    then = before and (before.differed or before.passed)
    return max(0, source.rows - (then.source if then else 0))


def _stale_if_unmoved(before: SegmentState, changes: Changes, target: Measures) -> Changes:
    """Calls all changed rows stale if the target's rows are just as they were when they agreed."""
    if not changes.columns or not before.passed or before.passed.target_values != target.values:
        return changes
    stale = tuple(one._replace(how=How.STALE) for one in changes.columns)
    return Changes.of_all([changes._replace(columns=stale)])


def _with_shifts(
    seen: Mapping[Segment, Evidence], proven: timedelta | None, *, is_alone: bool
) -> dict[Segment, Evidence]:
    """Gives a day's date shift to the segments that differ, or to all if they agree by chance.

    It takes several days to prove a shift. So a rerun of one day keeps the shift that was proven
    earlier, for as long as its counts stay the same.
    """
    any_differs = any(one.differs_alone for one in seen.values())

    def shift_of(one: Evidence) -> timedelta | None:
        if proven:
            return proven if one.differs_alone or not any_differs else None
        then = one.acceptance.result if one.acceptance else one.before.differed
        is_unchanged = then and (then.source, then.target) == one.counts
        keeps_it = is_unchanged and (is_alone or one.differs_alone)
        return timedelta(minutes=one.before.shift_minutes) if keeps_it else None

    return {segment: replace(one, shift=shift_of(one)) for segment, one in seen.items()}


def _with_whole_day(
    seen: dict[Segment, Evidence], day: Evidence, counted: Counted
) -> dict[Segment, Evidence]:
    """Holds the segments that pass by themselves to the whole day's tolerance and volume."""
    passing = {segment: one for segment, one in seen.items() if not one.differs}
    unequal = [segment for segment, one in passing.items() if one.is_unequal]
    volume = day.rules.volume
    is_odd = volume is not None and day.usual.is_far_from(day.day_source, volume)
    if not unequal and not is_odd:
        return seen
    # Segments that fail alone are added as if they agreed, so that they take no others with them.
    together = replace(
        day,
        source=total(one.source for one in seen.values()),
        target=total(one.target if s in passing else one.source for s, one in seen.items()),
        differing_keys=counted.differing_keys(day.slot, unequal),
        changes=counted.changes(day.slot, unequal),
    )
    if together.differs:
        blamed = unequal
    elif is_odd and len(passing) == len(seen) and not any(map(_is_odd, seen.values())):
        blamed = [max(seen, key=lambda segment: seen[segment].source.rows)]
    else:
        blamed = []
    return seen | {segment: replace(seen[segment], together=together) for segment in blamed}


def _is_odd(seen: Evidence) -> bool:
    volume = seen.rules.volume
    return not seen.source.rows or (
        volume is not None and seen.usual.is_far_from(seen.source.rows, volume)
    )
