"""How a measurement moves a check from one state to the next.

Nothing here changes what it is given, reads a clock or touches a database.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from rowcall.core import incident_rules
from rowcall.core.due import STALE_AFTER
from rowcall.core.history.swept_history import after_sweep
from rowcall.core.incident_rules import News, Oddity, healed
from rowcall.core.incidents import Event, Incident, IncidentKind
from rowcall.core.judging.check_state import Acceptances, CheckState, Move
from rowcall.core.judging.counted_days import after_counts, judged_move, retire, still_holding
from rowcall.core.judging.missing_columns import columns_after
from rowcall.core.judging.verdicts import Judged, is_as_accepted
from rowcall.core.model.compare import Status, classify
from rowcall.core.model.measurements import Counted, Measurement, OneSided, Swept, Uncounted
from rowcall.core.model.results import (
    HISTORY,
    TOTAL,
    UNDATED,
    UNSPLIT,
    Cause,
    Result,
    Slot,
    Verdict,
)
from rowcall.core.model.state import DayState, SegmentState
from rowcall.core.verification import TABLE_MISSING

# The pause before a retry, which doubles with each error in a row.
FIRST_PAUSE, LONGEST_PAUSE = timedelta(minutes=1), timedelta(hours=6)
LOST_ITS_DATES = (
    "It was counted by day, but now no date column is on both sides; "
    "restore the column, or give the table a check of its own."
)


class Step(NamedTuple):
    state: CheckState
    results: list[Result]
    ended: list[Incident]
    events: list[Event]


def step(
    state: CheckState,
    measurement: Measurement,
    decisions: Acceptances,
    now: datetime,
    *,
    announce: bool = True,
) -> Step:
    """Judges one measurement of a check."""
    if isinstance(measurement, Counted) and TOTAL in measurement.slots and state.is_counted_by_day:
        measurement = Uncounted(at=measurement.at, days=measurement.days, detail=LOST_ITS_DATES)
    at = measurement.at
    news: list[News] = [healed(IncidentKind.ERROR, state.name, at)]
    if isinstance(measurement, Uncounted):
        moves, news = list(_after_error(state, measurement, now)), []
    elif isinstance(measurement, OneSided):
        moves = list(_after_one_side(state, measurement, decisions))
    elif isinstance(measurement, Counted):
        columns = columns_after(state.source_columns, measurement, state.rules)
        state = replace(state, source_columns=columns)
        moves = list(after_counts(state, measurement, decisions))
        if not measurement.ends_errors or _awaits_retry(state, measurement, now):
            news = []
        news += _first_unproved_day(state, moves)
    elif isinstance(measurement, Swept):
        moves = list(after_sweep(state, measurement, decisions))
        ends_its_error = _has_error(state, HISTORY) and not moves[0].state.last_error
        if not ends_its_error or state.days_in_error or _has_error(state, UNDATED):
            news = []
    else:
        moves = list(retire(state, [TOTAL], at))
    return stepped(state, moves, news, announce=announce)


def stepped(state: CheckState, moves: Sequence[Move], news: list[News], *, announce: bool) -> Step:
    """Puts the days' moves and the check's own news together into one step."""
    all_news = [*news, *(item for move in moves for item in move.news)]
    incidents, ended, events = incident_rules.apply(state.incidents, all_news, announce=announce)
    dated = {move.slot.day: move.state for move in moves if move.slot.day}
    counted = {d: one.baselines for d, one in dated.items() if one.definition == state.definition}
    in_error = {day for day, one in dated.items() if one.last_error}
    unproved = {move.slot for move in moves if move.state.has_long_been_unproved}
    after = replace(
        state,
        days={**state.days, **{move.slot: move.state for move in moves}},
        incidents=incidents,
        baselines=state.baselines | counted,
        days_in_error=state.days_in_error.difference(dated) | in_error,
        unproved_slots=state.unproved_slots.difference(move.slot for move in moves) | unproved,
    )
    return Step(after, [result for move in moves for result in move.results], ended, events)


def _first_unproved_day(state: CheckState, moves: Sequence[Move]) -> list[News]:
    """Tells of unproved keys once for the check, and not again while any of its days has them."""
    for move in () if state.unproved_slots else moves:
        if unproved := [result for result in move.results if result.cause is Cause.UNPROVED]:
            return [Oddity(unproved, move.results)]
    return []


def _awaits_retry(state: CheckState, counted: Counted, now: datetime) -> bool:
    """Tells whether history, or a recent day outside this count, is still in error.

    The check's error incident then stays open, or the next night might open it again.
    """
    recent = max(state.rules.first_day(now), state.rules.calendar.day_of(now) - STALE_AFTER)
    others = state.days_in_error.difference(counted.days)
    in_history = _has_error(state, HISTORY) and bool(state.rules.sweep)
    return TOTAL not in counted.slots and (in_history or any(day >= recent for day in others))


def _has_error(state: CheckState, slot: Slot) -> bool:
    return slot in state.days and bool(state.days[slot].last_error)


def _after_one_side(state: CheckState, found: OneSided, decisions: Acceptances) -> Iterator[Move]:
    """Fails the `total` of a table that one side lacks, and lets its verified days lapse."""
    result = Result(
        table=state.name,
        scope=TOTAL.scope,
        business_date=None,
        source=found.source,
        target=found.target,
        status=classify(found.source, found.target, 0),
        verdict=Verdict.FAILED,
        detail=found.detail,
        attempt=state.next_attempt(TOTAL),
        checked_at=found.at,
        definition=state.definition,
    )
    before = state.segments_before(TOTAL, found.at)
    acceptance = still_holding(decisions, TOTAL, before).get(UNSPLIT)
    if acceptance and is_as_accepted(acceptance, result, None):
        result = acceptance.applied_to(result)
    judged = Judged(result, SegmentState(verdict=result.verdict))
    move = judged_move(state, TOTAL, {UNSPLIT: judged}, found.at)
    if not state.is_overtaken(TOTAL, found.at):
        move = move._replace(state=replace(move.state, was_whole=found.is_whole))
    yield move
    # A table that comes back may hold anything, so no day vouches now, and no retry would help.
    for slot, day in state.days.items():
        if slot != TOTAL and state.is_live(slot) and not state.is_overtaken(slot, found.at):
            has_passed = day.verdict and day.verdict.is_settled
            lapse = day.lapse or (TABLE_MISSING if has_passed else None)
            yield Move(slot, replace(day, lapse=lapse, recount_at=None))


def _after_error(state: CheckState, failure: Uncounted, now: datetime) -> Iterator[Move]:
    """Gives each day that was due an error, which hides none of its earlier counts."""
    days = [Slot.of(day) for day in failure.days]
    # A table that has only ever been counted whole gets its error there, even if the file gives it
    # a date column.
    if state.is_live(TOTAL) and not state.is_counted_by_day and not any(map(state.is_live, days)):
        days = []
    if failure.connection_down:
        down = failure.connection_down
        incident = incident_rules.outage(down, "unreachable", failure.detail, failure.at)
    else:
        incident = incident_rules.check_error(state.name, failure.detail, failure.at)
    slots = [*days, *filter(state.is_live, (TOTAL, UNDATED))] or [TOTAL]
    for slot in [HISTORY] if failure.is_of_history else slots:
        attempt = state.next_attempt(slot)
        result = Result(
            table=state.name,
            scope=slot.scope,
            business_date=slot.day,
            status=Status.ERROR,
            verdict=Verdict.ERROR,
            detail=failure.detail,
            attempt=attempt,
            checked_at=failure.at,
            last_error=failure.detail,
            definition=state.definition,
        )
        day = replace(state.days.get(slot, DayState(checked_at=failure.at)), attempts=attempt)
        if state.is_overtaken(slot, failure.at):
            yield Move(slot, day, [result])
        else:
            yield Move(slot, _with_error(day, failure, now), [result], [incident])


def _with_error(day: DayState, failure: Uncounted, now: datetime) -> DayState:
    pause = min(FIRST_PAUSE * 2 ** min(day.errors_in_a_row, 16), LONGEST_PAUSE)
    if not day.has_counts:
        day = replace(day, current=day.attempts, verdict=Verdict.ERROR)
    return replace(
        day,
        checked_at=failure.at,
        last_error=failure.detail,
        errors_in_a_row=day.errors_in_a_row + 1,
        # Only a run of the due days compares history.
        recount_at=None if failure.is_of_history else now + pause,
    )
