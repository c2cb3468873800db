"""Holds a purged day against its last count before an edit that kept the target's rows.

Any other day starts anew after an edit, since the source shows what it should have.
"""

from dataclasses import dataclass, replace

from rowcall.core.history.only_copy import Watch, watch_of
from rowcall.core.judging.check_state import CheckState
from rowcall.core.model.count import Count
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.results import Cause, Verdict
from rowcall.core.model.snapshot import Snapshot
from rowcall.core.model.state import DayState


@dataclass(frozen=True)
class AcrossAnEdit:
    """A new count beside the last one before the edit, and how the day stood then."""

    count: Count
    day: DayState
    owes_the_same: bool


def across_an_edit(state: CheckState, count: Count) -> AcrossAnEdit | None:
    """Gives None unless the day's last count was before an edit that kept the target's rows."""
    assert count.slot.day
    day = DayState(checked_at=count.at)
    stored = state.days.get(count.slot, day)
    likeness = state.alike.get(stored.definition)
    if likeness and stored.snapshot:
        day = replace(stored, snapshot=likeness.kept_of_snapshot(stored.snapshot))
    in_history = state.coverage.snapshot_before_the_edit(count.slot.day)
    across = state.count_beside(count.slot, count.counted, day, in_history)
    if not across.before or _has_better_than(across.before, count):
        return None
    # A day that only history has counted had no fault of its own to carry over.
    owes_the_same = bool(likeness and likeness.owes_the_same) and across.before is day.snapshot
    return AcrossAnEdit(across, day, owes_the_same)


def _has_better_than(earlier: Snapshot, count: Count) -> bool:
    """Tells whether this definition has a count of the day that is later, or remembers more."""
    own = count.before
    # A run may store its turn of history before a count that it took earlier.
    return own is not None and (own.remembers_more or earlier.at <= own.at < count.at)


def watch_across(edit: AcrossAnEdit) -> Watch:
    """Watches as before the edit. What may be the fault of the former source or key is let go."""
    watch = watch_of(edit.count, edit.day)
    if watch.fault and watch.had and not edit.owes_the_same:
        watch = _held_against(watch.had, edit.count)
    if watch.fault or _has_passed_by_this_key(watch, edit.day):
        return watch
    at_first = watch_of(replace(edit.count, before=None), DayState(checked_at=edit.count.at))
    return at_first if at_first.fault else watch


def _held_against(had: Totals, count: Count) -> Watch:
    """Asks only that the target still has these rows, and no others."""
    assert count.before
    last = Snapshot(count.before.at, count.before.sides, held=Sides(had, had))
    return watch_of(replace(count, before=last, was_failed=False), DayState(checked_at=count.at))


def _has_passed_by_this_key(watch: Watch, day: DayState) -> bool:
    """Tells whether repeats of the key are known to be right. Another key leaves no checksum."""
    findings = {(segment.verdict, segment.cause) for segment in day.segments.values()}
    has_this_key = bool(watch.had and watch.had.measures.checksum)
    return has_this_key and (Verdict.FAILED, Cause.DUPLICATE_LOAD) not in findings
