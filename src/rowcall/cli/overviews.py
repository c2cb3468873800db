"""Status, report and incidents for a person to read."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from rowcall.cli.terminal import Cell, Styled, badge, print_columns, say, some
from rowcall.core.incidents import Incident
from rowcall.core.results import Verdict
from rowcall.export import spoken

if TYPE_CHECKING:
    from rowcall.views.report import CheckReport
    from rowcall.views.status import CheckStatus


def print_status(statuses: Sequence["CheckStatus"], unsent_alerts: int) -> None:
    worst_first = sorted(statuses, key=lambda one: one.verdict.rank if one.verdict else -1)
    print_columns(("verdict", "check", "verified", "open"), map(_status_row, worst_first))
    checks_by_error: dict[str, list[str]] = {}
    for one in statuses:
        if one.last_error:
            checks_by_error.setdefault(one.last_error, []).append(one.table)
    for error, names in checks_by_error.items():
        say()
        say(f"Last error of {some(names)}: {error}")
    if unsent_alerts:
        say()
        say(f"Unsent alerts: {unsent_alerts:,}. The next run, or `rowcall serve`, sends them.")


def _status_row(one: "CheckStatus") -> list[Cell]:
    verified = "nothing"
    if one.verified_at:
        verified = f"whole table, {one.verified_at:%Y-%m-%d %H:%M} UTC"
    elif one.verified_from:
        verified = f"{one.verified_from} through {one.verified_through}"
    kinds = {"failed": one.failed, "pending": one.pending, "error": one.errors}
    still_open = "; ".join(f"{kind}: {some(slots)}" for kind, slots in kinds.items() if slots)
    behind = f"{one.days_behind:,} day{'s' * (one.days_behind != 1)} behind"
    unverified = Styled(f"· {behind if one.days_behind else 'never counted'}", "magenta")
    return [badge(one.verdict) if one.verdict else unverified, one.table, verified, still_open]


def gate_summary(day: str, verdicts: Mapping[str, Verdict | None]) -> str:
    names: dict[str, list[str]] = {}
    for name, verdict in verdicts.items():
        if verdict is not Verdict.OK:
            names.setdefault(verdict or "never counted", []).append(name)
    problems = "; ".join(f"{word}: {some(checks)}" for word, checks in names.items())
    return f"{day}: {problems or ('every check is ok' if verdicts else 'no check counts this day')}"


def print_report(reports: Sequence["CheckReport"]) -> None:
    counts = ("days", "right first time", "healed", "accepted", "open", "expired", "never verified")
    print_columns(
        ("check", *counts, ">median time to heal", ">longest"),
        (
            [
                one.table,
                *(getattr(one, count.replace(" ", "_")) for count in counts),
                _seconds(one.median_seconds_to_heal),
                _seconds(one.longest_seconds_to_heal),
            ]
            for one in reports
        ),
    )


def _seconds(seconds: int | None) -> str | None:
    return None if seconds is None else spoken(timedelta(seconds=seconds))


def print_incidents(incidents: Sequence[Incident]) -> None:
    print_columns(
        ("state", "check", "day", "cause", "opened (UTC)", ">lasted", "detail"),
        (
            [
                one.resolution or badge(one.verdict),
                one.subject,
                str(one.slot or ""),
                one.cause,
                f"{one.opened_at:%Y-%m-%d %H:%M}",
                None if one.duration is None else spoken(one.duration),
                one.detail,
            ]
            for one in incidents
        ),
    )
