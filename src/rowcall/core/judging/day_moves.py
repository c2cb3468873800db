"""How one day's count becomes its results, its next state and its news."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from rowcall.core import incident_rules
from rowcall.core.debts import ledger_of
from rowcall.core.incident_rules import OF_THE_WHOLE_CHECK, Ending, Failure, News, Oddity, healed
from rowcall.core.incidents import IncidentKind, Resolution
from rowcall.core.judging.baseline import Baselines
from rowcall.core.judging.check_state import CheckState, Judged, Move
from rowcall.core.judging.evidence import gather
from rowcall.core.judging.verdicts import judge
from rowcall.core.model.compare import Status
from rowcall.core.model.count import Count
from rowcall.core.model.decisions import Acceptance
from rowcall.core.model.measured_depth import measured_depth
from rowcall.core.model.results import (
    HISTORY,
    TOTAL,
    UNSPLIT,
    Cause,
    Result,
    Segment,
    Slot,
    Verdict,
)
from rowcall.core.model.snapshot import Snapshot
from rowcall.core.model.state import CountsAt, DayState, SegmentState


class JudgedDay(NamedTuple):
    segments: Mapping[Segment, Judged]
    snapshot: Snapshot | None = None
    under_way: int = 0

    @property
    def due_at(self) -> datetime | None:
        return min((own.due_at for own in self.segments.values() if own.due_at), default=None)


def judge_day(
    state: CheckState,
    count: Count,
    before: DayState,
    acceptances: Mapping[Segment, Acceptance],
    baselines: Baselines,
) -> JudgedDay:
    seen = gather(count, _segments_before(count, before), acceptances, baselines)
    # A day that is not over owes nothing, unless it is judged up to `max_lag`.
    is_timed = count.is_over or count.open_until
    owing = {segment for segment, evidence in seen.items() if evidence.differs and is_timed}
    ledger = ledger_of(count, owing) if owing else None
    new_result = state.next_results(count.slot, count.at)
    judged = {}
    for segment, evidence in seen.items():
        balance = ledger.balance(segment) if ledger and segment in owing else None
        judged[segment] = judge(evidence, balance, new_result)
    if not is_timed:
        return JudgedDay(judged)
    verdicts = {own.result.verdict for own in judged.values()}
    snapshot = Snapshot(count.at, count.sides)
    under_way = 0
    if ledger:
        waived = {segment for segment in owing if judged[segment].is_waived}
        snapshot = ledger.snapshot(waived, has_failed=Verdict.FAILED in verdicts)
        under_way = ledger.under_way(waived)
    if verdicts != {Verdict.OK} and count.earlier_rows > min(side.rows for side in count.sides):
        snapshot = snapshot._replace(earlier_rows=count.earlier_rows)
    return JudgedDay(judged, snapshot, under_way)


def _segments_before(count: Count, before: DayState) -> Mapping[Segment, SegmentState]:
    """Makes a day answer for a shortfall that history has seen, if the source has lost the rows."""
    last = count.before
    if not last or last is before.snapshot or not last.sides.has_lost_owed_rows_by(count.sides):
        return before.segments
    short = CountsAt(last.at, last.sides.source.rows, last.sides.target.rows)
    return {**before.segments, UNSPLIT: SegmentState(Verdict.FAILED, differed=short)}


def judged_move(state: CheckState, slot: Slot, day: JudgedDay, at: datetime) -> Move:
    """Makes one day's judged segments its current attempt, unless a later one is current."""
    judged = day.segments
    results = sorted((own.result for own in judged.values()), key=Result.order)
    attempt = results[0].attempt
    if state.is_overtaken(slot, at):
        return Move(slot, replace(state.days[slot], attempts=attempt), results)
    lead = min(results, key=lambda result: result.verdict.rank)
    whole = state.rules.is_over(slot.day, at)
    recount_at = day.due_at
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
        column_count=lead.column_count,
        definition=state.definition,
        was_whole=whole,
        recount_at=recount_at,
        segments={segment: own.state for segment, own in judged.items()},
        snapshot=day.snapshot,
        under_way=day.under_way,
        due_at=day.due_at,
    )
    # An open day has a snapshot only if it was judged up to `max_lag`.
    is_mended = lead.verdict.is_settled or (not whole and day.snapshot is not None)
    news = _news(results, state.day_before(slot, at).segments, is_mended=is_mended)
    return Move(slot, after, results, list(news))


def _news(
    results: Sequence[Result], before: Mapping[Segment, SegmentState], *, is_mended: bool
) -> Iterator[News]:
    """Says what one day's results mean for its incident, and which of its warnings are new."""
    lead = results[0]
    both = [(result, before.get(result.segment_key, SegmentState())) for result in results]
    if failed := [result for result in results if result.verdict is Verdict.FAILED]:
        yield Failure(failed, results)
    elif is_mended:
        ending = healed(IncidentKind.DIFFERENCE, lead.table, lead.checked_at, lead.slot)
        only = lead if len(results) == 1 else None
        detail = only.detail if only else incident_rules.NO_LONGER_FAILS
        depth = f" Depth: {measured_depth(lead)}." if lead.depth else ""
        yield ending._replace(detail=detail + depth, of_day=results)
    if warnings := [
        result
        for result, was in both
        if result.verdict is Verdict.WARNING
        and result.cause not in OF_THE_WHOLE_CHECK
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
    incident = state.incidents.get(key) or state.accepted.get(key)
    absences = Status.ONLY_IN_SOURCE, Status.ONLY_IN_TARGET, Cause.MISSING_COLUMN
    if incident and incident.cause in absences:
        return Ending(key, Resolution.HEALED, at)
    why = f"the table is now counted {'by day' if slot == TOTAL else 'whole'}"
    why = "history is no longer compared" if slot == HISTORY else why
    return Ending(key, Resolution.EXPIRED, at, f"This was not seen to heal, and {why}.")
