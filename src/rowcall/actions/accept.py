"""Accepts a known difference, and takes an acceptance back."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from rowcall.actions.recording import Journal
from rowcall.actions.signature import Signature
from rowcall.actions.to_decide import Asked, ToDecide
from rowcall.audit import decisions, incidents, results, runs
from rowcall.audit.runs import RunOutcome, Trigger
from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.core.incidents import IncidentKind, cause_of
from rowcall.core.judging import accepting
from rowcall.core.judging.accepting import ACCEPTABLE, decidable
from rowcall.core.model.decisions import Decision, DecisionKind
from rowcall.core.model.results import Result, Segment, Slot, Verdict, by_check_and_slot
from rowcall.errors import UsageError

WHY_NOT = {
    Verdict.ERROR: "could not be counted, and an error cannot be accepted; fix it and run again",
    Verdict.PENDING: "is still pending; it can be accepted once a count of it has failed",
    Verdict.ACCEPTED: "is accepted already",
    Verdict.OK: "is ok; there is nothing to accept",
}
STILL_OPEN = "was counted before it was over; count it once it is, or until then mute the check"


def accept(
    config: Config, audit: Audit, asked: Asked, signature: Signature, *, dry_run: bool = False
) -> list[Result]:
    """Accepts failures and warnings, and gives them as they now read, or would."""
    decision = signature.on(DecisionKind.ACCEPT)
    with audit.write() as tx:
        found = ToDecide.read(tx, config, asked, decision.kind)
        if found.is_done_already(decision):
            return []
        found.refuse_if_not_as_shown()
        _refuse_unclear_acceptance(asked, found.results)
        journal = _journal(found, decision)
        accepted = []
        for (name, slot), bad in by_check_and_slot(found.chosen).items():
            chosen = {result.segment_key for result in bad}
            current = found.by_day[name, slot]
            step = accepting.accept(journal.state_of(name), current, chosen, decision)
            journal.add(step)
            accepted += [result for result in step.results if result.segment_key in chosen]
        return accepted if dry_run else _save(found, decision, journal, accepted)


def unaccept(
    config: Config, audit: Audit, asked: Asked, signature: Signature, *, dry_run: bool = False
) -> list[Result]:
    """Takes acceptances back, and gives their results as they now read, or would."""
    decision = signature.on(DecisionKind.UNACCEPT)
    with audit.write() as tx:
        found = ToDecide.read(tx, config, asked, decision.kind)
        if found.is_done_already(decision):
            return []
        found.refuse_if_not_as_shown()
        if not found.chosen:
            where = "on these days" if asked.days else "without a date; name the day"
            raise UsageError(f"{asked.table} has no accepted result {where}")
        journal = _journal(found, decision)
        ended = incidents.last_accepted(tx, found.ids)
        undone = []
        for (name, slot), restored in _without_acceptances(found).items():
            incident = ended.get((IncidentKind.DIFFERENCE, name, slot))
            current = found.by_day[name, slot]
            step = accepting.unaccept(journal.state_of(name), current, restored, incident, decision)
            journal.add(step)
            undone += [result for result in step.results if result.segment_key in restored]
        return undone if dry_run else _save(found, decision, journal, undone)


def as_it_stands(config: Config, audit: Audit, asked: Asked, kind: DecisionKind) -> Asked:
    """Ties what a dry run is asked to what is there now, so that its results fit its `shown`."""
    if asked.shown is not None:
        return asked
    with audit.read() as tx:
        return asked._replace(shown=ToDecide.read(tx, config, asked, kind).fingerprint)


def _without_acceptances(found: ToDecide) -> dict[tuple[str, Slot], dict[Segment, Result]]:
    """Gives, by check and day, the accepted results as they would read had nobody accepted them."""
    restored: dict[tuple[str, Slot], dict[Segment, Result]] = defaultdict(dict)
    for result, acceptance in found.acceptances:
        if result.verdict is Verdict.ACCEPTED:
            was = results.count_before(found.tx, found.ids[result.table], acceptance.result)
            was = was or replace(result, verdict=Verdict.FAILED)
            result = replace(result, verdict=was.verdict, detail=was.detail)
        restored[result.table, result.slot][result.segment_key] = result
    return restored


def _journal(found: ToDecide, decision: Decision) -> Journal:
    subjects = {name: found.checks[name].check for name, _ in found.by_day}
    records = {name: found.checks[name].known for name in subjects}
    days = {slot.day for _, slot in found.by_day if slot.day}
    return Journal(found.tx, subjects, records, days, decision.at)


def _save(
    found: ToDecide, decision: Decision, journal: Journal, changed: Sequence[Result]
) -> list[Result]:
    trigger = Trigger.ACCEPT if decision.kind is DecisionKind.ACCEPT else Trigger.UNACCEPT
    request = f"{found.asked.table}: {decision.note}"
    run_id = runs.add(found.tx, trigger, request, decision.at, by=decision.by)
    journal.save(run_id)
    decisions.add_about(found.tx, found.ids, decision, changed)
    runs.finish(found.tx, run_id, RunOutcome.OK, decision.at)
    return [replace(result, run_id=run_id) for result in changed]


def _refuse_unclear_acceptance(asked: Asked, current: Sequence[Result]) -> None:
    """Refuses if there is nothing to accept, or if a range has several causes and names none."""
    bad = [result for result in decidable(current) if result.verdict in ACCEPTABLE]
    if not bad:
        raise UsageError(_why_not(asked, current))
    causes_of_days = {(cause_of(result), result.table, result.slot) for result in bad}
    days = Counter(cause for cause, _, _ in causes_of_days)
    causes = ", ".join(f"{cause} ({n:,})" for cause, n in sorted(days.items()))
    if asked.cause and asked.cause not in days:
        raise UsageError(f"Nothing here has the cause {asked.cause}. There is: {causes}")
    if not asked.cause and len(days) > 1 and asked.days and asked.days[0] < asked.days[1]:
        raise UsageError(f"These days have more than one cause: {causes}. Name one with --cause")


def _why_not(asked: Asked, current: Sequence[Result]) -> str:
    if current:
        result = min(current, key=lambda result: result.verdict.rank)
        return f"{result.table} {result.slot} {WHY_NOT.get(result.verdict, STILL_OPEN)}"
    if asked.days is None:
        return f"{asked.table} has no result without a date; name the day to accept"
    return f"{asked.table} was never counted for these days; there is nothing to accept"
