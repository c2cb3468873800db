"""From a diagnosis to a verdict: what is due, and what a person has accepted."""

import sys
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache

from rowcall.core.debts.ledger import Balance, Doubt
from rowcall.core.judging.acceptances import is_as_accepted
from rowcall.core.judging.causes import Diagnosis, find_cause
from rowcall.core.judging.check_state import Judged, NewResult
from rowcall.core.judging.evidence import Evidence
from rowcall.core.judging.shrinking import shortfall_after
from rowcall.core.model.column_words import names_in_words, rows_in_words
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


def judge(seen: Evidence, balance: Balance | None, new_result: NewResult) -> Judged:
    """Gives one segment its result, and the state that its next attempt starts from.

    `balance` is there if the segment differs, and its day is over or is judged up to `max_lag`.
    """
    is_dropped = balance is not None and seen.count.allows_drops_of(balance.lost_rows)
    if balance and is_dropped and not balance.under_way:
        # What else the day lacks is under way in other segments.
        seen = replace(seen, day_shortfall=balance.lost_rows)
    found = find_cause(seen)
    result = _result(seen, found, new_result)
    has_waived_rows = balance.has_waived_rows if balance else None
    acceptance = seen.acceptance
    if not is_as_accepted(acceptance, result, has_waived_rows):
        acceptance = None
    if balance and balance.under_way and (is_dropped or (acceptance and has_waived_rows)):
        # Later changes lie on top of what was waived, and are judged as on any day.
        timed = _timed(seen, found, balance._replace(is_due=False))
        if acceptance and timed.verdict is Verdict.WARNING:
            # A warning is verified, and would not show that the day rests on an acceptance.
            timed = timed._replace(verdict=Verdict.PENDING)
        acceptance = acceptance if timed.verdict is Verdict.OK else None
    else:
        timed = found if acceptance else _timed(seen, found, balance)
    if acceptance:
        result = acceptance.applied_to(replace(result, under_way=timed.under_way))
    elif timed != found:
        result = _result(seen, timed, new_result)
    is_waived = result.verdict.is_settled and not timed.due_at
    return Judged(result, _next_state(seen, result), timed.due_at, is_waived)


def _timed(seen: Evidence, found: Diagnosis, balance: Balance | None) -> Diagnosis:
    """Applies time to a diagnosis."""
    count = seen.count
    if not count.is_over:
        return _of_open_day(seen, found, balance)
    if found.verdict is not Verdict.FAILED or found.cause is Cause.SOURCE_SHRANK:
        return found
    if count.load_deadline and found.cause in DUE_WITH_THEIR_DAY:
        if count.load_deadline <= count.at:
            return found
        words = f"{found.detail}; grace lasts until {seen.rules.in_words(count.load_deadline)}"
        return Diagnosis(Verdict.PENDING, found.cause, words, count.load_deadline)
    if not balance:
        return found
    if balance.due_at and not balance.is_due:
        found = _not_due(seen, found, balance, balance.due_at)
    return found._replace(due_at=balance.due_at, under_way=balance.under_way)


def _not_due(seen: Evidence, found: Diagnosis, balance: Balance, due_at: datetime) -> Diagnosis:
    until = seen.rules.in_words(due_at)
    if balance.unproved and balance.unproved.has_lasted:
        return _unproved(found, balance.unproved, balance.doubt)
    if not balance.doubt:
        words = f"The target keeps up: {rows_in_words(balance.under_way)} under way, due by {until}"
        return Diagnosis(Verdict.OK, None, words)
    is_own_grace = due_at == seen.count.load_deadline and balance.doubt is Doubt.ROWS_MISSING
    what = "grace lasts" if is_own_grace else "a change of the source has time to arrive"
    proof = "an updated_column that each change moves"
    if seen.count.counted.depth is Depth.COUNTS:
        proof = f"a key and {proof}"
    remedy = REMEDIES[balance.doubt].format(proof=proof)
    return Diagnosis(Verdict.PENDING, found.cause, f"{found.detail}; {what} until {until}{remedy}")


