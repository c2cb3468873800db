"""How a day past `retention` is judged, of which the target may have the only copy.

Its count leaves out the rows that only the target has. `only_copy.py` answers for those.
"""

from collections.abc import Iterator
from dataclasses import replace

from rowcall.core.history.across_edits import across_an_edit, watch_across
from rowcall.core.history.only_copy import before_acceptance, watch_of, whole_day
from rowcall.core.history.purged_proof import (
    can_be_verified,
    is_mended,
    is_untouched,
    late_rows,
    may_hide_a_loss,
)
from rowcall.core.incident_rules import Ending
from rowcall.core.incidents import IncidentKind, Resolution
from rowcall.core.judging.acceptances import Acceptances, still_holding
from rowcall.core.judging.causes import Diagnosis
from rowcall.core.judging.check_state import CheckState, Judged, Move
from rowcall.core.judging.day_moves import JudgedDay, judge_day, judged_move
from rowcall.core.model.column_words import rows_in_words
from rowcall.core.model.count import Count
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.movement import Sides
from rowcall.core.model.results import UNSPLIT, Depth, Verdict
from rowcall.core.model.snapshot import Snapshot
from rowcall.core.model.state import DayState, SegmentState

PURGED = "This was not seen to heal, and the source has purged the day."
MENDED = "This has healed. The day is not verified, since the source may have purged a part of it."
EDITED = "This was not seen to heal: the check has changed, and the source has purged the day."


def after_purged_count(
    state: CheckState, count: Count, before: DayState, decisions: Acceptances
) -> Iterator[Move]:
    whole = whole_day(count)
    target = whole.target
    edit = across_an_edit(state, count)
    expected, fault, had = watch_across(edit) if edit else watch_of(count, before)
    is_in_doubt = expected is not None and not fault and may_hide_a_loss(count, before, expected)
    is_verifiable = can_be_verified(count, before) and not is_in_doubt
    seen = Snapshot(count.at, count.sides, held=whole, is_verifiable=is_verifiable)
    seen = seen._replace(before_acceptance=before_acceptance(count, before))
    # Even a loss within tolerance is remembered, or the only copy could slowly drain away.
    if expected and (fault or whole.source.rows < expected.least.rows):
        seen = seen._replace(held=Sides(expected.least, target), had=had)
    elif expected and whole.source.rows < (most_rows := expected.most_rows + late_rows(count)):
        # Late rows may still come, and so may rows whose loss was accepted before an edit.
        seen = seen._replace(earlier_rows=most_rows)
    if fault:
        yield _with_result(state, count, fault, seen._replace(shows_a_fault=True))
    elif _is_as_accepted(count, before):
        yield from _without_result(state, count, before, seen, is_in_doubt=False)
    elif count.excess.segments or (is_verifiable and is_untouched(count)):
        yield from _of_remaining_rows(state, count, before, decisions, seen)
    elif is_verifiable and expected and is_mended(count, before, expected):
        words = f"The target again has the {rows_in_words(target.rows)} of this purged day"
        yield _with_result(state, count, Diagnosis(Verdict.OK, None, words), seen)
    else:
        yield from _without_result(state, count, before, seen, is_in_doubt=is_in_doubt)


def _is_as_accepted(count: Count, before: DayState) -> bool:
    """Tells whether a fault of the whole day was accepted, and neither side has changed since."""
    last = before.snapshot
    if not last or not last.shows_a_fault or before.verdict is not Verdict.ACCEPTED:
        return False
    is_source_the_same = last.sides.source.equals(count.sides.source)
    return is_source_the_same and last.whole.target.equals(whole_day(count).target)


