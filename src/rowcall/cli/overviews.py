"""Status, report and incidents for a person to read."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING

from rowcall.cli.terminal import Cell, Styled, badge, print_columns, say
from rowcall.core.days import span_words
from rowcall.core.model.measured_depth import measured_depth
from rowcall.core.model.results import Slot, Verdict, spans
from rowcall.export import counted, some, spoken
from rowcall.views.depths import depth_text, depth_words

if TYPE_CHECKING:
    from rowcall.core.incidents import Incident
    from rowcall.views.gate import Gate
    from rowcall.views.incidents import ShownIncident
    from rowcall.views.report import CheckReport
    from rowcall.views.status import CheckStatus
    from rowcall.views.watched import Departed

STATUS_HEADINGS = ("verdict", "check", "owner", "verified", "depth", "history", "open")


def print_status(
    statuses: Sequence["CheckStatus"],
    departed: Sequence["Departed"],
    unsent_alerts: int,
    now: datetime,
) -> None:
    print_columns(STATUS_HEADINGS, status_rows(statuses, now))
    checks_by_error: dict[str, list[str]] = {}
    for status in statuses:
        if status.last_error:
            checks_by_error.setdefault(status.last_error, []).append(status.table)
    for error, names in checks_by_error.items():
        say()
        say(f"Last error of {some(names)}: {error}")
    for until in sorted({status.muted_until for status in statuses if status.muted_until}):
        muted = [status.table for status in statuses if status.muted_until == until]
        say()
        say(f"Muted until {until:%Y-%m-%d %H:%M} UTC: {some(muted)}.")
    if waiting := [status.table for status in statuses if status.awaits_recount]:
        say()
        say(f"Earlier counts of {some(waiting)} no longer vouch. `rowcall run` counts them again.")
    if to_send := unsent_alerts - sum(gone.unsent_alerts for gone in departed):
        say()
        say(f"Unsent alerts: {to_send:,}. The next run, or `rowcall serve`, sends them.")
    if departed:
        say()
        for gone in departed:
            say(f"No longer in the file: {departure(gone)}.")
        say("Bring it back, name it in renamed_from, or end it: rowcall forget NAME --note TEXT")


def departure(gone: "Departed") -> str:
    amounts = (gone.open_incidents, "open incident"), (gone.unsent_alerts, "unsent alert")
    what = " and ".join(counted(n, noun) for n, noun in amounts if n)
    return f"{gone.table or f'connection {gone.connection}'}, with {what}"


def status_rows(statuses: Sequence["CheckStatus"], now: datetime) -> list[list[Cell]]:
    worst_first = sorted(statuses, key=lambda own: own.verdict.rank if own.verdict else -1)
    return [_status_row(status, now) for status in worst_first]


def _status_row(status: "CheckStatus", now: datetime) -> list[Cell]:
    verified = "nothing"
    if status.starts_on:
        verified = f"nothing; its first day is {status.starts_on}"
    elif status.verified_at:
        verified = f"whole table, {status.verified_at:%Y-%m-%d %H:%M} UTC"
    elif status.verified_from:
        verified = f"{status.verified_from} through {status.verified_through}"
    kinds = {
        "failed": list(map(str, status.failures)),
        "pending": _spans(status.pending),
        "error": _spans(status.errors),
    }
    still_open = "; ".join(f"{kind}: {some(slots)}" for kind, slots in kinds.items() if slots)
    why = "never counted"
    if status.starts_on:
        why = "not started"
    elif status.days_behind:
        why = f"{counted(status.days_behind, 'day')} behind"
    unverified = Styled(f"· {why}", "magenta")
    history = status.history_words
    at = status.history_compared_at
    if at and status.history_share:
        history = f"{history}, {spoken(max(now - at, timedelta(0)))} ago"
    verdict = badge(status.verdict) if status.verdict else unverified
    return [verdict, status.table, status.owner, verified, depth_text(status), history, still_open]


def _spans(slots: Sequence[str]) -> list[str]:
    return [span_words(group[0], group[-1]) for group in spans(map(Slot.parse, slots))]


def gate_summary(day: str, gate: "Gate") -> str:
    names: dict[str, list[str]] = {}
    for name, verification in gate.checks.items():
        if verification.verdict is not Verdict.OK:
            names.setdefault(verification.verdict or "never counted", []).append(name)
    parts = [f"{word}: {some(checks)}" for word, checks in names.items()]
    if gate.counted_elsewhere:
        parts.append(f"counted at another place: {some(gate.counted_elsewhere)}")
    if not parts:
        every = "every other check is ok" if gate.left_out else "every check is ok"
        if gate.recent_failures or gate.older_failures:
            every = "the day itself is ok"
        parts = [every if gate.checks else "no check counts this day"]
    if gate.left_out:
        parts.insert(0, f"not counted before their since: {some(gate.left_out)}")
    read = gate.checks.values()
    if depth := depth_words({name: measured_depth(own) for name, own in gate.checks.items()}):
        are_all_verified = not gate.counted_elsewhere and all(own.is_verified for own in read)
        others = "" if are_all_verified else "the others are "
        parts.append(f"{others}verified at depth: {depth}")
    behind = [f"{name} {own.under_way:,}" for name, own in gate.checks.items() if own.under_way]
    if behind:
        parts.append(f"rows under way: {some(behind)}")
    reasons = dict.fromkeys(
        own.reason for own in read if own.reason and own.verdict is Verdict.PENDING
    )
    lines = [f"{day}: {'; '.join(parts)}", *reasons]
    if gate.recent_failures:
        failures = _failure_words(gate.recent_failures)
        lines.append(f"Failures within the lookback close the gate: {failures}")
    if gate.older_failures:
        failures = _failure_words(gate.older_failures)
        lines.append(f"Earlier failures are open, but do not close the gate: {failures}")
    lines += [move.explained("the gate is closed") for move in gate.moved]
    return "\n".join(lines)


def _failure_words(failures: Mapping[str, Sequence[Slot]]) -> str:
    by_check = []
    for name, slots in failures.items():
        days = _spans([str(slot) for slot in slots])
        by_check.append(f"{name} ({some(days)})")
    return some(by_check)


def print_report(
    reports: Sequence["CheckReport"],
    outside: Mapping[str, Sequence["Incident"]],
    first: date,
    last: date,
) -> None:
    passed = ("right first time", "healed", "redefined", "accepted")
    counts = ("days", "dateless", *passed, "open", "expired", "never verified", "outages")
    say(f"From {first} through {last}:")
    print_columns(
        ("check", "depth", *counts, ">median time to heal", ">longest"),
        (
            [
                report.table,
                depth_text(report),
                *(getattr(report, count.replace(" ", "_")) for count in counts),
                _seconds(report.median_seconds_to_heal),
                _seconds(report.longest_seconds_to_heal),
            ]
            for report in reports
        ),
    )
    if outside:
        slots = {
            name: [failure.slot for failure in failures if failure.slot]
            for name, failures in outside.items()
        }
        say(f"Failures outside this period are open: {_failure_words(slots)}")


def _seconds(seconds: int | None) -> str | None:
    return None if seconds is None else spoken(timedelta(seconds=seconds))


def print_incidents(lines: Sequence[Sequence["ShownIncident"]]) -> None:
    headings = "state", "check", "day", "cause", "opened (UTC)", ">lasted", "detail"
    print_columns(headings, map(_incident_row, lines))


def _incident_row(days: Sequence["ShownIncident"]) -> list[Cell]:
    first = days[0]
    last = days[-1]
    opened_at = min(incident.opened_at for incident in days)
    ended_at = max((incident.ended_at for incident in days if incident.ended_at), default=None)
    return [
        last.resolution or badge(last.verdict),
        last.subject if last.in_file else f"{last.subject} (no longer in the file)",
        span_words(first.slot or "", last.slot or ""),
        last.cause,
        f"{opened_at:%Y-%m-%d %H:%M}",
        spoken(ended_at - opened_at) if ended_at else None,
        f"{len(days):,} days. On the last: {last.detail}" if len(days) > 1 else last.detail,
    ]
