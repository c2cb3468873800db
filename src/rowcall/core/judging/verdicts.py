"""From a diagnosis to a verdict: what is due, and what a person has accepted."""

import sys
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from rowcall.core.debts.ledger import Balance, Doubt
from rowcall.core.judging.causes import Diagnosis, find_cause
from rowcall.core.judging.evidence import Evidence
from rowcall.core.judging.shrinking import shortfall_after
from rowcall.core.model.column_words import names_in_words, rows_in_words
from rowcall.core.model.decisions import Acceptance, difference_in
from rowcall.core.model.results import Cause, Depth, Result, Segment, SumPair, Verdict
from rowcall.core.model.snapshot import Unproved
from rowcall.core.model.state import CountsAt, SegmentState

# These causes are about the day's load as a whole, so they are due when its grace ends, whatever
# the source has changed since.
DUE_WITH_THEIR_DAY = (Cause.MISSING_FILE, Cause.DATE_SHIFT, Cause.EMPTY_DAY)
REMEDIES = {
    Doubt.ROWS_MISSING: "",
    Doubt.NO_PROOF: "; for it to be ok meanwhile, set {proof}, or allow_under_way",
    Doubt.OVER_HALF: "; for it to be ok with over half of its rows behind, set allow_under_way",
}


class Judged(NamedTuple):
    result: Result
    state: SegmentState
    # When the verdict may change by the passing of time alone.
    due_at: datetime | None = None
    # Whether all that differs in it is accepted, or explained by logged drops.
    is_waived: bool = False


class Stamp(NamedTuple):
    """What all results of one count of one day have in common."""

    table: str
    definition: str | None
    attempt: int
    at: datetime


class Timed(NamedTuple):
    diagnosis: Diagnosis
    due_at: datetime | None = None
    under_way: int = 0


def judge(seen: Evidence, segment: Segment, balance: Balance | None, stamp: Stamp) -> Judged:
    """Gives one segment its result, and the state that its next attempt starts from.

    `balance` is there if the segment differs, and its day is over or is judged up to `max_lag`.
    """
    is_dropped = balance is not None and seen.allows_drops_of(balance.lost_rows)
    if balance and is_dropped and not balance.under_way:
        # What else the day lacks is under way in other segments.
        seen = replace(seen, day_shortfall=balance.lost_rows)
    found = find_cause(seen)
    acceptance = seen.acceptance
    is_accepted = acceptance is not None and is_as_accepted(
        acceptance, _result(seen, segment, Timed(found), stamp), balance
    )
    if balance and balance.under_way and (is_dropped or (is_accepted and balance.is_as_waived)):
        # Later changes lie on top of what was waived, and are judged as on any day.
        timed = _timed(seen, found, balance._replace(is_due=False), stamp.at)
        is_accepted = is_accepted and timed.diagnosis.verdict is Verdict.OK
    else:
        timed = Timed(found) if is_accepted else _timed(seen, found, balance, stamp.at)
    if acceptance and is_accepted:
        as_found = _result(seen, segment, timed._replace(diagnosis=found), stamp)
        result = acceptance.applied_to(as_found)
    else:
        result = _result(seen, segment, timed, stamp)
    is_waived = result.verdict.is_settled and not timed.due_at
    return Judged(result, _next_state(seen, result, stamp.at), timed.due_at, is_waived)


def is_as_accepted(acceptance: Acceptance, result: Result, balance: Balance | None) -> bool:
    """Tells whether a result shows the very difference that was accepted."""
    if result.verdict is Verdict.OK:
        return False
    if balance and balance.is_as_waived:
        return True
    has_same_figures = difference_in(result) == difference_in(acceptance.result)
    return has_same_figures and not (balance and balance.has_other_rows)


def _timed(seen: Evidence, found: Diagnosis, balance: Balance | None, at: datetime) -> Timed:
    """Applies time to a diagnosis."""
    day_end = seen.rules.calendar.end_of(seen.slot.day) if seen.slot.day else None
    if day_end and at < day_end:
        return _of_open_day(seen, found, balance, day_end)
    if found.verdict is not Verdict.FAILED or found.cause is Cause.SOURCE_SHRANK:
        return Timed(found)
    load_deadline = day_end + seen.rules.grace if day_end else None
    if load_deadline and found.cause in DUE_WITH_THEIR_DAY:
        if load_deadline <= at:
            return Timed(found)
        words = f"{found.detail}; grace lasts until {seen.rules.in_words(load_deadline)}"
        return Timed(Diagnosis(Verdict.PENDING, found.cause, words), load_deadline)
    if not balance:
        return Timed(found)
    if balance.is_due or not balance.due_at:
        return Timed(found, balance.due_at, balance.under_way)
    until = seen.rules.in_words(balance.due_at)
    if balance.unproved:
        diagnosis = _unproved(seen, found, balance.unproved, balance.doubt)
    elif balance.doubt:
        is_own_grace = balance.due_at == load_deadline and balance.doubt is Doubt.ROWS_MISSING
        what = "grace lasts" if is_own_grace else "a change of the source has time to arrive"
        remedy = REMEDIES[balance.doubt].format(proof=_what_would_prove(seen))
        words = f"{found.detail}; {what} until {until}{remedy}"
        diagnosis = Diagnosis(Verdict.PENDING, found.cause, words)
    else:
        words = f"The target keeps up: {rows_in_words(balance.under_way)} under way, due by {until}"
        diagnosis = Diagnosis(Verdict.OK, None, words)
    return Timed(diagnosis, balance.due_at, balance.under_way)


