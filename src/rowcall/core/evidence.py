"""Which segments of a slot get a result, and what is known of each."""

from collections.abc import Mapping
from dataclasses import replace

from rowcall.core.baseline import Baselines, Usual, busy_segments, usual_for
from rowcall.core.causes import Evidence, has_shrunk
from rowcall.core.loads import Drops
from rowcall.core.measures import UNSPLIT, Counted, Segment
from rowcall.core.results import Slot
from rowcall.core.rules import Rules
from rowcall.core.state import SegmentState


def gather(
    rules: Rules,
    slot: Slot,
    counted: Counted,
    memory: Mapping[Segment, SegmentState],
    levels: Baselines,
    drops: Drops | None,
) -> dict[Segment, Evidence]:
    source, target, day = counted.source.get(slot, {}), counted.target.get(slot, {}), slot.day
    shortfall = sum(max(0, ours.rows - theirs.rows) for ours, theirs in counted.pairs(slot))
    day_source = sum(tally.rows for tally in source.values())

    def of(segment: Segment) -> Evidence:
        return Evidence(
            rules=rules,
            slot=slot,
            source=source.get(segment, counted.nothing),
            target=target.get(segment, counted.nothing),
            sum_columns=counted.sum_columns,
            before=memory.get(segment, SegmentState()),
            usual=usual_for(day, segment, levels) if day else Usual(),
            missing_file=counted.days_without_file.get(day) if day else None,
            shift=counted.shifts.get(day) if day else None,
            drops=drops,
            day_source=day_source,
            day_shortfall=shortfall,
        )

    seen = {segment: of(segment) for segment in source.keys() | target.keys()}
    # A failed segment does not heal by vanishing from the source.
    gone = {segment: of(segment) for segment in memory.keys() - seen.keys()}
    seen |= {segment: last for segment, last in gone.items() if has_shrunk(last)}
    if day and any(seen):
        busy = busy_segments(day, levels) - seen.keys()
        seen |= {segment: replace(of(segment), has_vanished=True) for segment in busy}
    return seen or {UNSPLIT: of(UNSPLIT)}
