"""Which days of a count are judged, and by which rules."""

from collections.abc import Iterator
from dataclasses import replace

from rowcall.core.history.only_copy import stays_lost
from rowcall.core.history.purged_days import after_purged_count
from rowcall.core.judging.acceptances import Acceptances, still_holding
from rowcall.core.judging.baseline import from_history
from rowcall.core.judging.check_findings import with_missing_columns
from rowcall.core.judging.check_state import CheckState, Move
from rowcall.core.judging.day_moves import JudgedDay, judge_day, judged_move, retire
from rowcall.core.judging.former_hashes import with_todays_hashes
from rowcall.core.model.count import Count
from rowcall.core.model.measurements import Counted
from rowcall.core.model.movement import Totals
from rowcall.core.model.results import HISTORY, TOTAL, UNDATED, UNSPLIT, Slot, Verdict
from rowcall.core.model.state import DayState
from rowcall.core.verification import verify


def after_counts(state: CheckState, counted: Counted, decisions: Acceptances) -> Iterator[Move]:
    """Gives a move for each slot that was counted, and for those that no longer apply."""
    baselines = from_history(state.coverage, counted.days, state.baselines) | state.baselines
    has_undated = UNDATED in counted.source or UNDATED in counted.target or state.is_live(UNDATED)
    for slot in (slot for slot in counted.slots if slot != UNDATED or has_undated):
        last = state.day_before(slot, counted.at)
        holding = still_holding(decisions, slot, last.segments)
        before = with_todays_hashes(last, slot, counted, holding)
        count = state.count_of(slot, counted, before)
        if counted.is_of_history and _is_no_news(count, last, state.days.get(slot)):
            continue
        if slot in counted.purged or stays_lost(count, before):
            yield from after_purged_count(state, count, before, decisions)
            continue
        day = judge_day(state, count, before, holding, baselines)
        if slot == TOTAL and counted.missing_columns:
            rows = day.segments.get(UNSPLIT)
            whole = with_missing_columns(rows, state, counted, holding.get(UNSPLIT))
            day = day._replace(segments={**day.segments, UNSPLIT: whole})
        yield (move := judged_move(state, slot, day, counted.at))
        # The earlier weeks of a backfill are the baselines of its later ones.
        if slot.day and not state.is_overtaken(slot, counted.at):
            baselines[slot.day] = move.state.baselines
    # A table is counted either whole or by day, so what is left of the other way is over.
    is_whole = TOTAL in counted.slots
    if is_whole:
        over = [*map(Slot.of, counted.days), UNDATED]
    elif counted.missing_columns:
        over = []
        # A run may count in parts. This is judged once, with the part that has the undated rows.
        if UNDATED in counted.slots:
            yield _of_missing_columns(state, counted, decisions)
    else:
        over = [TOTAL]
    if is_whole or not state.rules.sweep:
        over.append(HISTORY)
    yield from retire(state, over, counted.at)


def _of_missing_columns(state: CheckState, counted: Counted, decisions: Acceptances) -> Move:
    """Gives a check that is counted by day a `total` for the columns that its target lacks."""
    holding = still_holding(decisions, TOTAL, state.day_before(TOTAL, counted.at).segments)
    judged = with_missing_columns(None, state, counted, holding.get(UNSPLIT))
    move = judged_move(state, TOTAL, JudgedDay({UNSPLIT: judged}), counted.at)
    return move._replace(state=replace(move.state, was_whole=False))


def _is_no_news(count: Count, before: DayState, stored: DayState | None) -> bool:
    """Tells whether history has found a day as it stands already, so that it needs no result."""
    if before.under_way or verify(stored).verdict in (Verdict.PENDING, Verdict.ERROR):
        return False
    last = before.snapshot
    differs = bool(count.excess.segments) or count.slot.day in count.counted.shifts
    is_unchanged = last is not None and all(map(Totals.equals, last.sides, count.sides))
    # Segments may have come to differ, although the day's totals are what they were.
    stands = last is not None and is_unchanged and (last.has_debts or not differs)
    if count.slot in count.counted.purged:
        target = count.counted.purged[count.slot]
        return stands and last is not None and bool(last.held and last.held.target.equals(target))
    has_passed = before.verdict in (None, Verdict.OK, Verdict.WARNING)
    return stands or (has_passed and not differs and not count.has_shrunk_on_both_sides)
