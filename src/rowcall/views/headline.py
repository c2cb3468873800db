"""One sentence on all checks. It calls the data complete only if nothing stands against that."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from rowcall.core.model.measured_depth import measured_depth
from rowcall.core.model.results import HISTORY, Slot
from rowcall.export import counted, day_words, some
from rowcall.views.depths import depth_words
from rowcall.views.marks import UNVERIFIED, Rated
from rowcall.views.status import CheckStatus, HistoryCovered
from rowcall.views.watched import Departed

PROBLEMS = {
    "last night": "failing on the latest data",
    "older": "failing only on older days",
    "error": "could not be counted",
    UNVERIFIED: "not counted up to date",
    "pending": "waiting for late data or a new count",
    "not started": "not started",
}


class Headline(NamedTuple):
    state: str
    title: str
    detail: str


def headline(
    checks: Sequence[Rated],
    departed: Sequence[Departed],
    down: Sequence[str],
    first_shown: date,
    now: datetime,
) -> Headline:
    """Sums up all checks. `down` has the names of the connections that cannot be used."""
    problems = Counter(problem for check in checks for problem in _problems(check, now))
    statuses = [check.status for check in checks]
    if trouble := _trouble(problems, statuses, departed, down):
        found = [f"{problems[key]:,} {words}" for key, words in PROBLEMS.items() if problems[key]]
        detail = f"{counted(len(checks), 'check')}: {', '.join(found) or 'none differs'}."
        if problems["older"]:
            detail += _oldest(statuses, now)
        state, title = trouble
        return Headline(state, title, detail + _reach(statuses))
    every = "The one check agrees" if len(checks) == 1 else f"All {len(checks):,} checks agree"
    first = max((status.verified_from for status in statuses if status.verified_from), default=None)
    last = min(
        (status.verified_through for status in statuses if status.verified_through), default=None
    )
    first = first and max(first, first_shown)
    if first and last and first <= last:
        every += f" on every day from {first} through {last}"
    if any(check.has_accepted for check in checks):
        every += ", apart from accepted differences"
    detail = f"{every}."
    if odd := sum(check.state == "warning" for check in checks):
        detail += f" {odd:,} {'has' if odd == 1 else 'have'} a day that looks odd."
    is_all = all(status.history in (None, HistoryCovered.ALL) for status in statuses)
    through = f" through {day_words(last, now, month='%B')}" if last else ""
    title = f"The {'data' if is_all else 'recent data'} is complete{through}"
    return Headline("ok", title, detail + _reach(statuses))


def _problems(check: Rated, now: datetime) -> list[str]:
    last_closed = check.watched.check.rules.calendar.last_closed(now)
    failed = [slot for slot in map(Slot.parse, check.status.failed) if slot != HISTORY]
    is_recent = any((slot.day or last_closed) >= last_closed for slot in failed)
    failing = ["last night" if is_recent else "older"] if check.status.failed else []
    if check.status.starts_on:
        return ["not started"]
    # Old failures must not hide that last night was never counted.
    if check.state == "failed" and check.status.days_behind:
        return [*failing, UNVERIFIED]
    if check.state == "failed" and not is_recent and check.status.pending:
        return [*failing, "pending"]
    return [*failing, check.state]


def _trouble(
    problems: Counter[str],
    statuses: Sequence[CheckStatus],
    departed: Sequence[Departed],
    down: Sequence[str],
) -> tuple[str, str] | None:
    if down:
        what = f"connection {down[0]}" if len(down) == 1 else f"connections {some(down)}"
        failing = problems["last night"] or problems["older"]
        title = f"The {what} cannot be used"
        if failing:
            return "failed", f"{title}, and some data is incomplete"
        return "error", title
    is_unsure = problems["error"] or problems[UNVERIFIED] or problems["pending"]
    causes = (
        (problems["last night"], "failed", "Some data is incomplete"),
        (problems["older"] and is_unsure, "failed", "Some older data is incomplete"),
        (problems["older"], "failed", "The latest data agrees, but some older data is incomplete"),
        (problems["error"], "error", "Some data could not be verified"),
        (problems[UNVERIFIED] or not statuses, UNVERIFIED, "Some data could not be verified"),
        (
            any(status.awaits_recount for status in statuses),
            "pending",
            "Some data has to be counted again",
        ),
        (problems["pending"], "pending", "Some data is still arriving"),
        (
            any(gone.open_incidents for gone in departed),
            "warning",
            "A check has left the file with an open incident",
        ),
        (problems["not started"], UNVERIFIED, "Some checks have not started"),
    )
    return next(((state, title) for holds, state, title in causes if holds), None)


def _oldest(statuses: Sequence[CheckStatus], now: datetime) -> str:
    days = [day for status in statuses for slot in status.failed if (day := Slot.parse(slot).day)]
    return f" The oldest failed day is {day_words(min(days), now, month='%B')}." if days else ""


def _reach(statuses: Sequence[CheckStatus]) -> str:
    """Says at which depth, and over how much of history, the data is verified."""
    depth = depth_words({status.table: measured_depth(status) for status in statuses})
    words = f" Depth: {depth}." if depth else ""
    dated = [status for status in statuses if status.history]
    if not dated:
        return words
    short = [status for status in dated if status.history is not HistoryCovered.ALL]
    if not short:
        return f"{words} All of history has been compared."
    least = min(short, key=lambda status: status.history_share or 0).history_words
    how_much = f"at the least: {least}" if len(short) > 1 else least
    return f"{words} History is not all compared in {counted(len(short), 'check')} ({how_much})."
