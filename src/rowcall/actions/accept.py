"""Accepts a known difference, and takes an acceptance back."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

from rowcall.actions.recording import Journal
from rowcall.actions.signature import Signature
from rowcall.audit import decisions, incidents, results, runs
from rowcall.audit.runs import RunOutcome, Trigger
from rowcall.audit.store import Audit, Transaction
from rowcall.config.settings import Config
from rowcall.core import accepting
from rowcall.core.accepting import ACCEPTABLE, decidable, is_its_own
from rowcall.core.counted_days import still_holding
from rowcall.core.decisions import Decision, DecisionKind, fingerprint
from rowcall.core.incidents import IncidentKind, cause_of
from rowcall.core.results import Result, Slot, Verdict, by_check_and_slot
from rowcall.core.verification import LAPSES, REDEFINED, lapsed
from rowcall.errors import OutdatedError, UsageError
from rowcall.selection import Selection
from rowcall.views.watched import Watched, the_check, watched

WHY_NOT = {
    Verdict.ERROR: "could not be counted, and an error cannot be accepted; fix it and run again",
    Verdict.PENDING: "is still pending; it can be accepted once a count of it has failed",
    Verdict.ACCEPTED: "is accepted already",
    Verdict.OK: "is ok; there is nothing to accept",
}
STILL_OPEN = "was counted before it was over; count it once it is, or until then mute the check"


class Asked(NamedTuple):
    """The results that a decision is about: those of some days, or without `days` of no day."""

    table: str
    days: tuple[date, date] | None
    cause: str | None = None
    # These very slots of one check, in place of `days`.
    slots: Collection[Slot] = ()
    # If a page asks: the fingerprint of the results that it showed, which must not have changed.
    shown: str | None = None

    @property
    def is_of_a_page(self) -> bool:
        return self.shown is not None


def accept(
    config: Config, audit: Audit, asked: Asked, signature: Signature, *, dry_run: bool = False
) -> list[Result]:
    """Accepts failures and warnings, and gives them as they now read, or would."""
    decision = signature.on(DecisionKind.ACCEPT)
    with audit.write() as tx:
        desk = _Desk.of(tx, config, asked, decision)
        verdicts = {result.verdict for result in decidable(desk.results, asked.cause)}
        if asked.is_of_a_page and verdicts == {Verdict.ACCEPTED}:
            return []  # The same form was sent twice.
        journal, accepted = desk.journal(), []
        for (name, slot), bad in by_check_and_slot(_to_accept(asked, desk.results)).items():
            chosen = {result.segment_key for result in bad}
            current = desk.by_slot[name, slot]
            step = accepting.accept(journal.state_of(name), current, chosen, decision)
            journal.add(step)
            accepted += [result for result in step.results if result.segment_key in chosen]
        return accepted if dry_run else desk.save(journal, Trigger.ACCEPT, accepted)


def unaccept(
    config: Config, audit: Audit, asked: Asked, signature: Signature, *, dry_run: bool = False
) -> list[Result]:
    """Takes acceptances back, and gives their results as they now read, or would."""
    decision = signature.on(DecisionKind.UNACCEPT)
    with audit.write() as tx:
        desk = _Desk.of(tx, config, asked, decision)
        journal, undone = desk.journal(), []
        stored = decisions.acceptances(tx, desk.ids.values(), {slot for _, slot in desk.by_slot})
        ended = incidents.last_accepted(tx, desk.ids)
        for (name, slot), current in desk.by_slot.items():
            state, check_id, restored = journal.state_of(name), desk.ids[name], {}
            holding = still_holding(stored[check_id], slot, state.days[slot].segments)
            for result in current:
                acceptance = holding.get(result.segment_key)
                if not acceptance or asked.cause not in (None, cause_of(acceptance.result)):
                    continue
                # While a later change is under way it reads pending, with its acceptance held.
                if result.verdict is Verdict.ACCEPTED:
                    was = results.verdict_before(tx, check_id, acceptance.result)
                    result = acceptance.taken_from(result, was or Verdict.FAILED)
                restored[result.segment_key] = result
            if restored:
                incident = ended.get((IncidentKind.DIFFERENCE, name, slot))
                step = accepting.unaccept(state, current, restored, incident, decision)
                journal.add(step)
                undone += [result for result in step.results if result.segment_key in restored]
        if not undone and asked.is_of_a_page:
            return []
        if not undone:
            where = "on these days" if asked.days else "without a date; name the day"
            raise UsageError(f"{asked.table} has no accepted result {where}")
        return undone if dry_run else desk.save(journal, Trigger.UNACCEPT, undone)


@dataclass(frozen=True)
class _Desk:
    """The current results that were asked for, within the transaction that decides on them."""

    tx: Transaction
    asked: Asked
    decision: Decision
    checks: Mapping[str, Watched]
    results: Sequence[Result]
    by_slot: Mapping[tuple[str, Slot], Sequence[Result]]

    @classmethod
    def of(cls, tx: Transaction, config: Config, asked: Asked, decision: Decision) -> "_Desk":
        if asked.slots:
            chosen = [the_check(tx, config, asked.table)]
            stored = results.current_at(tx, chosen[0].known.id, asked.slots)
        else:
            chosen = watched(tx, config, Selection([asked.table]))
            ids, days = [one.known.id for one in chosen], asked.days or (date.max, date.max)
            stored = [
                r
                for r in results.current(tx, ids, *days)
                if bool(r.business_date) == bool(asked.days)
            ]
        checks = {one.known.name: one for one in chosen}
        current = [
            lapsed(result, REDEFINED) if checks[result.table].is_redefined else result
            for result in stored
            if is_its_own(result)
        ]
        if asked.shown is not None and asked.shown != fingerprint(decidable(current, asked.cause)):
            raise OutdatedError("This has changed since the page showed it, so nothing was done")
        # Counts that have lapsed must be taken again before anybody decides on them.
        vouching = (result for result in current if result.detail not in LAPSES)
        return cls(tx, asked, decision, checks, current, by_check_and_slot(vouching))

    @property
    def ids(self) -> dict[str, int]:
        return {name: one.known.id for name, one in self.checks.items()}

    def journal(self) -> Journal:
        subjects = {name: self.checks[name].check for name, _ in self.by_slot}
        records = {name: self.checks[name].known for name in subjects}
        days = {slot.day for _, slot in self.by_slot if slot.day}
        return Journal(self.tx, subjects, records, days, self.decision.at)

    def save(self, journal: Journal, trigger: Trigger, changed: Sequence[Result]) -> list[Result]:
        tx, decision = self.tx, self.decision
        request = f"{self.asked.table}: {decision.note}"
        run_id = runs.add(tx, trigger, request, decision.at, by=decision.by)
        journal.save(run_id)
        decisions.add_about(tx, self.ids, decision, changed)
        runs.finish(tx, run_id, RunOutcome.OK, decision.at)
        return [replace(result, run_id=run_id) for result in changed]


def _to_accept(asked: Asked, current: Sequence[Result]) -> list[Result]:
    bad = [result for result in decidable(current) if result.verdict in ACCEPTABLE]
    if not bad:
        raise UsageError(_why_not(asked, current))
    days = Counter(cause for cause, _ in {(cause_of(one), (one.table, one.slot)) for one in bad})
    causes = ", ".join(f"{cause} ({n:,})" for cause, n in sorted(days.items()))
    if asked.cause and asked.cause not in days:
        raise UsageError(f"Nothing here has the cause {asked.cause}. There is: {causes}")
    if not asked.cause and len(days) > 1 and asked.days and asked.days[0] < asked.days[1]:
        raise UsageError(f"These days have more than one cause: {causes}. Name one with --cause")
    return [result for result in bad if asked.cause in (None, cause_of(result))]


def _why_not(asked: Asked, current: Sequence[Result]) -> str:
    if current:
        result = min(current, key=lambda result: result.verdict.rank)
        return f"{result.table} {result.slot} {WHY_NOT.get(result.verdict, STILL_OPEN)}"
    if asked.days is None:
        return f"{asked.table} has no result without a date; name the day to accept"
    return f"{asked.table} was never counted for these days; there is nothing to accept"
