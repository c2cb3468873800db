"""Undoes what runs with a fast clock have stored, which would otherwise hide later counts.

The present clock is trusted. If it is the wrong one, days are only counted again: none is lost.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from rowcall.audit import checks, day_states, incidents, runs
from rowcall.audit.checks import KnownCheck
from rowcall.audit.store import Transaction
from rowcall.config.settings import Check
from rowcall.core.incident_rules import Ending
from rowcall.core.incidents import IncidentKind, Resolution
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.results import HISTORY, Verdict
from rowcall.core.model.state import DayState

# A run from further in the future than this had a wrong clock, and did not merely overlap.
CLOCK_SKEW = timedelta(minutes=5)
NOT_OVER = "This day is not over; it was counted by a clock that was ahead."


def last_run_was_ahead(tx: Transaction, now: datetime) -> bool:
    last = runs.last(tx)
    return last is not None and last.started_at > now + CLOCK_SKEW


def undo_a_fast_clock(
    tx: Transaction, ours: Mapping[str, Check], records: Mapping[str, KnownCheck], now: datetime
) -> list[Ending]:
    """Mends the states of these checks, and gives the incidents that are to end.

    Days that are not over are as if never counted. Those that may not have been over when they
    were counted are due again.
    """
    horizon = now + CLOCK_SKEW
    endings = []
    had_passed = runs.unschedule_those_after(tx, horizon)
    if not had_passed:
        return []
    incidents.bring_back_to(tx, now, opened_after=horizon)
    ahead = day_states.checked_after(tx, horizon)
    for name, record in records.items():
        calendar = ours[name].rules.calendar
        states = {}
        for slot, state in ahead.get(record.id, {}).items():
            end = slot.day and calendar.end_of(slot.day)
            if slot == HISTORY:
                # Its pieces and its rows for the day are dated ahead too, so it starts afresh.
                states[slot] = replace(
                    state, checked_at=now, lapse=Lapse.CLOCK_AHEAD, snapshot=None
                )
            elif end and end > now:
                states[slot] = _uncounted(state, now)
                key = IncidentKind.DIFFERENCE, name, slot
                endings.append(Ending(key, Resolution.EXPIRED, now, NOT_OVER))
            else:
                states[slot] = _dated_now(state, now, was_over=bool(end and end <= had_passed))
        checks.save_days(tx, record, states)
    return endings


def _uncounted(state: DayState, now: datetime) -> DayState:
    """Gives the state of a day as never counted, but keeps its acceptances for its next count."""
    accepted = {
        key: segment
        for key, segment in state.segments.items()
        if segment.verdict is Verdict.ACCEPTED
    }
    return replace(state.retired(now), definition=state.definition, segments=accepted)


def _dated_now(state: DayState, now: datetime, *, was_over: bool) -> DayState:
    """Brings a state back to now. Its snapshot goes, since a wait would run from the future."""
    lapse = state.lapse or (Lapse.CLOCK_AHEAD if state.has_counts and not was_over else None)
    return replace(state, checked_at=now, lapse=lapse, recount_at=now, snapshot=None)
