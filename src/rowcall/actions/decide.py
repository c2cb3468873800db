"""A person accepts a known difference."""

from collections import defaultdict
from datetime import date, datetime

from rowcall.actions.recording import open_ledgers
from rowcall.audit import results, runs
from rowcall.audit.runs import RunOutcome, Trigger
from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.core.results import Result, Verdict
from rowcall.errors import UsageError
from rowcall.views.status import watched

LONGEST_NOTE = 1000
ACCEPTABLE = (Verdict.FAILED, Verdict.WARNING)
WHY_NOT = {
    Verdict.ERROR: "could not be counted, and an error cannot be accepted; fix it and run again",
    Verdict.PENDING: "is still pending; it can be accepted once it has failed",
    Verdict.ACCEPTED: "is accepted already",
    Verdict.OK: "is ok; there is nothing to accept",
}


def accept(
    config: Config,
    audit: Audit,
    table: str,
    days: tuple[date, date] | None,
    note: str,
    by: str,
    now: datetime,
) -> list[Result]:
    """Without `days`, the results that have no date. Gives what was accepted."""
    note = " ".join(note.split())
    if not note or len(note) + len(by) > LONGEST_NOTE:
        raise UsageError(f"The note must say why, in up to {LONGEST_NOTE:,} characters")
    with audit.write() as tx:
        chosen = watched(tx, config, [table])
        ids = [one.known.id for one in chosen]
        stored = results.current(tx, ids, *(days or (date.max, date.max)))
        current = [result for result in stored if bool(result.business_date) == bool(days)]
        by_slot = defaultdict(list)
        for result in current:
            by_slot[result.table, result.slot].append(result)
        bad = [own for own in by_slot.values() if any(r.verdict in ACCEPTABLE for r in own)]
        if not bad:
            raise UsageError(_why_not(table, days, current))
        run_id = runs.add(tx, Trigger.ACCEPT, f"{table}: {note}", now, by=by)
        names = {own[0].table for own in bad}
        concerned = [one.check for one in chosen if one.check.name in names]
        dates = {own[0].business_date for own in bad if own[0].business_date}
        with open_ledgers(tx, run_id, concerned, dates, now, announce=False) as ledgers:
            for own in bad:
                ledgers[own[0].table].accept(own, f"accepted by {by}: {note}")
        runs.finish(tx, run_id, RunOutcome.OK, now)
    added = [result for ledger in ledgers.values() for result in ledger.results]
    return [result for result in added if result.verdict is Verdict.ACCEPTED]


def _why_not(table: str, days: tuple[date, date] | None, current: list[Result]) -> str:
    if current:
        result = min(current, key=lambda result: result.verdict.rank)
        return f"{result.table} {result.slot} {WHY_NOT[result.verdict]}"
    if days is None:
        return f"{table} has no result without a date; name the day to accept"
    return f"{table} was never counted for these days; there is nothing to accept"
