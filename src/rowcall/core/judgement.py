"""How a measurement or an acceptance moves a check from one state to the next.

Nothing here changes what it is given, reads a clock or touches a database.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import NamedTuple

from rowcall.core import incident_rules
from rowcall.core.baseline import Baselines
from rowcall.core.compare import Status, classify
from rowcall.core.decisions import Acceptance, Decision
from rowcall.core.due import STALE_AFTER
from rowcall.core.evidence import gather
from rowcall.core.incident_rules import Ending, Failure, News, Oddity, OpenIncidents, healed
from rowcall.core.incidents import Event, Incident, IncidentKind, Resolution, summary
from rowcall.core.loads import Drops
from rowcall.core.measures import Counted, Measurement, OneSided, Uncounted
from rowcall.core.results import (
    TOTAL,
    UNDATED,
    UNSPLIT,
    Cause,
    Result,
    Segment,
    Slot,
    Verdict,
    worst,
)
from rowcall.core.rules import Rules
from rowcall.core.state import DayState, DayStates, SegmentState
from rowcall.core.verdicts import Judged, judge
from rowcall.core.verification import TABLE_MISSING, verify

FIRST_PAUSE, LONGEST_PAUSE = timedelta(minutes=1), timedelta(hours=6)
ACCEPTABLE = (Verdict.FAILED, Verdict.WARNING)
LOST_ITS_DATES = (
    "It was counted by day, but now no date column is on both sides; "
    "restore the column, or give the table a check of its own."
)

# The latest acceptance of each segment of each day, whether or not it still holds.
Acceptances = Mapping[Slot, Mapping[Segment, Acceptance]]


@dataclass(frozen=True, kw_only=True)
class CheckState:
    """All that judging needs to know of one check. `days` may hold only those in question."""

    name: str
    rules: Rules = field(default_factory=Rules)
    # The fingerprint of the definition under which it is measured now.
    definition: str | None = None
    days: DayStates = field(default_factory=dict)
    # Its own open incidents, and those of connections.
    incidents: OpenIncidents = field(default_factory=dict)
    baselines: Baselines = field(default_factory=dict)
    drops: Mapping[date, Drops] = field(default_factory=dict)
    # Whether the file gives it days, and some have been counted.
    is_counted_by_day: bool = False
    # The recent days whose latest attempt is an error.
    days_in_error: frozenset[date] = frozenset()

    def is_live(self, slot: Slot) -> bool:
        return slot in self.days and self.days[slot].current is not None

    def is_overtaken(self, slot: Slot, at: datetime) -> bool:
        """Whether an overlapping run has stored a later count already."""
        return slot in self.days and at < self.days[slot].checked_at

    def next_attempt(self, slot: Slot) -> int:
        return self.days[slot].attempts + 1 if slot in self.days else 1

    def segments_before(self, slot: Slot, at: datetime) -> Mapping[Segment, SegmentState]:
        """Gives what a new count is held against: never counts under another definition."""
        before = self.days.get(slot)
        if not before or before.definition != self.definition or self.is_overtaken(slot, at):
            return {}
        return before.segments


class Step(NamedTuple):
    state: CheckState
    results: list[Result]
    ended: list[Incident]
    events: list[Event]


class Move(NamedTuple):
    """One day's next state, with the results and the news that go with it."""

    slot: Slot
    state: DayState
    results: Sequence[Result] = ()
    news: Sequence[News] = ()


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
        moves = list(_after_counts(state, measurement, decisions))
        if not measurement.ends_errors or _awaits_retry(state, measurement, now):
            news = []
    else:
        moves = list(_retire(state, [TOTAL], at))
    return _made(state, moves, news, announce=announce)


def accept(state: CheckState, current: Sequence[Result], decision: Decision) -> Step:
    """Adds an attempt that repeats one day's current results, with the bad ones accepted."""
    slot, attempt = current[0].slot, state.next_attempt(current[0].slot)
    before, results, accepted = state.days[slot], [], []
    segments = dict(before.segments)
    for result in (replace(one, attempt=attempt) for one in current):
        if result.verdict in ACCEPTABLE:
            result = Acceptance(decision, result).applied_to(result)
            segments[result.segment_key] = _accepted(segments[result.segment_key], result)
            accepted.append(result)
        results.append(result)
    verdict = worst(result.verdict for result in results)
    after = replace(before, attempts=attempt, current=attempt, verdict=verdict, segments=segments)
    key = IncidentKind.DIFFERENCE, state.name, slot
    ending = Ending(key, Resolution.ACCEPTED, decision.at, summary(accepted))
    return _made(state, [Move(slot, after, results, [ending])], [], announce=False)


