"""Rows that failed while they were dated after today, and have left that group by time alone.

Nothing compares them while they are of today, so that the group's passing says nothing of them.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime

from rowcall.core.history.coverage import Coverage
from rowcall.core.judging.check_state import CheckState
from rowcall.core.model.movement import Sides
from rowcall.core.model.results import HISTORY


def days_failed_ahead(state: CheckState, at: datetime) -> dict[date, Sides]:
    """Gives the days up to today that differed when the group was last due to agree."""
    next_days = state.coverage.next_days
    last = state.day_before(HISTORY, at).snapshot
    if not next_days or not last:
        return {}
    was_due = last.due_keys or (last.day_debt and last.day_debt.due <= last.at)
    today = state.rules.calendar.day_of(at)
    return {
        day: sides
        for day, sides in next_days.days.items()
        if day < next_days.first or (was_due and day <= today)
        if not sides.source.equals(sides.target)
    }


def remembering(coverage: Coverage, failed: Mapping[date, Sides], today: date) -> Coverage:
    """Keeps today's failed rows for the later turns of the same day."""
    if today not in failed or not coverage.next_days:
        return coverage
    days = {today: failed[today], **coverage.next_days.days}
    return replace(coverage, next_days=coverage.next_days.holding(days))
