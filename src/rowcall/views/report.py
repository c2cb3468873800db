"""How reliable each check was over a period. `docs/reports.md` defines each figure."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from statistics import median

from rowcall.audit import day_states
from rowcall.audit.store import Transaction
from rowcall.core.days import DaySet
from rowcall.core.incidents import Incident, IncidentKind, Resolution
from rowcall.core.model.measured_depth import measured_depth, weakest
from rowcall.core.model.results import TOTAL, ColumnCount, Depth, Slot, Verdict
from rowcall.core.model.state import DayStates
from rowcall.views.accepted_stretch import accepted_stretches
from rowcall.views.depths import depth_fields
from rowcall.views.period import (
    Closing,
    Outcome,
    Window,
    incidents_of,
    latest_failures,
    whole_table,
)
from rowcall.views.watched import Watched

# The figure that a failure counts in, by how it has ended.
FATES: Mapping[Outcome, str] = {
    Resolution.HEALED: "healed",
    Resolution.REDEFINED: "redefined",
    Resolution.ACCEPTED: "accepted",
    Resolution.EXPIRED: "expired",
    Resolution.REMOVED: "expired",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckReport:
    """Each of `days` and `dateless` is in one of the six counts after `days`, or `redefined`."""

    table: str
    days: int
    right_first_time: int = 0
    healed: int = 0
    accepted: int = 0
    open: int = 0
    expired: int = 0
    never_verified: int = 0
    median_seconds_to_heal: int | None
    longest_seconds_to_heal: int | None
    # The weakest depth of what is verified.
    depth: Depth | None
    # Its whole table, and whatever else without a date has failed.
    dateless: int
    # The incidents in which it could not be counted.
    outages: int
    owner: str | None
    # The days that should each have a result; None if there are none.
    first_day: date | None
    last_day: date | None
    # At the depth `values`, how many of the source's columns were compared where it is weakest.
    columns_compared: int | None
    columns_in_source: int | None
    # This comes last, so that the other columns of the CSV keep their places.
    redefined: int = 0

    @property
    def column_count(self) -> ColumnCount | None:
        return ColumnCount.of(self.columns_compared, self.columns_in_source)


def report(
    tx: Transaction, chosen: Sequence[Watched], first: date, last: date, now: datetime
) -> list[CheckReport]:
    return report_from(tx, chosen, incidents_of(tx, chosen, first, last), first, last, now)


def report_from(
    tx: Transaction,
    chosen: Sequence[Watched],
    happened: Mapping[str, Sequence[Incident]],
    first: date,
    last: date,
    now: datetime,
) -> list[CheckReport]:
    """Gives the report for a caller that has read the period's incidents with `incidents_of`."""
    unresolved = day_states.unresolved(tx)
    accepted = day_states.accepted_days(tx)
    stretches = accepted_stretches(tx, chosen)
    reports = []
    for as_stored in chosen:
        watched, states = _apart_from_outages(as_stored, unresolved[as_stored.known.id])
        calendar = watched.check.rules.calendar
        own = happened[watched.check.name]
        failures = latest_failures(own)
        days = first, min(last, calendar.last_closed(now))
        owed_from = max(first, watched.first_day(now), next(iter(watched.counted), date.max))
        of_days = _fates_of_days(
            watched, days, owed_from, states, accepted[watched.known.id], failures, now
        )
        with_results = DaySet.of((slot.day, slot.day) for slot in states if slot.day)
        with_results |= watched.days.verified | watched.days.lapsed
        stretch = stretches[watched.known.id].between(owed_from, days[1])
        with_history = len(stretch.without(with_results))
        of_days.update(accepted=with_history, never_verified=-with_history)
        whole = whole_table(tx, watched, Window.of(calendar, first, last), failures, now)
        dateless = _fates_of_no_day(whole, failures)
        healed = (i.duration for i in own if i.slot and i.resolution is Resolution.HEALED)
        took = [duration.total_seconds() for duration in healed if duration is not None]
        depths = watched.days.depth_between(*days), whole and measured_depth(whole.verification)
        reports.append(
            CheckReport(
                table=watched.check.name,
                days=of_days.total(),
                dateless=dateless.total(),
                **(of_days + dateless),
                outages=sum(incident.kind is not IncidentKind.DIFFERENCE for incident in own),
                median_seconds_to_heal=round(median(took)) if took else None,
                longest_seconds_to_heal=round(max(took)) if took else None,
                **depth_fields(weakest(depths)),
                owner=watched.check.labels.owner,
                first_day=owed_from if owed_from <= days[1] else None,
                last_day=days[1] if owed_from <= days[1] else None,
            )
        )
    return reports


def _apart_from_outages(watched: Watched, unresolved: DayStates) -> tuple[Watched, DayStates]:
    """Gives a check and its open days as last counted, whatever attempt has failed since."""
    as_counted = {
        slot: replace(state, last_error=None)
        for slot, state in unresolved.items()
        if state.last_error and state.has_counts
    }
    if not as_counted:
        return watched, unresolved
    known = replace(watched.known, days=watched.known.days.after(as_counted))
    return replace(watched, known=known), {**unresolved, **as_counted}


def _fates_of_days(
    watched: Watched,
    days: tuple[date, date],
    owed_from: date,
    unresolved: DayStates,
    accepted: Collection[date],
    failures: Mapping[Slot, Incident],
    now: datetime,
) -> Counter[str]:
    """Counts a check's days by what became of them, under the names of CheckReport's fields."""
    if not watched.check.has_days:
        return Counter()
    first, last = days
    come_due = {
        slot.day: False
        for slot, state in unresolved.items()
        if slot.day and not watched.verify(slot, state, now).is_verified
    }
    verified = watched.days.verified.updated(come_due).between(first, last)
    doubtful = {slot.day for slot in unresolved if slot.day and first <= slot.day <= last}
    unverified = {day for day in doubtful if day not in verified}.union(
        watched.days.lapsed.between(*days)
    )
    standing = {day for day in accepted if day in verified}
    after_a_failure = Counter(
        _once_passed(failure)
        for slot, failure in failures.items()
        if slot.day and slot.day in verified and slot.day not in standing
    )
    expired = sum(day < watched.first_day(now) for day in unverified)
    counted = len(verified.between(owed_from, last)) + sum(day >= owed_from for day in unverified)
    return after_a_failure + Counter(
        right_first_time=len(verified) - after_a_failure.total() - len(standing),
        accepted=len(standing),
        open=len(unverified) - expired,
        expired=expired,
        never_verified=(last - owed_from).days + 1 - counted,
    )


def _once_passed(failure: Incident) -> str:
    is_unrepaired = failure.resolution in (Resolution.REDEFINED, Resolution.ACCEPTED)
    return FATES[failure.resolution] if is_unrepaired else "healed"


def _fates_of_no_day(whole: Closing | None, failures: Mapping[Slot, Incident]) -> Counter[str]:
    """Counts in the same way the whole table, and whatever else without a date has failed."""
    fates = {
        slot: FATES.get(failure.resolution, "open")
        for slot, failure in failures.items()
        if not slot.day
    }
    if whole is None:
        return Counter(fates.values())
    if whole.outcome is None:
        fates[TOTAL] = "open" if fates.get(TOTAL) == "open" else "never_verified"
    elif whole.outcome in (Verdict.OK, Verdict.WARNING):
        fates[TOTAL] = _once_passed(failures[TOTAL]) if TOTAL in failures else "right_first_time"
    else:
        fates[TOTAL] = FATES.get(whole.outcome, "open")
    return Counter(fates.values())