def _accepted(segment: SegmentState, result: Result) -> SegmentState:
    """Rows that a day was accepted without are no longer owed, so the source may drop them."""
    is_waived = result.business_date and result.cause is not Cause.SOURCE_SHRANK
    differed = None if is_waived else segment.differed
    return segment._replace(verdict=Verdict.ACCEPTED, differed=differed)


def _made(state: CheckState, moves: Sequence[Move], news: list[News], *, announce: bool) -> Step:
    """Puts the days' moves and the check's own news together into one step."""
    all_news = [*news, *(item for move in moves for item in move.news)]
    incidents, ended, events = incident_rules.apply(state.incidents, all_news, announce=announce)
    dated = {move.slot.day: move.state for move in moves if move.slot.day}
    counted = {d: one.baselines for d, one in dated.items() if one.definition == state.definition}
    in_error = {day for day, one in dated.items() if one.last_error}
    after = replace(
        state,
        days={**state.days, **{move.slot: move.state for move in moves}},
        incidents=incidents,
        baselines=state.baselines | counted,
        days_in_error=state.days_in_error.difference(dated) | in_error,
    )
    return Step(after, [result for move in moves for result in move.results], ended, events)


def _after_counts(state: CheckState, counted: Counted, decisions: Acceptances) -> Iterator[Move]:
    # The earlier weeks of a backfill are the baselines of its later ones.
    baselines = dict(state.baselines)
    has_undated = UNDATED in counted.source or UNDATED in counted.target or state.is_live(UNDATED)
    for slot in (slot for slot in counted.slots if slot != UNDATED or has_undated):
        before = state.segments_before(slot, counted.at)
        drops = state.drops.get(slot.day) if slot.day else None
        holding = _still_holding(decisions, slot, before)
        seen = gather(state.rules, slot, counted, before, holding, baselines, drops)
        attempt = state.next_attempt(slot)
        judged = {
            segment: judge(evidence, state.name, state.definition, segment, attempt, counted.at)
            for segment, evidence in seen.items()
        }
        yield (move := _judged_move(state, slot, judged, counted.at))
        if slot.day and not state.is_overtaken(slot, counted.at):
            baselines[slot.day] = move.state.baselines
    # A table is counted either whole or by day, so what is left of the other way is over.
    other_way = [*map(Slot.of, counted.days), UNDATED] if TOTAL in counted.slots else [TOTAL]
    yield from _retire(state, other_way, counted.at)


def _still_holding(
    decisions: Acceptances, slot: Slot, before: Mapping[Segment, SegmentState]
) -> dict[Segment, Acceptance]:
    """Picks the acceptances that held at the attempt before. One that has lapsed never returns."""
    return {
        segment: acceptance
        for segment, acceptance in decisions.get(slot, {}).items()
        if segment in before and before[segment].verdict is Verdict.ACCEPTED
    }


def _awaits_retry(state: CheckState, counted: Counted, now: datetime) -> bool:
    """Whether the next night may well find an error on a day that this attempt left alone."""
    recent = max(state.rules.first_day(now), state.rules.calendar.day_of(now) - STALE_AFTER)
    others = state.days_in_error.difference(counted.days)
    return TOTAL not in counted.slots and any(day >= recent for day in others)


def _after_one_side(state: CheckState, found: OneSided, decisions: Acceptances) -> Iterator[Move]:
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
    if acceptance := _still_holding(decisions, TOTAL, before).get(UNSPLIT):
        result = acceptance.applied_to(result)
    judged = Judged(result, SegmentState(verdict=result.verdict))
    move = _judged_move(state, TOTAL, {UNSPLIT: judged}, found.at)
    if not state.is_overtaken(TOTAL, found.at):
        move = move._replace(state=replace(move.state, was_whole=found.is_whole))
    yield move
    # A table that comes back may hold anything, so no day vouches now, and no retry would help.
    for slot, day in state.days.items():
        if slot != TOTAL and state.is_live(slot) and not state.is_overtaken(slot, found.at):
            has_passed = day.verdict and day.verdict.is_settled
            lapse = day.lapse or (TABLE_MISSING if has_passed else None)
            yield Move(slot, replace(day, lapse=lapse, recount_at=None))


