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
from rowcall.core.incident_rules import Ending, News, ended_by, healed, in_view_of_edits
from rowcall.core.incidents import Event, Incident, IncidentKind, Resolution
from rowcall.core.judging.acceptances import Acceptances, is_as_accepted, still_holding
from rowcall.core.judging.check_findings import tell_once, with_columns_of
from rowcall.core.judging.check_state import CheckState, Judged, Move
from rowcall.core.judging.counted_days import after_counts
from rowcall.core.judging.day_moves import JudgedDay, judged_move, retire
from rowcall.core.model.compare import Status, classify
from rowcall.core.model.lapses import Lapse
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

# The pause before a retry, which doubles with each error in a row.
FIRST_PAUSE = timedelta(minutes=1)
LONGEST_PAUSE = timedelta(hours=6)
LOST_ITS_DATES = (
    "It was counted by day, but now no date column is on both sides; "
    "restore the column, or give the table a check of its own."
)
AWAITS_ROWS = "The source's table is empty, and the target needs none until it has rows."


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
        moves = list(_after_error(state, measurement, now))
        news = []
    elif isinstance(measurement, OneSided):
        moves = list(_after_one_side(state, measurement, decisions))
    elif isinstance(measurement, Counted):
        state = replace(state, findings=with_columns_of(measurement, state.findings, state.rules))
        moves = list(after_counts(state, measurement, decisions))
        if not measurement.ends_errors or _awaits_retry(state, measurement, now):
            news = []
    elif isinstance(measurement, Swept):
        moves = list(after_sweep(state, measurement, decisions))
        ends_its_error = _has_error(state, HISTORY) and not moves[0].state.last_error
        if not ends_its_error or state.days_in_error or _has_error(state, UNDATED):
            news = []
    else:
        moves = list(retire(state, [TOTAL], at))
    if announce:
        findings, warnings = tell_once(state.findings, moves, state.rules.calendar.day_of(at))
        state = replace(state, findings=findings)
        news += warnings
    return stepped(state, moves, news, announce=announce)


def stepped(state: CheckState, moves: Sequence[Move], news: list[News], *, announce: bool) -> Step:
    """Puts the days' moves and the check's own news together into one step."""
    all_news = [*news, *(item for move in moves for item in move.news)]
    incidents, ended, events = incident_rules.apply(
        state.incidents, all_news, announce=announce, terms_of=state.terms_of
    )
    ended += _no_longer_accepted(state, moves)
    dated = {move.slot.day: move.state for move in moves if move.slot.day}
    counted = {d: own.baselines for d, own in dated.items() if own.definition == state.definition}
    in_error = {day for day, own in dated.items() if own.last_error}
    after = replace(
        state,
        days={**state.days, **{move.slot: move.state for move in moves}},
        incidents=incidents,
        baselines=state.baselines | counted,
        days_in_error=state.days_in_error.difference(dated) | in_error,
    )
    return Step(after, [result for move in moves for result in move.results], ended, events)


def _no_longer_accepted(state: CheckState, moves: Sequence[Move]) -> Iterator[Incident]:
    """Gives their true end to the accepted incidents whose days now pass without an acceptance."""
    for move in moves:
        key = IncidentKind.DIFFERENCE, state.name, move.slot
        if key not in state.accepted or key in state.incidents:
            continue
        incident = state.accepted[key]
        before = state.days.get(move.slot)
        if not before or not before.has_acceptance or move.state.has_acceptance:
            continue
        if _stays_lost(incident, before, move.state):
            continue
        for item in move.news:
            if isinstance(item, Ending) and item.resolution is Resolution.HEALED:
                ending = in_view_of_edits(item, incident, state.terms_of(move.slot))
                yield ended_by(incident, ending)


def _stays_lost(incident: Incident, before: DayState, after: DayState) -> bool:
    """Tells whether the sides agree only because the source lost rows, which repairs nothing."""
    has_shrunk = incident.cause == Cause.SOURCE_SHRANK
    if not before.snapshot or not after.snapshot or before.definition != after.definition:
        return has_shrunk
    then = before.snapshot.sides
    now = after.snapshot.sides
    if has_shrunk:
        # Only on a finished day can new rows be taken for the lost ones.
        return not incident.business_date or now.target.rows <= then.target.rows
    return then.has_lost_owed_rows_by(now)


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
    # A loader may make a table only for its first row. One that has had days is lost, however.
    awaits_rows = found.is_empty_source and not state.is_counted_by_day
    result = state.next_results(TOTAL, found.at)(
        source=found.source,
        target=found.target,
        status=classify(found.source, found.target, 0),
        verdict=Verdict.OK if awaits_rows else Verdict.FAILED,
        detail=AWAITS_ROWS if awaits_rows else found.detail,
    )
    before = state.day_before(TOTAL, found.at)
    acceptance = still_holding(decisions, TOTAL, before.segments).get(UNSPLIT)
    if acceptance and is_as_accepted(acceptance, result):
        result = acceptance.applied_to(result)
    judged = Judged(result, SegmentState(verdict=result.verdict))
    move = judged_move(state, TOTAL, JudgedDay({UNSPLIT: judged}), found.at)
    if not state.is_overtaken(TOTAL, found.at):
        move = move._replace(state=replace(move.state, was_whole=found.is_whole or awaits_rows))
    yield move
    # A table that comes back may hold anything, so no day vouches now, and no retry would help.
    for slot, day in state.days.items():
        if slot != TOTAL and state.is_live(slot) and not state.is_overtaken(slot, found.at):
            has_passed = day.verdict and day.verdict.is_settled
            lapse = day.lapse or (Lapse.TABLE_MISSING if has_passed else None)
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
        result = state.next_results(slot, failure.at)(
            status=Status.ERROR,
            verdict=Verdict.ERROR,
            detail=failure.detail,
            last_error=failure.detail,
        )
        day = state.days.get(slot, DayState(checked_at=failure.at))
        day = replace(day, attempts=result.attempt)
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
