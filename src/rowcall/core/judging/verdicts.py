"""From a diagnosis to a verdict: time, grace and what a person has accepted."""

import sys
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from rowcall.core.judging.causes import Diagnosis, find_cause
from rowcall.core.judging.evidence import Evidence
from rowcall.core.model.results import HISTORY, Cause, Depth, Result, Segment, SumPair, Verdict
from rowcall.core.model.state import CountsAt, SegmentState
from rowcall.core.wait import Wait

# These causes are about the day's load as a whole, so they are due when its grace ends, whatever
# the source has changed since.
DUE_WITH_THEIR_DAY = (Cause.MISSING_FILE, Cause.DATE_SHIFT, Cause.EMPTY_DAY)
ENDLESS = (
    "The sides have not agreed for days, and nothing tells lag from a fault; "
    "give the check {remedies} or a tolerance"
)


class Judged(NamedTuple):
    result: Result
    state: SegmentState
    pending_until: datetime | None = None


class Stamp(NamedTuple):
    """What all results of one count of one day have in common."""

    table: str
    definition: str | None
    attempt: int
    at: datetime


def judge(seen: Evidence, segment: Segment, wait: Wait | None, stamp: Stamp) -> Judged:
    """Gives one segment its result, and the state that its next attempt starts from.

    `wait` is there if the segment differs, and its day is over or is judged up to `max_lag`.
    """
    diagnosis, pending_until = _timed(seen, find_cause(seen), wait, stamp.at)
    remark = f"; {seen.remark}" if seen.remark else ""
    result = Result(
        table=stamp.table,
        scope=seen.slot.scope,
        business_date=seen.slot.day,
        segment=_as_dict(segment) or None,
        source=seen.source.rows,
        target=seen.target.rows,
        status=seen.rules.tolerance.status(*seen.counts),
        verdict=diagnosis.verdict,
        cause=diagnosis.cause,
        # The text is interned, since a backfill holds many results, and most say the same.
        detail=sys.intern(f"{diagnosis.detail}{remark}."),
        attempt=stamp.attempt,
        checked_at=stamp.at,
        definition=stamp.definition,
        source_keys=seen.source.keys,
        target_keys=seen.target.keys,
        sums=tuple(
            SumPair(column, source.shown, target.shown)
            for column, source, target in zip(
                seen.sum_columns, seen.source.sums, seen.target.sums, strict=True
            )
        ),
        depth=seen.depth,
        rows_differing=None if seen.depth is Depth.COUNTS else seen.differing_keys or 0,
        columns=seen.changes.columns,
        at_least=seen.has_more_keys and seen.depth is not Depth.COUNTS,
    )
    if seen.acceptance and _is_as_accepted(seen, result, wait):
        result, pending_until = seen.acceptance.applied_to(result), None
    return Judged(result, _next_state(seen, result, stamp.at), pending_until)


@lru_cache(maxsize=4096)
def _as_dict(segment: Segment) -> dict[str, str | None]:
    return dict(segment)


def _is_as_accepted(seen: Evidence, result: Result, wait: Wait | None) -> bool:
    if wait and wait.is_as_waived is not None:
        # Later changes on top of what was accepted are pending, like any others.
        return wait.is_as_waived and (wait.keeps_up or not wait.under_way)
    return seen.acceptance is not None and seen.acceptance.holds_for(result)


def _timed(
    seen: Evidence, found: Diagnosis, wait: Wait | None, at: datetime
) -> tuple[Diagnosis, datetime | None]:
    """Applies time to a diagnosis. If that leaves it pending, it also says until when."""
    day_end = seen.rules.calendar.end_of(seen.slot.day) if seen.slot.day else None
    is_repeated = found.cause is Cause.DUPLICATE_LOAD and wait and not wait.explains_surplus
    if day_end and at < day_end:
        so_far = f"up to {_when(seen, seen.open_until)}" if seen.open_until else "so far"
        if wait and found.verdict is Verdict.FAILED and (wait.due <= at or is_repeated):
            words = f"Of the rows {so_far}, {found.detail[0].lower()}{found.detail[1:]}"
            return Diagnosis(Verdict.FAILED, Cause.LATE, words), None
        counts = f"{seen.source.rows:,} rows in the source and {seen.target.rows:,} in the target"
        words = f"The day runs until {_when(seen, day_end)}; {so_far} {counts}"
        return Diagnosis(Verdict.PENDING, found.cause if seen.differs else None, words), day_end
    if found.verdict is not Verdict.FAILED or found.cause is Cause.SOURCE_SHRANK:
        return found, None
    if day_end and found.cause in DUE_WITH_THEIR_DAY:
        wait = Wait(day_end + seen.rules.grace)
    if wait is None or wait.due <= at or is_repeated:
        return found, None
    if wait.is_endless:
        remedies = "a key" if seen.depth is Depth.COUNTS else "a more frequent load"
        remedies += ", an updated_column" * (seen.depth is Depth.VALUES)
        remedies += "" if seen.slot.day else ", a date_column"
        return Diagnosis(Verdict.ERROR, None, ENDLESS.format(remedies=remedies)), None
    if wait.keeps_up:
        changes = f"{wait.under_way:,} later change{' is' if wait.under_way == 1 else 's are'}"
        words = f"The target keeps up: {changes} under way, and due by {_when(seen, wait.due)}"
        return Diagnosis(Verdict.OK, None, words), None
    is_own_grace = day_end and wait.due == day_end + seen.rules.grace
    what = "grace lasts" if is_own_grace else "a later change of the source has time to arrive"
    words = f"{found.detail}; {what} until {_when(seen, wait.due)}"
    return Diagnosis(Verdict.PENDING, found.cause, words), wait.due


def _when(seen: Evidence, moment: datetime) -> str:
    return f"{moment.astimezone(seen.rules.calendar.zone):%Y-%m-%d %H:%M %Z}"


def _is_being_purged(short: CountsAt | None, now: CountsAt) -> bool:
    """Tells whether the source of a short day is losing rows, which may take several nights."""
    return bool(short and now.source < short.source and now.target <= short.target < short.source)


def _next_state(seen: Evidence, result: Result, at: datetime) -> SegmentState:
    """Decides which counts later attempts at this segment are held against."""
    before, verdict, now = seen.before, result.verdict, CountsAt(at, *seen.counts)
    # Only a closed day and history remember what they lack. A whole table and its undated rows may
    # rightly shrink at any time.
    is_over = (
        at >= seen.rules.calendar.end_of(seen.slot.day) if seen.slot.day else seen.slot == HISTORY
    )
    if seen.has_shrunk:
        differed = before.differed
    elif not seen.differs or verdict is Verdict.OK or not is_over:
        differed = None
    elif seen.shift:
        differed = now
    elif verdict is Verdict.ACCEPTED or _is_being_purged(before.differed, now):
        differed = before.differed
    else:
        differed = now._replace(target_checksum=seen.target_checksum)
    # A table that was emptied is still measured against what it held.
    passes = verdict is Verdict.OK or result.cause is Cause.UNUSUAL_VOLUME
    passed = now if seen.differing_keys else now._replace(target_values=seen.target.values)
    # An acceptance outlasts the wait for a later change.
    is_held = seen.acceptance and seen.differs and verdict is Verdict.PENDING
    return SegmentState(
        verdict=Verdict.ACCEPTED if is_held else verdict,
        cause=result.cause,
        baseline=0 if seen.has_vanished else seen.usual.baseline_of(now.source),
        passed=passed if passes else before.passed,
        differed=None if is_held else differed,
        shift_minutes=(seen.shift or timedelta(0)) // timedelta(minutes=1),
    )