def _of_remaining_rows(
    state: CheckState, count: Count, before: DayState, decisions: Acceptances, seen: Snapshot
) -> Iterator[Move]:
    """Judges the rows that the source still has. Their number says nothing of the day's volume."""
    held = seen.whole
    segments = {key: SegmentState(own.verdict, own.cause) for key, own in before.segments.items()}
    holding = still_holding(decisions, count.slot, segments)
    is_whole = seen.is_verifiable and count.sides.target.rows == held.target.rows
    baselines = state.baselines if is_whole else {}
    judged = judge_day(state, count, replace(before, segments=segments), holding, baselines)
    if not is_whole:
        earlier = {UNSPLIT: held.source.rows} | before.baselines
        kept = {
            key: own._replace(state=own.state._replace(baseline=earlier.get(key, 0)))
            for key, own in judged.segments.items()
        }
        judged = judged._replace(segments=kept)
    if judged.snapshot:
        snapshot = judged.snapshot._replace(
            held=held,
            had=seen.had,
            is_verifiable=seen.is_verifiable,
            before_acceptance=seen.before_acceptance,
        )
        judged = judged._replace(snapshot=snapshot)
    verdicts = {own.result.verdict for own in judged.segments.values()}
    passes = verdicts <= {Verdict.OK, Verdict.WARNING}
    has_a_verdict = seen.is_verifiable and before.verdict not in (None, Verdict.PENDING)
    if passes and not (is_whole or has_a_verdict):
        yield from _not_verified(state, count, before, judged, seen)
    else:
        yield judged_move(state, count.slot, judged, count.at)


def _not_verified(
    state: CheckState, count: Count, before: DayState, judged: JudgedDay, seen: Snapshot
) -> Iterator[Move]:
    """A part that passes verifies no day. Its rows under way are still waited for."""
    due_at = judged.due_at
    if judged.snapshot and due_at:
        rows = rows_in_words(judged.under_way)
        words = f"The source may have purged a part of this day, and {rows} "
        words += f"of the rest may come until {count.rules.in_words(due_at)}"
        waiting = Diagnosis(Verdict.PENDING, None, words, due_at, judged.under_way)
        yield _with_result(state, count, waiting, judged.snapshot)
    else:
        yield from _without_result(state, count, before, seen, is_in_doubt=True)


def _with_result(state: CheckState, count: Count, found: Diagnosis, seen: Snapshot) -> Move:
    held = seen.whole
    source = count.sides.source.rows
    result = state.next_results(count.slot, count.at)(
        source=source,
        target=held.target.rows,
        status=count.rules.tolerance.status(source, held.target.rows),
        verdict=found.verdict,
        cause=found.cause,
        detail=f"{found.detail}.",
        depth=Depth.COUNTS,
        under_way=found.under_way,
    )
    after = SegmentState(found.verdict, found.cause, baseline=held.source.rows)
    day = JudgedDay({UNSPLIT: Judged(result, after, found.due_at)}, seen, found.under_way)
    return judged_move(state, count.slot, day, count.at)


def _without_result(
    state: CheckState, count: Count, before: DayState, seen: Snapshot, *, is_in_doubt: bool
) -> Iterator[Move]:
    """Lets a verified day keep its verdict. Any other is left without, and its incident ends."""
    if state.is_overtaken(count.slot, count.at):
        return
    last = before.snapshot
    then = last.whole if last else Sides()
    # Rows that were under way must have come. A day that has lapsed only since its purge was not
    # declared is verified again, if the target is as it was.
    is_same = (then.source if before.under_way else then.target).equals(seen.whole.target)
    needs_proof = before.under_way or before.lapse is Lapse.LOPSIDED
    vouches = before.lapse in (None, Lapse.LOPSIDED) and (is_same or not needs_proof)
    if is_in_doubt or not (vouches and before.verdict and before.verdict.is_settled):
        day = state.days.get(count.slot, before).left_out(count.at)
        snapshot = seen._replace(is_verifiable=False)
        day = replace(day, definition=state.definition, snapshot=snapshot, was_whole=True)
        yield Move(count.slot, day, news=[_ending(state, count, before)])
        return
    # While the target stays the same, so does what is known: an acceptance can be taken back.
    is_still_true = is_same and not before.under_way
    snapshot = last if last and last.remembers_more and is_still_true else seen
    day = replace(before, snapshot=snapshot, under_way=0, due_at=None, recount_at=None)
    day = replace(day, lapse=None, last_error=None, errors_in_a_row=0)
    if day != state.days[count.slot]:
        yield Move(count.slot, day)


def _ending(state: CheckState, count: Count, before: DayState) -> Ending:
    key = IncidentKind.DIFFERENCE, state.name, count.slot
    stored = state.days.get(count.slot)
    if stored and stored.definition not in (None, state.definition):
        return Ending(key, Resolution.REDEFINED, count.at, EDITED)
    if before.snapshot and before.snapshot.held:
        return Ending(key, Resolution.HEALED, count.at, MENDED)
    return Ending(key, Resolution.EXPIRED, count.at, PURGED)