def _of_open_day(seen: Evidence, found: Diagnosis, balance: Balance | None) -> Diagnosis:
    count = seen.count
    so_far = f"up to {seen.rules.in_words(count.open_until)}" if count.open_until else "so far"
    under_way = balance.under_way if balance else 0
    if balance and balance.is_due and found.verdict is Verdict.FAILED:
        words = f"Of the rows {so_far}, {found.as_a_clause}"
        return Diagnosis(Verdict.FAILED, Cause.LATE, words, None, under_way)
    counts = f"{seen.source.rows:,} rows in the source and {seen.target.rows:,} in the target"
    words = f"The day runs until {seen.rules.in_words(count.day_end)}; {so_far} {counts}"
    cause = found.cause if seen.differs else None
    return Diagnosis(Verdict.PENDING, cause, words, count.day_end, under_way)


def _unproved(found: Diagnosis, nights: Unproved, doubt: Doubt | None) -> Diagnosis:
    words = f"For {nights.nights:,} nights, rows have changed again before they were seen to arrive"
    if nights.columns:
        words += f", and never agreed in {names_in_words(nights.columns)}"
    if nights.stuck_columns:
        words += f"; the target has not changed {names_in_words(nights.stuck_columns)} in them"
    words += f"; check the loader, or if it is only behind, set allow_under_way. {found.detail}"
    is_pending = doubt is not None or bool(nights.stuck_columns)
    return Diagnosis(Verdict.PENDING if is_pending else Verdict.WARNING, Cause.UNPROVED, words)


def _result(seen: Evidence, diagnosis: Diagnosis, new_result: NewResult) -> Result:
    counted = seen.count.counted
    remark = counted.remarks.get(seen.count.slot)
    detail = f"{diagnosis.detail}; {remark}." if remark else f"{diagnosis.detail}."
    totals = zip(counted.sum_columns, seen.source.sums, seen.target.sums, strict=True)
    compares_keys = counted.depth is not Depth.COUNTS
    return new_result(
        segment=_as_dict(seen.segment) or None,
        source=seen.source.rows,
        target=seen.target.rows,
        status=seen.rules.tolerance.status(*seen.counts),
        verdict=diagnosis.verdict,
        cause=diagnosis.cause,
        # The text is interned, since a backfill holds many results, and most say the same.
        detail=sys.intern(detail),
        source_keys=seen.source.keys,
        target_keys=seen.target.keys,
        sums=tuple(SumPair(column, ours.shown, theirs.shown) for column, ours, theirs in totals),
        depth=counted.depth,
        columns_left_out=counted.columns_left_out,
        columns_compared=counted.columns_compared,
        rows_differing=(seen.differing_keys or 0) if compares_keys else None,
        columns=seen.changes.columns,
        at_least=compares_keys and seen.count.may_have_more_keys,
        under_way=diagnosis.under_way,
    )


@lru_cache(maxsize=4096)
def _as_dict(segment: Segment) -> dict[str, str | None]:
    return dict(segment)


def _next_state(seen: Evidence, result: Result) -> SegmentState:
    """Decides which counts later attempts at this segment are held against."""
    verdict = result.verdict
    passed = seen.before.passed
    # A table that was emptied is still measured against what it held.
    if verdict is Verdict.OK or result.cause is Cause.UNUSUAL_VOLUME:
        values = None if seen.differing_keys else seen.target.values
        passed = CountsAt(seen.count.at, *seen.counts, target_values=values)
    # An acceptance outlasts the wait for a later change.
    is_waiting = verdict is Verdict.PENDING or bool(result.under_way)
    is_held = seen.acceptance and seen.differs and is_waiting and verdict is not Verdict.FAILED
    return SegmentState(
        verdict=Verdict.ACCEPTED if is_held else verdict,
        cause=result.cause,
        baseline=0 if seen.has_vanished else seen.usual.baseline_of(seen.source.rows),
        passed=passed,
        differed=None if is_held else shortfall_after(seen, verdict),
        shift_minutes=(seen.shift or timedelta(0)) // timedelta(minutes=1),
    )