def _judged_move(
    state: CheckState, slot: Slot, judged: Mapping[Segment, Judged], at: datetime
) -> Move:
    """Makes one day's judged segments its current attempt, unless a later one is current."""
    results = sorted((one.result for one in judged.values()), key=Result.order)
    before, attempt = state.days.get(slot, DayState(checked_at=at)), results[0].attempt
    if state.is_overtaken(slot, at):
        return Move(slot, replace(before, attempts=attempt), results)
    verdict = worst(result.verdict for result in results)
    whole = slot.day is None or at >= state.rules.calendar.end_of(slot.day)
    recount_at = min((j.pending_until for j in judged.values() if j.pending_until), default=None)
    if recount_at and not whole:
        # When a day that was counted early ends, its load has yet to run.
        recount_at = recount_at + state.rules.grace if state.rules.grace else None
    elif slot.day is None and _was_recounted_at_grace_end(before, at):
        # A live table is always a little behind. Once it has caught up, it waits for the night.
        recount_at = None
    after = DayState(
        checked_at=at,
        attempts=attempt,
        current=attempt,
        verdict=verdict,
        definition=state.definition,
        was_whole=whole,
        ever_differed=before.ever_differed or (whole and not verdict.is_settled),
        recount_at=recount_at,
        segments={segment: one.state for segment, one in judged.items()},
    )
    return Move(slot, after, results, list(_news(results, state.segments_before(slot, at))))


def _was_recounted_at_grace_end(before: DayState, at: datetime) -> bool:
    due = before.recount_at
    return verify(before).verdict is Verdict.PENDING and due is not None and due <= at


def _news(results: Sequence[Result], before: Mapping[Segment, SegmentState]) -> Iterator[News]:
    """Says what one day's results mean for its incident, and which of its warnings are new."""
    lead, verdict = results[0], worst(result.verdict for result in results)
    both = [(result, before.get(result.segment_key, SegmentState())) for result in results]
    if verdict is Verdict.FAILED:
        yield Failure([result for result in results if result.verdict is verdict])
    elif verdict.is_settled or (lead.business_date is None and _is_catching_up(both)):
        ending = healed(IncidentKind.DIFFERENCE, lead.table, lead.checked_at, lead.slot)
        yield ending._replace(detail=lead.detail, lead=lead) if len(results) == 1 else ending
    if warnings := [
        result
        for result, was in both
        if result.verdict is Verdict.WARNING
        and (was.verdict, was.cause) != (result.verdict, result.cause)
    ]:
        yield Oddity(warnings)


def _is_catching_up(both: Sequence[tuple[Result, SegmentState]]) -> bool:
    """Tells whether a live table, which is pending for as long as it keeps up, has recovered.

    Its grace may start again although it has fallen further behind, or has a new definition and
    so no counts to be held against. Neither is a recovery.
    """
    gaps = [(result, was.differed) for result, was in both if was.verdict]
    return bool(gaps) and not any(
        then and abs(result.delta or 0) > abs(then.target - then.source) for result, then in gaps
    )


def _after_error(state: CheckState, failure: Uncounted, now: datetime) -> Iterator[Move]:
    """Gives each day that was due an error, which hides none of its earlier counts."""
    days = [Slot.of(day) for day in failure.days]
    # Until a check has been counted, only its file says whether it has days.
    if state.is_live(TOTAL) and not any(map(state.is_live, days)):
        days = []
    if failure.connection_down:
        down = failure.connection_down
        incident = incident_rules.outage(down, "unreachable", failure.detail, failure.at)
    else:
        incident = incident_rules.check_error(state.name, failure.detail, failure.at)
    for slot in [*days, *filter(state.is_live, (TOTAL, UNDATED))] or [TOTAL]:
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
        recount_at=now + pause,
    )


def _retire(state: CheckState, slots: Iterable[Slot], at: datetime) -> Iterator[Move]:
    """Ends what no longer applies, such as `total` of a table that has come back."""
    for slot in slots:
        if state.is_live(slot) and not state.is_overtaken(slot, at):
            yield Move(slot, state.days[slot].retired(at), news=[_end_uncounted(state, slot, at)])


def _end_uncounted(state: CheckState, slot: Slot, at: datetime) -> Ending:
    """A table that is back has healed. Any other difference expires, since no count settled it."""
    key = IncidentKind.DIFFERENCE, state.name, slot
    incident = state.incidents.get(key)
    if incident and incident.cause in (Status.ONLY_IN_SOURCE, Status.ONLY_IN_TARGET):
        return Ending(key, Resolution.HEALED, at)
    way = "by day" if slot == TOTAL else "whole"
    detail = f"This was not seen to heal, and the table is now counted {way}."
    return Ending(key, Resolution.EXPIRED, at, detail)
