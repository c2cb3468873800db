"""From a diagnosis to a verdict: time, grace and what a person has accepted."""

from datetime import datetime, timedelta
from typing import NamedTuple

from rowcall.core.causes import Diagnosis, find_cause
from rowcall.core.evidence import Evidence
from rowcall.core.results import Cause, Result, Segment, SumPair, Verdict
from rowcall.core.state import CountsAt, SegmentState

NO_GRACE = (Cause.DUPLICATE_LOAD, Cause.SOURCE_SHRANK)


class Judged(NamedTuple):
    result: Result
    state: SegmentState
    pending_until: datetime | None = None


def judge(
    seen: Evidence, table: str, definition: str | None, segment: Segment, attempt: int, at: datetime
) -> Judged:
    """Gives one segment its result, and the state that its next attempt starts from."""
    diagnosis = find_cause(seen)
    now = CountsAt(at, seen.source.rows, seen.target.rows)
    grace_from = _grace_start(seen, now)
    pending_until = _pending_until(seen, diagnosis, grace_from.at, at)
    if pending_until:
        diagnosis = _pending(seen, diagnosis, pending_until, at)
    result = Result(
        table=table,
        scope=seen.slot.scope,
        business_date=seen.slot.day,
        segment=dict(segment) or None,
        source=now.source,
        target=now.target,
        status=seen.rules.tolerance.status(now.source, now.target),
        verdict=diagnosis.verdict,
        cause=diagnosis.cause,
        detail=f"{diagnosis.detail}.",
        attempt=attempt,
        checked_at=at,
        definition=definition,
        source_keys=seen.source.keys,
        target_keys=seen.target.keys,
        sums=tuple(
            SumPair(column, source.value, target.value)
            for column, source, target in zip(
                seen.sum_columns, seen.source.sums, seen.target.sums, strict=True
            )
        ),
    )
    if seen.acceptance:
        result = seen.acceptance.applied_to(result)
    if result.verdict is Verdict.ACCEPTED:
        pending_until = None
    return Judged(result, _next_state(seen, result, now, grace_from), pending_until)


def _grace_start(seen: Evidence, now: CountsAt) -> CountsAt:
    """Finds the count from which a table without business dates gets its grace.

    That is the first count that differed, until the target has caught up with it.
    """
    first = seen.before.differed
    if first is None or seen.slot.day:
        return now
    lags = now.target <= now.source and (first.target < first.source or now.target < now.source)
    inserts_arrived = lags and now.target >= first.source
    deletes_arrived = first.target > first.source >= now.target
    return now if inserts_arrived or deletes_arrived else first


def _pending_until(
    seen: Evidence, diagnosis: Diagnosis, grace_from: datetime, at: datetime
) -> datetime | None:
    if seen.slot.day:
        grace_from = seen.rules.calendar.end_of(seen.slot.day)
        if at < grace_from:
            return grace_from
    grace_end = grace_from + seen.rules.grace
    has_grace = diagnosis.verdict is Verdict.FAILED and diagnosis.cause not in NO_GRACE
    return grace_end if has_grace and at < grace_end else None


def _pending(seen: Evidence, diagnosis: Diagnosis, until: datetime, at: datetime) -> Diagnosis:
    when = f"{until.astimezone(seen.rules.calendar.zone):%Y-%m-%d %H:%M %Z}"
    if seen.slot.day and at < seen.rules.calendar.end_of(seen.slot.day):
        words = f"The day runs until {when}; so far {seen.source.rows:,} rows in the source"
        cause = diagnosis.cause if seen.differs else None
        return Diagnosis(Verdict.PENDING, cause, f"{words} and {seen.target.rows:,} in the target")
    return Diagnosis(
        Verdict.PENDING, diagnosis.cause, f"{diagnosis.detail}; grace lasts until {when}"
    )


def _is_being_purged(failed: CountsAt | None, now: CountsAt) -> bool:
    """Tells whether the source of a short day is losing rows, which may take several nights."""
    return bool(
        failed and now.source < failed.source and now.target <= failed.target < failed.source
    )


def _next_state(
    seen: Evidence, result: Result, now: CountsAt, grace_from: CountsAt
) -> SegmentState:
    """Decides which counts later attempts at this segment are held against."""
    before, verdict = seen.before, result.verdict
    if seen.has_shrunk:
        differed = before.differed
    elif not seen.differs or verdict is Verdict.OK:
        differed = None
    elif seen.slot.day is None:
        differed = grace_from
    elif seen.proven_shift:
        # Also while pending: the recount at the end of grace is of this day alone.
        differed = now
    elif verdict is Verdict.FAILED and not _is_being_purged(before.differed, now):
        differed = now
    else:
        differed = before.differed
    # A table that was emptied is still measured against what it held.
    passes = verdict is Verdict.OK or result.cause is Cause.UNUSUAL_VOLUME
    return SegmentState(
        verdict=verdict,
        cause=result.cause,
        baseline=0 if seen.has_vanished else seen.usual.baseline_of(now.source),
        passed=now if passes else before.passed,
        differed=differed,
        shift_minutes=(seen.proven_shift or timedelta(0)) // timedelta(minutes=1),
    )
