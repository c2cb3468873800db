"""How a turn of history is judged.

It gives one result. Days that differ have results and incidents of their own, so history's incident
is only about the oldest days, and about the rows that are dated ahead or far back.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from rowcall.core import incident_rules
from rowcall.core.days import DAY, span_words
from rowcall.core.history.coverage import days_of
from rowcall.core.history.failed_ahead import days_failed_ahead, remembering
from rowcall.core.history.oldest_days import finding_of
from rowcall.core.incident_rules import Ending
from rowcall.core.incidents import IncidentKind, Resolution, summary
from rowcall.core.judging.acceptances import Acceptances
from rowcall.core.judging.check_state import CheckState, Judged, Move
from rowcall.core.judging.day_moves import JudgedDay, judge_day, judged_move
from rowcall.core.judging.former_hashes import with_todays_hashes
from rowcall.core.model.column_words import names_in_words, rows_in_words
from rowcall.core.model.compare import Status
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.measurements import Swept
from rowcall.core.model.results import HISTORY, UNSPLIT, Result, Slot, Verdict, worst
from rowcall.core.model.state import SegmentState
from rowcall.core.verification import verify

LEFT_BEHIND = "This was never mended, and its days are no longer compared."
HANDED_ON = "This was not mended; its rows now fail on their own day."
AWAITS_ITS_DAY = "Rows that failed while dated ahead are of today, and are judged once it is over."
# History is an error on the third night in a row on which it has to give something up.
LONGEST_STUCK = 2 * DAY


def after_sweep(state: CheckState, swept: Swept, decisions: Acceptances) -> Iterator[Move]:
    """Gives the move of history, and then those of the days that it finds no longer to vouch.

    The result has the worst verdict of all that was compared. The state has only that of
    history's own findings, so that a day which is mended or accepted later leaves nothing open.
    """
    today = state.rules.calendar.day_of(swept.at)
    failed_ahead = days_failed_ahead(state, swept.at)
    coverage = remembering(swept.coverage, failed_ahead, today)
    far_off = _of_rows_far_off(state, swept, decisions)
    own = _own_finding(state, swept, far_off, decisions)
    if today in failed_ahead:
        own = _still_failed(state, swept, own)
    move = judged_move(state, HISTORY, far_off._replace(segments={UNSPLIT: own}), swept.at)
    result = _of_all(state, swept, own.result)
    if state.is_overtaken(HISTORY, swept.at):
        yield move._replace(results=[result])
        return
    segments = {segment: judged.state for segment, judged in far_off.segments.items()}
    after = replace(
        move.state,
        segments={**segments, **move.state.segments},
        coverage=coverage,
        covered=coverage.covered,
        recount_at=None,
    )
    # Days that `since` or `sweep` have cut off were not seen to heal.
    was_cut = bool(state.coverage.lopsided.days.without(days_of(coverage.pieces)))
    goes_on = today in failed_ahead or any(
        (IncidentKind.DIFFERENCE, state.name, Slot.of(day)) in state.incidents
        for day in failed_ahead
    )
    news = [
        item._replace(resolution=Resolution.EXPIRED, detail=LEFT_BEHIND if was_cut else HANDED_ON)
        if isinstance(item, Ending) and (was_cut or goes_on)
        else item
        for item in move.news
    ]
    if coverage.stuck_since:
        after = replace(after, verdict=worst([own.result.verdict, Verdict.PENDING]))
    if result.last_error:
        after = replace(after, last_error=result.last_error)
        news.append(incident_rules.check_error(state.name, result.last_error, swept.at))
    yield Move(HISTORY, after, [result], news)
    yield from _of_lopsided_days(state, swept)


def _of_rows_far_off(state: CheckState, swept: Swept, decisions: Acceptances) -> JudgedDay:
    """Judges the rows that are dated after today or before 1900, as one group."""
    before = state.day_before(HISTORY, swept.at)
    if not swept.far_off:
        return JudgedDay({}, before.snapshot, before.under_way)
    come = state.coverage.days_come_by(state.rules.calendar.day_of(swept.at))
    if before.snapshot and (come is None or come.most_rows):
        # The group has lost days by time alone, which is no change of either side.
        snapshot = come and before.snapshot.without(come)
        segments = {key: own._replace(differed=None) for key, own in before.segments.items()}
        before = replace(before, snapshot=snapshot, segments=segments)
    acceptance = decisions.get(HISTORY, {}).get(UNSPLIT)
    if before.segments.get(UNSPLIT, SegmentState()).verdict is not Verdict.ACCEPTED:
        acceptance = None
    holding = dict.fromkeys(swept.far_off.pairs(HISTORY), acceptance) if acceptance else {}
    before = with_todays_hashes(before, HISTORY, swept.far_off, holding)
    return judge_day(state, state.count_of(HISTORY, swept.far_off, before), before, holding, {})


def _own_finding(
    state: CheckState, swept: Swept, far_off: JudgedDay, decisions: Acceptances
) -> Judged:
    """Gives the worse of what the oldest days and the rows far off come to."""
    lead = _summed_up(state, swept, far_off)
    if found := finding_of(swept, state.rules):
        oldest = replace(lead, verdict=found.verdict, cause=found.cause, detail=f"{found.detail}.")
        acceptance = decisions.get(HISTORY, {}).get(UNSPLIT)
        if acceptance and swept.coverage.lopsided.is_accepted:
            oldest = acceptance.applied_to(oldest)
        lead, other = sorted([oldest, lead], key=lambda result: result.verdict.rank)
        # An acceptance takes both findings, so both are shown.
        if not other.verdict.is_settled:
            lead = replace(lead, detail=f"{lead.detail} {other.detail}")
    held = [judged.state.verdict for judged in far_off.segments.values()]
    is_accepted = Verdict.ACCEPTED in held or swept.coverage.lopsided.is_accepted
    stands_accepted = is_accepted and lead.verdict is not Verdict.FAILED
    unsplit = far_off.segments[UNSPLIT].state if UNSPLIT in far_off.segments else SegmentState()
    verdict = Verdict.ACCEPTED if stands_accepted else lead.verdict
    return Judged(lead, unsplit._replace(verdict=verdict, cause=lead.cause), far_off.due_at)


def _still_failed(state: CheckState, swept: Swept, own: Judged) -> Judged:
    """Keeps history's failure standing, since today's rows cannot be seen to heal yet."""
    before = state.day_before(HISTORY, swept.at).segments.get(UNSPLIT, SegmentState())
    if before.verdict is not Verdict.FAILED or own.result.verdict is Verdict.FAILED:
        return own
    result = replace(own.result, verdict=Verdict.FAILED, cause=before.cause, detail=AWAITS_ITS_DAY)
    return Judged(
        result, own.state._replace(verdict=Verdict.FAILED, cause=before.cause), own.due_at
    )


def _summed_up(state: CheckState, swept: Swept, far_off: JudgedDay) -> Result:
    """Gives the rows far off one result, by their worst segments."""
    if not far_off.segments:
        before = state.day_before(HISTORY, swept.at).segments.get(UNSPLIT, SegmentState())
        return state.next_results(HISTORY, swept.at)(
            status=Status.MATCH,
            verdict=Verdict.FAILED if before.verdict is Verdict.FAILED else Verdict.PENDING,
            cause=before.cause,
            detail="The rows dated after today could not be compared.",
        )
    results = [judged.result for judged in far_off.segments.values()]
    verdict = worst(result.verdict for result in results)
    leading = [result for result in results if result.verdict is verdict]
    if verdict is Verdict.OK and not leading[0].under_way:
        return replace(leading[0], segment=None, cause=None, detail=incident_rules.NO_LONGER_FAILS)
    return replace(leading[0], segment=None, detail=summary(leading))


def _of_all(state: CheckState, swept: Swept, own: Result) -> Result:
    """Gives the turn's result: history's own finding, the days that differ, and what is covered."""
    of_days = (verify(state.days.get(Slot.of(day))).verdict for day in swept.days)
    # A day's error or warning is left out, since it does not say that the day's rows differ.
    remarkable = (Verdict.FAILED, Verdict.PENDING, Verdict.ACCEPTED)
    days = Counter(verdict for verdict in of_days if verdict and verdict in remarkable)
    source, target = swept.compared
    has_finding = own.verdict is not Verdict.OK or own.under_way
    words = [own.detail.removesuffix(".")] if has_finding else []
    found = [_days_in_words(number, verdict) for verdict, number in days.items()]
    outcome = ", ".join(found) or ("no other day differs" if words else "no day differs")
    words.append(f"Of {rows_in_words(source)} compared in history, {outcome}")
    words += _covered_words(state, swept)
    stuck_since = swept.coverage.stuck_since
    verdict = worst([own.verdict, *days, Verdict.PENDING if stuck_since else Verdict.OK])
    result = replace(
        own,
        source=source,
        target=target,
        status=state.rules.tolerance.status(source, target),
        verdict=verdict,
        cause=own.cause if own.verdict is verdict else None,
        detail=". ".join(words) + ".",
        source_keys=None,
        target_keys=None,
        sums=(),
        rows_differing=None,
    )
    if not stuck_since or state.rules.calendar.day_of(swept.at) - stuck_since < LONGEST_STUCK:
        return result
    error = f"History has been stuck since {stuck_since}. {_stuck_words(swept)}."
    return replace(result, status=Status.ERROR, verdict=Verdict.ERROR, cause=None, last_error=error)


def _days_in_words(days: int, verdict: Verdict) -> str:
    singular, plural = ("has", "have") if verdict is Verdict.FAILED else ("is", "are")
    return f"1 day {singular} {verdict}" if days == 1 else f"{days:,} days {plural} {verdict}"


def _covered_words(state: CheckState, swept: Swept) -> Iterator[str]:
    covered = swept.coverage.covered
    if state.rules.retention:
        last = state.rules.last_purged_day(swept.at)
        yield f"Up to {last} the source may purge, and the target is held against its last count"
    if covered.share < 1:
        yield f"So far {int(covered.share * 100)}% of its days are covered"
    elif limited_to := covered.limited_to(state.rules.first_day(swept.at)):
        yield f"Days before {limited_to} are not compared"
    if swept.coverage.stuck_since:
        yield _stuck_words(swept)


def _stuck_words(swept: Swept) -> str:
    days = days_of(swept.coverage.stuck)
    names = [span_words(*stretch) for stretch in days.stretches] or ["The rows dated after today"]
    why = swept.setback or "it is tried again once a day"
    return f"{names_in_words(names)} could not be compared: {why.removesuffix('.')}"


def _of_lopsided_days(state: CheckState, swept: Swept) -> Iterator[Move]:
    """Lets the verified days among the lopsided ones lapse, or leaves them out once accepted."""
    lopsided = swept.coverage.lopsided
    for slot, day in state.days.items():
        is_settled = day.verdict and day.verdict.is_settled
        if not is_settled or not slot.day or slot.day not in lopsided.all_days:
            continue
        if state.is_overtaken(slot, swept.at):
            continue
        if lopsided.is_accepted:
            yield Move(slot, day.left_out(swept.at))
        elif not day.lapse:
            yield Move(slot, replace(day, lapse=Lapse.LOPSIDED))