def _of_open_day(
    seen: Evidence, found: Diagnosis, balance: Balance | None, day_end: datetime
) -> Timed:
    rules = seen.rules
    so_far = f"up to {rules.in_words(seen.open_until)}" if seen.open_until else "so far"
    under_way = balance.under_way if balance else 0
    if balance and balance.is_due and found.verdict is Verdict.FAILED:
        words = f"Of the rows {so_far}, {found.as_a_clause}"
        return Timed(Diagnosis(Verdict.FAILED, Cause.LATE, words), None, under_way)
    counts = f"{seen.source.rows:,} rows in the source and {seen.target.rows:,} in the target"
    words = f"The day runs until {rules.in_words(day_end)}; {so_far} {counts}"
    cause = found.cause if seen.differs else None
    return Timed(Diagnosis(Verdict.PENDING, cause, words), day_end, under_way)


def _unproved(seen: Evidence, found: Diagnosis, nights: Unproved, doubt: Doubt | None) -> Diagnosis:
    words = f"For {nights.nights:,} nights, rows have changed again before they were seen to arrive"
    if nights.columns:
        words += f", and never agreed in {names_in_words(nights.columns)}"
    if nights.stuck_columns:
        words += f"; the target has not changed {names_in_words(nights.stuck_columns)} in them"
    words += f"; check the loader, or if it is only behind, set allow_under_way. {found.detail}"
    is_pending = doubt is not None or bool(nights.stuck_columns)
    return Diagnosis(Verdict.PENDING if is_pending else Verdict.WARNING, Cause.UNPROVED, words)


def _what_would_prove(seen: Evidence) -> str:
    column = "an updated_column that each change moves"
    return f"a key and {column}" if seen.depth is Depth.COUNTS else column


def _result(seen: Evidence, segment: Segment, timed: Timed, stamp: Stamp) -> Result:
    remark = f"; {seen.remark}" if seen.remark else ""
    totals = zip(seen.sum_columns, seen.source.sums, seen.target.sums, strict=True)
    return Result(
        table=stamp.table,
        scope=seen.slot.scope,
        business_date=seen.slot.day,
        segment=_as_dict(segment) or None,
        source=seen.source.rows,
        target=seen.target.rows,
        status=seen.rules.tolerance.status(*seen.counts),
        verdict=timed.diagnosis.verdict,
        cause=timed.diagnosis.cause,
        # The text is interned, since a backfill holds many results, and most say the same.
        detail=sys.intern(f"{timed.diagnosis.detail}{remark}."),
        attempt=stamp.attempt,
        checked_at=stamp.at,
        definition=stamp.definition,
        source_keys=seen.source.keys,
        target_keys=seen.target.keys,
        sums=tuple(SumPair(column, ours.shown, theirs.shown) for column, ours, theirs in totals),
        depth=seen.depth,
        rows_differing=None if seen.depth is Depth.COUNTS else seen.differing_keys or 0,
        columns=seen.changes.columns,
        at_least=seen.has_more_keys and seen.depth is not Depth.COUNTS,
        under_way=timed.under_way,
    )


@lru_cache(maxsize=4096)
def _as_dict(segment: Segment) -> dict[str, str | None]:
    return dict(segment)


def _next_state(seen: Evidence, result: Result, at: datetime) -> SegmentState:
    """Decides which counts later attempts at this segment are held against."""
    verdict = result.verdict
    now = CountsAt(at, *seen.counts)
    # A table that was emptied is still measured against what it held.
    passes = verdict is Verdict.OK or result.cause is Cause.UNUSUAL_VOLUME
    passed = now if seen.differing_keys else now._replace(target_values=seen.target.values)
    # An acceptance outlasts the wait for a later change.
    is_waiting = verdict is Verdict.PENDING or bool(result.under_way)
    is_held = seen.acceptance and seen.differs and is_waiting and verdict is not Verdict.FAILED
    return SegmentState(
        verdict=Verdict.ACCEPTED if is_held else verdict,
        cause=result.cause,
        baseline=0 if seen.has_vanished else seen.usual.baseline_of(now.source),
        passed=passed if passes else seen.before.passed,
        differed=None if is_held else shortfall_after(seen, verdict, at),
        shift_minutes=(seen.shift or timedelta(0)) // timedelta(minutes=1),
    )
