"""What a person decides: to accept a known difference, or to forget a check that has left."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, datetime

from rowcall.actions.recording import Journal, tell
from rowcall.arguments import choose, matching
from rowcall.audit import checks, decisions, events, incidents, results, runs
from rowcall.audit.runs import RunOutcome, Trigger
from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.core import judgement
from rowcall.core.decisions import Acceptance, Decision, DecisionKind
from rowcall.core.incident_rules import Ending
from rowcall.core.incidents import Resolution
from rowcall.core.judgement import ACCEPTABLE
from rowcall.core.results import HISTORY, Result, Verdict
from rowcall.core.verification import REDEFINED, lapsed
from rowcall.errors import UsageError
from rowcall.views.watched import Departed, Known, departed, in_file, watched

LONGEST_NOTE = 1000
WHY_NOT = {
    Verdict.ERROR: "could not be counted, and an error cannot be accepted; fix it and run again",
    Verdict.PENDING: "is still pending; it can be accepted once a count of it has failed",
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
    """Accepts the failures and warnings of these days, or without `days` those of no day.

    Gives the results of those days that now read as accepted.
    """
    decision = Decision(kind=DecisionKind.ACCEPT, by=by, at=now, note=_checked(note, by))
    with audit.write() as tx:
        chosen = {one.known.name: one for one in watched(tx, config, [table])}
        ids = {name: one.known.id for name, one in chosen.items()}
        current = [
            lapsed(result, REDEFINED) if chosen[result.table].is_redefined else result
            for result in results.current(tx, ids.values(), *(days or (date.max, date.max)))
            if bool(result.business_date) == bool(days)
            # Of history, only its own rows can be accepted. Its days have their own results.
            and (result.slot != HISTORY or result.cause)
        ]
        by_slot = defaultdict(list)
        for result in current:
            by_slot[result.table, result.slot].append(result)
        bad = {
            key: own for key, own in by_slot.items() if any(r.verdict in ACCEPTABLE for r in own)
        }
        if not bad:
            raise UsageError(_why_not(table, days, current))
        run_id = runs.add(tx, Trigger.ACCEPT, f"{table}: {decision.note}", now, by=by)
        subjects = {name: chosen[name].check for name, _ in bad}
        records = {name: chosen[name].known for name in subjects}
        journal = Journal(tx, subjects, records, {s.day for _, s in bad if s.day}, now)
        made = []
        for (name, _), own in bad.items():
            journal.add(step := judgement.accept(journal.state_of(name), own, decision))
            made += [
                Acceptance(replace(decision, table=name), after)
                for before, after in zip(own, step.results, strict=True)
                if before.verdict in ACCEPTABLE
            ]
        added = journal.save(run_id)
        decisions.add_acceptances(tx, ids, made)
        runs.finish(tx, run_id, RunOutcome.OK, now)
    return [result for result in added if result.verdict is Verdict.ACCEPTED]


def _why_not(table: str, days: tuple[date, date] | None, current: list[Result]) -> str:
    if current:
        result = min(current, key=lambda result: result.verdict.rank)
        return f"{result.table} {result.slot} {WHY_NOT[result.verdict]}"
    if days is None:
        return f"{table} has no result without a date; name the day to accept"
    return f"{table} was never counted for these days; there is nothing to accept"


def forget(
    config: Config, audit: Audit, name: str, note: str, by: str, now: datetime
) -> list[Departed]:
    """Ends the incidents and the unsent alerts of what has left the file. Its results stay."""
    decision = Decision(kind=DecisionKind.FORGET, by=by, at=now, note=_checked(note, by))
    with audit.write() as tx:
        known, left = checks.known(tx), departed(tx, config)
        if not matching([one.name for one in left], name):
            _refuse_to_forget(name, {*in_file(config, known), *config.connections_in_use}, known)
        names = choose([one.name for one in left], [name], "check that has left the file")
        gone = [one for one in left if one.name in names]
        subjects = {(one.table, one.connection) for one in gone}
        still_open = incidents.open_about(tx, names)
        endings = [
            Ending(key, Resolution.REMOVED, now)
            for key, incident in still_open.items()
            if (incident.table, incident.connection) in subjects
        ]
        run_id = runs.add(tx, Trigger.FORGET, f"{name}: {decision.note}", now, by=by)
        tell(tx, run_id, still_open, endings, announce=False)
        unsent = events.unsent(tx)
        events.drop(
            tx, [one for one in unsent if (one.event.table, one.event.connection) in subjects]
        )
        checks.save(tx, [replace(known[one.table], forgotten_at=now) for one in gone if one.table])
        decisions.add(tx, [replace(decision, table=o.table, connection=o.connection) for o in gone])
        runs.finish(tx, run_id, RunOutcome.OK, now)
    return gone


def _refuse_to_forget(name: str, present: set[str], known: Known) -> None:
    if matching(present, name):
        raise UsageError(
            f"{name} is in the file; take it out or exclude it first, or accept its days"
        )
    if matching(known, name):
        raise UsageError(
            f"{name} has no open incident and no unsent alert; there is nothing to end"
        )


def _checked(note: str, by: str) -> str:
    note = " ".join(note.split())
    if not note or len(note) + len(by) > LONGEST_NOTE:
        raise UsageError(f"The note must say why, in up to {LONGEST_NOTE:,} characters")
    return note
