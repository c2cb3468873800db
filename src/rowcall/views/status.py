"""Where each check stands: what is verified, what is open, and how far it is behind."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from itertools import pairwise

from rowcall.audit import day_states, decisions, events, incidents
from rowcall.audit.store import Transaction
from rowcall.core.days import DAY, in_a_row, span_words
from rowcall.core.due import CATCH_UP
from rowcall.core.history.coverage import Covered
from rowcall.core.incidents import Incident
from rowcall.core.model.decisions import Decision
from rowcall.core.model.measured_depth import measured_depth
from rowcall.core.model.results import HISTORY, TOTAL, ColumnCount, Depth, Slot, Verdict, worst
from rowcall.core.model.state import DayStates
from rowcall.views.depths import depth_fields
from rowcall.views.watched import Watched, per_check


class HistoryCovered(StrEnum):
    ALL = "all"
    PART = "part"
    NONE = "none"


@dataclass(frozen=True, slots=True)
class Failures:
    """Failed days in a row, from `first` through `last`; or what has failed without a date."""

    first: str
    last: str
    cause: str | None

    def __str__(self) -> str:
        days = span_words(self.first, self.last)
        return f"{days} ({self.cause})" if self.cause else days


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckStatus:
    table: str
    # The worst of what is open. None if nothing is, but the check is behind or was never counted.
    verdict: Verdict | None
    # Every day from `verified_from` through `verified_through` agrees or was accepted.
    verified_from: date | None
    verified_through: date | None
    # When a table that is counted whole was verified.
    verified_at: datetime | None
    # Days that no run has got to: skipped ones, and those that ended by the last scheduled time.
    days_behind: int
    failed: list[str]
    pending: list[str]
    errors: list[str]
    open_incidents: int
    last_error: str | None
    unsent_alerts: int
    # Its `since`, while no day from then on has ended.
    starts_on: date | None
    # Whether some of `pending` only waits to be counted again, as after a change of the check.
    awaits_recount: bool
    # How much of the days before the lookback stands compared; None for a table counted whole.
    history: HistoryCovered | None
    # The share of those days, from `history_from` on if `sweep` stops there.
    history_share: float | None
    history_from: date | None
    # When the part that has waited longest was compared.
    history_compared_at: datetime | None
    # The weakest depth of the verified stretch, or that of the whole table.
    depth: Depth | None
    # The same as `failed`, but days in a row that have one cause are one entry.
    failures: list[Failures]
    owner: str | None
    tags: list[str]
    description: str | None
    muted_until: datetime | None
    # At the depth `values`, how many of the source's columns were compared where it is weakest.
    columns_compared: int | None
    columns_in_source: int | None

    @property
    def column_count(self) -> ColumnCount | None:
        return ColumnCount.of(self.columns_compared, self.columns_in_source)

    @property
    def history_words(self) -> str | None:
        if self.history is not HistoryCovered.PART:
            return self.history and {"all": "all", "none": "not covered"}[self.history]
        share = f"{int((self.history_share or 0) * 100)}%" if self.history_share != 1 else ""
        return f"{share} since {self.history_from}".lstrip() if self.history_from else share


def status(tx: Transaction, chosen: Sequence[Watched], now: datetime) -> list[CheckStatus]:
    unresolved = day_states.unresolved(tx)
    mutes = decisions.mutes(tx, now)
    still_open = per_check(incidents.still_open(tx))
    unsent = per_check([alert.event for alert in events.unsent(tx)])
    return [
        _status(
            watched,
            unresolved[watched.known.id],
            still_open(watched),
            len(unsent(watched)),
            mutes.get(watched.known.name),
            now,
        )
        for watched in chosen
    ]


def _status(
    watched: Watched,
    unresolved: DayStates,
    open_incidents: Sequence[Incident],
    unsent: int,
    mute: Decision | None,
    now: datetime,
) -> CheckStatus:
    has_started = watched.check.has_started(now)
    first = watched.first_day(now)
    days = watched.days
    states = {slot: state for slot, state in unresolved.items() if slot.day and slot.day >= first}
    if has_started:
        states |= watched.dateless
    # History that no longer vouches is not covered, which is said apart from the verdict.
    if has_started and HISTORY in unresolved:
        states[HISTORY] = unresolved[HISTORY]
    lapsed = days.lapsed.between(first, date.max) if days.lapsed else ()
    reads = dict.fromkeys(map(Slot.of, lapsed), Verdict.PENDING)
    for slot, state in states.items():
        if verdict := watched.verify(slot, state, now).verdict:
            reads[slot] = verdict
    still_open = {
        slot: verdict
        for slot, verdict in reads.items()
        # A running day that has kept up so far is nothing to wait for.
        if not verdict.is_settled
        and not (verdict is Verdict.PENDING and watched.is_open_day(slot, now))
    }
    # Whatever else has become of a day, its failure stays open until a count settles it.
    failed = [slot for slot, state in states.items() if state.verdict is Verdict.FAILED]
    pending = [slot for slot, verdict in still_open.items() if verdict is Verdict.PENDING]
    errors = [slot for slot, verdict in still_open.items() if verdict is Verdict.ERROR]
    errored = [states[slot] for slot in errors]

    # Readers take `through` as a watermark, so it stops short of a day that is open or not over.
    today = watched.check.rules.calendar.day_of(now)
    first_open = min((slot.day for slot in still_open if slot.day), default=today)
    stretches = days.verified.between(date.min, min(first_open, today) - DAY).stretches
    verified_from = None
    verified_through = None
    if stretches and has_started:
        verified_from, verified_through = stretches[-1]
    is_whole = watched.is_counted_whole and TOTAL in reads and TOTAL not in still_open
    behind = _days_behind(watched, now) + _days_skipped(watched, now) if has_started else 0
    verdicts = list(still_open.values())
    if failed:
        verdicts.append(Verdict.FAILED)
    if not behind and (verified_from or is_whole):
        verdicts.append(reads.get(TOTAL, Verdict.OK))
    depth = days.depth_between(*stretches[-1]) if verified_from else None
    covered = _covered(watched)
    limited_to = covered and covered.limited_to(first)
    return CheckStatus(
        table=watched.check.name,
        verdict=worst(verdicts) if verdicts else None,
        verified_from=verified_from,
        verified_through=verified_through,
        verified_at=states[TOTAL].checked_at if is_whole else None,
        days_behind=behind,
        failed=sorted(map(str, failed)),
        pending=sorted(map(str, pending)),
        errors=sorted(map(str, errors)),
        open_incidents=len(open_incidents),
        last_error=max(errored, key=lambda state: state.checked_at).last_error if errored else None,
        unsent_alerts=unsent,
        starts_on=None if has_started else watched.check.rules.first_day(now),
        awaits_recount=(bool(lapsed) and HISTORY not in still_open)
        or any(watched.is_redefined or state.lapse for state in states.values()),
        history=covered and _in_a_word(covered.share, limited_to),
        history_share=covered and covered.share,
        history_from=limited_to,
        history_compared_at=covered and covered.at,
        **depth_fields(measured_depth(states[TOTAL]) if is_whole else depth),
        failures=_failures(failed, open_incidents) if failed else [],
        owner=watched.check.labels.owner,
        tags=list(watched.check.labels.tags),
        description=watched.check.labels.description,
        muted_until=mute.until if mute else None,
    )


def _failures(failed: Sequence[Slot], open_incidents: Sequence[Incident]) -> list[Failures]:
    causes = {incident.slot: incident.cause for incident in open_incidents}
    groups = in_a_row(sorted(failed, key=str), lambda slot: slot.day, causes.get)
    return [Failures(str(own[0]), str(own[-1]), causes.get(own[0])) for own in groups]


def _covered(watched: Watched) -> Covered | None:
    if watched.is_counted_whole:
        return None
    state = watched.history
    vouches = state and not (watched.is_redefined or state.lapse)
    return (state.covered if state and vouches else None) or Covered(0, None)


def _in_a_word(share: float, limited_to: date | None) -> HistoryCovered:
    if share == 1 and not limited_to:
        return HistoryCovered.ALL
    return HistoryCovered.PART if share else HistoryCovered.NONE


def _days_behind(watched: Watched, now: datetime) -> int:
    """Counts the days that had ended by its last scheduled time, after the last one attempted."""
    calendar = watched.check.rules.calendar
    scheduled = watched.check.rules.timetable.latest(now)
    covered = [last for _, last in watched.days.attempted.stretches]
    if watched.total:
        covered.append(calendar.last_closed(watched.total.checked_at))
    return max(0, (calendar.last_closed(scheduled) - max(covered)).days) if covered else 0


def _days_skipped(watched: Watched, now: datetime) -> int:
    """Counts the days between attempted ones, as far back as a run would catch up on them."""
    if watched.total:
        return 0
    first = max(watched.first_day(now), watched.check.rules.calendar.day_of(now) - CATCH_UP)
    return sum(
        max(0, (resumed - max(stopped + DAY, first)).days)
        for (_, stopped), (resumed, _) in pairwise(watched.counted.stretches)
    )
