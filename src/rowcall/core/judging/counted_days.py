"""How the counts of both sides move each day of a check to its next state."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from rowcall.core import incident_rules
from rowcall.core.incident_rules import Ending, Failure, News, Oddity, healed
from rowcall.core.incidents import IncidentKind, Resolution
from rowcall.core.judging.baseline import Baselines
from rowcall.core.judging.check_state import Acceptances, CheckState, Move
from rowcall.core.judging.evidence import Evidence, gather
from rowcall.core.judging.missing_columns import with_missing_columns
from rowcall.core.judging.verdicts import Judged, Stamp, judge
from rowcall.core.lateness import Lateness
from rowcall.core.model.compare import Status
from rowcall.core.model.decisions import Acceptance
from rowcall.core.model.measurements import Counted
from rowcall.core.model.movement import Movement
from rowcall.core.model.results import (
    HISTORY,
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
from rowcall.core.model.state import DayState, Look, SegmentState
from rowcall.core.sighting import Sighting
from rowcall.core.verification import verify
from rowcall.core.wait import Wait

PURGED = "This was not seen to heal, and the source has purged the day."


def after_counts(state: CheckState, counted: Counted, decisions: Acceptances) -> Iterator[Move]:
    """Gives a move for each slot that was counted, and for those that no longer apply."""
    # The earlier weeks of a backfill are the baselines of its later ones.
    baselines = dict(state.baselines)
    has_undated = UNDATED in counted.source or UNDATED in counted.target or state.is_live(UNDATED)
    for slot in (slot for slot in counted.slots if slot != UNDATED or has_undated):
        before = state.day_before(slot, counted.at)
        if slot.day in counted.purged and before.verdict is not Verdict.FAILED:
            yield from _after_purge(state, slot, before, counted.at)
            continue
        if counted.is_of_history and _is_no_news(before, counted, slot):
            continue
        yield (move := after_count_of(state, slot, counted, before, decisions, baselines))
        if slot.day and not state.is_overtaken(slot, counted.at):
            baselines[slot.day] = move.state.baselines
    # A table is counted either whole or by day, so what is left of the other way is over.
    is_whole = TOTAL in counted.slots
    other_way = [*map(Slot.of, counted.days), UNDATED] if is_whole else [TOTAL]
    if counted.missing_columns and not is_whole:
        other_way = []
        # A run may count in parts. This is judged once, with the part that has the undated rows.
        if UNDATED in counted.slots:
            yield _of_missing_columns(state, counted, decisions)
    yield from retire(
        state, other_way + [HISTORY] * (is_whole or not state.rules.sweep), counted.at
    )


def _of_missing_columns(state: CheckState, counted: Counted, decisions: Acceptances) -> Move:
    """Gives a check that is counted by day a `total` for the columns that its target lacks."""
    holding = still_holding(decisions, TOTAL, state.segments_before(TOTAL, counted.at))
    stamp = Stamp(state.name, state.definition, state.next_attempt(TOTAL), counted.at)
    judged = with_missing_columns(None, counted.missing_columns, holding.get(UNSPLIT), stamp)
    move = judged_move(state, TOTAL, {UNSPLIT: judged}, counted.at)
    return move._replace(state=replace(move.state, was_whole=False))


def _after_purge(state: CheckState, slot: Slot, before: DayState, at: datetime) -> Iterator[Move]:
    """Handles a day that the source has purged, and that can therefore not be compared again.

    A verified day keeps its verdict. Any other is left without one, and its incident expires.
    """
    if state.is_overtaken(slot, at):
        return
    if not verify(before).is_verified:
        ending = Ending((IncidentKind.DIFFERENCE, state.name, slot), Resolution.EXPIRED, at, PURGED)
        yield Move(slot, state.days.get(slot, before).left_out(at), news=[ending])
    elif before.look and before.look.is_awaited:
        yield Move(slot, replace(before, look=before.look._replace(is_awaited=False)))


def _is_no_news(before: DayState, counted: Counted, slot: Slot) -> bool:
    """Tells whether a day's verdict stands for these very counts, and needs no repeat."""
    look, verification = before.look, verify(before)
    if not look or look.is_awaited or verification.verdict in (Verdict.PENDING, Verdict.ERROR):
        return False
    moved = Movement.between(look.at, look.sides, counted.sides(slot))
    return not moved.source and not moved.target


def after_count_of(
    state: CheckState,
    slot: Slot,
    counted: Counted,
    before: DayState,
    decisions: Acceptances,
    baselines: Baselines,
) -> Move:
    """Judges one day's segments against its state `before`."""
    rules, at = state.rules, counted.at
    drops = state.drops.get(slot.day) if slot.day else None
    holding = still_holding(decisions, slot, before.segments)
    seen = gather(rules, slot, counted, before.segments, holding, baselines, drops)
    # Timing needs to know whether a difference has come due. A failure for another reason, such as
    # an empty day or a missing column, does not count.
    has_failed = before.verdict is Verdict.FAILED and (not before.look or bool(before.look.due))
    has_failed &= not _fails_only_for_columns(before)
    is_over = _is_over(state, slot, at)
    # The last look is used only if both counts are of the whole day, or both of the open day.
    is_alike = slot.day is None or before.was_whole == is_over
    earlier = (before.look, has_failed) if is_alike else (None, False)
    lateness = Lateness(Sighting(rules, slot, counted, *earlier))
    is_timed = is_over or lateness.seen.is_open
    waits = _waits(lateness, seen) if is_timed else {}
    stamp = Stamp(state.name, state.definition, state.next_attempt(slot), at)
    judged = {s: judge(evidence, s, waits.get(s), stamp) for s, evidence in seen.items()}
    verdict = worst(one.result.verdict for one in judged.values())
    look = lateness.next_look(list(waits.values()), verdict) if is_timed else None
    if slot == TOTAL and (lacking := counted.missing_columns):
        rows, acceptance = judged.get(UNSPLIT), holding.get(UNSPLIT)
        judged[UNSPLIT] = with_missing_columns(rows, lacking, acceptance, stamp)
    return judged_move(state, slot, judged, at, look)


