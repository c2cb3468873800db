"""Ends what is still open of a check that has left the file."""

from dataclasses import replace

from rowcall.actions.recording import tell
from rowcall.actions.signature import Signature
from rowcall.audit import checks, decisions, events, incidents, runs
from rowcall.audit.runs import RunOutcome, Trigger
from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.core.incident_rules import Ending
from rowcall.core.incidents import Resolution
from rowcall.core.model.decisions import DecisionKind
from rowcall.errors import UsageError
from rowcall.selection import choose, matching
from rowcall.views.watched import Departed, Known, departed, in_file


def forget(config: Config, audit: Audit, name: str, signature: Signature) -> list[Departed]:
    """Ends the incidents and the unsent alerts of what has left the file. Its results stay."""
    decision = signature.on(DecisionKind.FORGET)
    by = signature.by
    now = signature.at
    with audit.write() as tx:
        known = checks.known(tx)
        left = departed(tx, config)
        if not matching([subject.name for subject in left], name):
            _refuse_to_forget(name, {*in_file(config, known), *config.connections_in_use}, known)
        names = choose([subject.name for subject in left], [name], "check that has left the file")
        gone = [subject for subject in left if subject.name in names]
        subjects = {(subject.table, subject.connection) for subject in gone}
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
            tx,
            [alert for alert in unsent if (alert.event.table, alert.event.connection) in subjects],
        )
        checks.save(
            tx,
            [replace(known[subject.table], forgotten_at=now) for subject in gone if subject.table],
        )
        signed = [
            replace(decision, table=subject.table, connection=subject.connection)
            for subject in gone
        ]
        decisions.add(tx, signed)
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
