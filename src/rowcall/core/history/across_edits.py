"""Holds a purged day against its last count before an edit that kept the target's rows.

Any other day starts anew after an edit, since the source shows what it should have.
"""

from dataclasses import replace

from rowcall.core.history.only_copy import (
    Expected,
    Watch,
    by_last_count,
    fault_of,
    watch_of,
    whole_day,
)
from rowcall.core.judging.check_state import CheckState
from rowcall.core.model.count import Count
from rowcall.core.model.likeness import Likeness
from rowcall.core.model.measures import Measures
from rowcall.core.model.movement import Totals
from rowcall.core.model.results import Cause, Verdict
from rowcall.core.model.snapshot import Snapshot
from rowcall.core.model.state import DayState


def watch_across_an_edit(state: CheckState, count: Count) -> Watch | None:
    """Gives None unless the day's last count was under another definition that is alike."""
    assert count.slot.day
    stored = state.days.get(count.slot)
    likeness = state.alike.get(stored.definition) if stored else None
    blank = before = DayState(checked_at=count.at)
    if state.is_overtaken(count.slot, count.at):
        return None
    if stored and stored.snapshot and likeness:
        before = replace(stored, snapshot=_kept_of(stored.snapshot, likeness))
    elif count.before:
        return None
    # A run may store its turn of history before a count that it took earlier.
    was_read_since = count.before is not None and count.before.at < count.at
    coverage = state.coverage if was_read_since else state.coverage.before_the_edit
    earlier = state.count_of(count.slot, count.counted, before, coverage)
    last = earlier.before
    expected = by_last_count(earlier, before)
    if not last or not expected or (was_read_since and last is not before.snapshot):
        return None
    had = (last.held or last.sides).target
    owes_the_same = likeness and likeness.owes_the_same and last is before.snapshot
    if owes_the_same or _has_an_open_loss(before):
        return Watch(expected, fault_of(earlier, before, expected))
    expected = _of_the_target_alone(expected, had, count)
    fault = fault_of(replace(earlier, was_failed=False), blank, expected)
    if fault and fault.cause is Cause.TARGET_SHRANK:
        return Watch(expected, fault)
    # By a new key this is the day's first count, at which no key may repeat.
    at_first = watch_of(count, blank)
    return at_first if at_first.fault and not had.measures.checksum else Watch(expected)


def _kept_of(snapshot: Snapshot, likeness: Likeness) -> Snapshot:
    if snapshot.has_former_hashes:
        likeness = likeness._replace(has_same_keys=False)
    held = snapshot.held and likeness.kept_of(snapshot.held)
    return snapshot._replace(sides=likeness.kept_of(snapshot.sides), held=held)


def _has_an_open_loss(day: DayState) -> bool:
    causes = {segment.cause for segment in day.segments.values()}
    return day.verdict is Verdict.FAILED and Cause.TARGET_SHRANK in causes


def _of_the_target_alone(expected: Expected, had: Totals, count: Count) -> Expected:
    """Asks only for the rows that the target had and was to keep, whatever else it has now."""
    fewest = Totals(Measures(min(expected.least.rows, had.rows)))
    least = had if expected.least.equals(had) else fewest
    return Expected(least, max(least.rows, whole_day(count).source.rows))