def _is_over(state: CheckState, slot: Slot, at: datetime) -> bool:
    """Tells whether a day has ended. A slot without a date has no end to wait for."""
    return slot.day is None or at >= state.rules.calendar.end_of(slot.day)


def _fails_only_for_columns(day: DayState) -> bool:
    failed = {one.cause for one in day.segments.values() if one.verdict is Verdict.FAILED}
    return failed == {Cause.MISSING_COLUMN}


def _waits(lateness: Lateness, seen: Mapping[Segment, Evidence]) -> dict[Segment, Wait]:
    """Times each segment that differs. Those that differ only together are timed together."""
    differing = [segment for segment, one in seen.items() if one.differs]
    waits = {s: lateness.wait([s]) for s in differing if not seen[s].together}
    if together := [segment for segment in differing if segment not in waits]:
        waits |= dict.fromkeys(together, lateness.wait(seen.keys() - waits.keys()))
    return waits


def still_holding(
    decisions: Acceptances, slot: Slot, before: Mapping[Segment, SegmentState]
) -> dict[Segment, Acceptance]:
    """Picks the acceptances that held at the attempt before. One that has lapsed never returns."""
    return {
        segment: acceptance
        for segment, acceptance in decisions.get(slot, {}).items()
        if segment in before and before[segment].verdict is Verdict.ACCEPTED
    }


def judged_move(
    state: CheckState,
    slot: Slot,
    judged: Mapping[Segment, Judged],
    at: datetime,
    look: Look | None = None,
) -> Move:
    """Makes one day's judged segments its current attempt, unless a later one is current."""
    results = sorted((one.result for one in judged.values()), key=Result.order)
    before, attempt = state.days.get(slot, DayState(checked_at=at)), results[0].attempt
    if state.is_overtaken(slot, at):
        return Move(slot, replace(before, attempts=attempt), results)
    lead = min(results, key=lambda result: result.verdict.rank)
    whole = _is_over(state, slot, at)
    recount_at = min((j.pending_until for j in judged.values() if j.pending_until), default=None)
    if recount_at and not whole:
        # A recount at the day's very end would come before its load, so it waits for the grace.
        # Without one, it is left to the next run.
        recount_at = recount_at + state.rules.grace if state.rules.grace else None
    after = DayState(
        checked_at=at,
        attempts=attempt,
        current=attempt,
        verdict=lead.verdict,
        depth=lead.depth,
        definition=state.definition,
        was_whole=whole,
        last_error=lead.detail if lead.verdict is Verdict.ERROR else None,
        recount_at=recount_at,
        segments={segment: one.state for segment, one in judged.items()},
        look=look,
    )
    # An open day has a look only if it was judged up to `max_lag`.
    is_mended = lead.verdict.is_settled or (not whole and look is not None)
    news = _news(results, state.segments_before(slot, at), is_mended=is_mended)
    return Move(slot, after, results, list(news))


def _news(
    results: Sequence[Result], before: Mapping[Segment, SegmentState], *, is_mended: bool
) -> Iterator[News]:
    """Says what one day's results mean for its incident, and which of its warnings are new."""
    lead = results[0]
    both = [(result, before.get(result.segment_key, SegmentState())) for result in results]
    if errors := [result for result in results if result.verdict is Verdict.ERROR]:
        yield incident_rules.check_error(lead.table, errors[0].detail, lead.checked_at)
    if failed := [result for result in results if result.verdict is Verdict.FAILED]:
        yield Failure(failed, results)
    elif is_mended:
        ending = healed(IncidentKind.DIFFERENCE, lead.table, lead.checked_at, lead.slot)
        only = lead if len(results) == 1 else None
        detail = only.detail if only else incident_rules.RECOVERED[IncidentKind.DIFFERENCE]
        depth = f" Depth: {lead.depth}." if lead.depth else ""
        yield ending._replace(detail=detail + depth, of_day=results)
    if warnings := [
        result
        for result, was in both
        if result.verdict is Verdict.WARNING
        and (was.verdict, was.cause) != (result.verdict, result.cause)
    ]:
        yield Oddity(warnings, results)


def retire(state: CheckState, slots: Iterable[Slot], at: datetime) -> Iterator[Move]:
    """Ends what no longer applies, such as `total` of a table that has come back."""
    for slot in slots:
        if state.is_live(slot) and not state.is_overtaken(slot, at):
            yield Move(slot, state.days[slot].retired(at), news=[_end_uncounted(state, slot, at)])


def _end_uncounted(state: CheckState, slot: Slot, at: datetime) -> Ending:
    """Ends the incident of a slot that no longer applies.

    It has healed if it was about a missing table or column. Any other expires, as no count saw it
    heal.
    """
    key = IncidentKind.DIFFERENCE, state.name, slot
    incident = state.incidents.get(key)
    absences = Status.ONLY_IN_SOURCE, Status.ONLY_IN_TARGET, Cause.MISSING_COLUMN
    if incident and incident.cause in absences:
        return Ending(key, Resolution.HEALED, at)
    why = f"the table is now counted {'by day' if slot == TOTAL else 'whole'}"
    why = "history is no longer compared" if slot == HISTORY else why
    return Ending(key, Resolution.EXPIRED, at, f"This was not seen to heal, and {why}.")
