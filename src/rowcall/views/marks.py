"""The one word that a page shows for a day or for a check. It follows what `status` says."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import NamedTuple

from rowcall.audit import day_states, trends
from rowcall.audit.store import Transaction
from rowcall.core.days import DAY, Calendar
from rowcall.core.model.measured_depth import MeasuredDepth, measured_depth
from rowcall.core.model.results import HISTORY, Slot, Verdict
from rowcall.core.model.state import DayState
from rowcall.views.status import CheckStatus, status
from rowcall.views.watched import Watched

UNVERIFIED = "unverified"
# From the worst to the best.
STATES = ("error", "failed", UNVERIFIED, "pending", "warning", "ok")
RECENT_DAYS = 30


class UnderWay(NamedTuple):
    """Rows that differ and are not due yet."""

    rows: int
    # The first of their deadlines.
    due_at: datetime | None


class Mark(NamedTuple):
    state: str
    depth: MeasuredDepth | None = None
    under_way: UnderWay | None = None


class Rated(NamedTuple):
    watched: Watched
    status: CheckStatus
    state: str
    # Whether something recent of it stands accepted.
    has_accepted: bool
    # The marks of its days that are open, or have rows under way.
    unresolved: Mapping[Slot, Mark]

    @property
    def under_way(self) -> UnderWay | None:
        parts = [own.under_way for own in self.unresolved.values() if own.under_way]
        first_due = min((part.due_at for part in parts if part.due_at), default=None)
        return UnderWay(sum(part.rows for part in parts), first_due) if parts else None

    @property
    def states(self) -> set[str]:
        """The states that it counts under: also `failed`, if it had failures before an error."""
        return {self.state, "failed"} if self.status.failed else {self.state}


def mark(watched: Watched, slot: Slot, state: DayState | None, now: datetime) -> Mark:
    """Gives the word for one day.

    A failed day stays failed until a count settles it, even after an error or a change of the
    check.
    """
    is_compared = slot.day is None or slot.day >= watched.first_day(now)
    read = watched.verify(slot, state, now)
    under_way = UnderWay(read.under_way, state.due_at) if state and read.under_way else None
    if state and state.verdict is Verdict.FAILED and is_compared:
        return Mark(Verdict.FAILED, under_way=under_way)
    return Mark(read.verdict or UNVERIFIED, measured_depth(read), under_way)


def dateless_marks(watched: Watched, now: datetime) -> dict[Slot, Mark]:
    """Gives the marks of a check's whole table and undated rows, and of its history if open."""
    marks = {slot: mark(watched, slot, state, now) for slot, state in watched.dateless.items()}
    history = watched.history
    if history and (history.last_error or not (history.verdict and history.verdict.is_settled)):
        marks[HISTORY] = mark(watched, HISTORY, history, now)
    return marks


def recent_days(calendars: Iterable[Calendar], now: datetime) -> tuple[date, date]:
    last = max(calendar.last_closed(now) for calendar in calendars)
    return last - (RECENT_DAYS - 1) * DAY, last


def rated(tx: Transaction, chosen: Sequence[Watched], now: datetime) -> list[Rated]:
    if not chosen:
        return []
    days = recent_days({watched.check.rules.calendar for watched in chosen}, now)
    remarks = trends.remarkable(tx, [watched.known.id for watched in chosen], *days)
    unresolved = day_states.unresolved(tx)
    found = []
    for watched, own in zip(chosen, status(tx, chosen, now), strict=True):
        dateless = [state.verdict for state in watched.dateless.values()]
        is_odd, has_accepted = (
            verdict in dateless
            or (watched.check.has_days and (watched.known.id, verdict) in remarks)
            for verdict in (Verdict.WARNING, Verdict.ACCEPTED)
        )
        states = unresolved[watched.known.id]
        marks = {slot: mark(watched, slot, state, now) for slot, state in states.items()}
        found.append(Rated(watched, own, _state(own, is_odd=is_odd), has_accepted, marks))
    return found


def _state(own: CheckStatus, *, is_odd: bool) -> str:
    if own.verdict in (Verdict.OK, Verdict.ACCEPTED):
        return "warning" if is_odd else "ok"
    is_behind = own.verdict is None or (own.days_behind and own.verdict is Verdict.PENDING)
    return UNVERIFIED if is_behind else str(own.verdict)
