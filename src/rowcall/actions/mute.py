"""Keeps checks from being announced during planned work. They are still counted."""

from dataclasses import replace
from datetime import datetime, timedelta

from rowcall.actions.signature import Signature
from rowcall.audit import decisions, incidents
from rowcall.audit.store import Audit, Transaction
from rowcall.config.settings import Config
from rowcall.core.decisions import Decision, DecisionKind
from rowcall.core.incidents import MUTED
from rowcall.errors import NotFoundError, UsageError
from rowcall.export import some
from rowcall.selection import Selection
from rowcall.views.watched import Watched, watched

UNMUTED = "Ended early"


def mute(
    config: Config, audit: Audit, selection: Selection, until: datetime, signature: Signature
) -> list[str]:
    """Mutes the selected checks, in place of any earlier mute, and gives their names."""
    decision = replace(signature.on(DecisionKind.MUTE), until=until)
    with audit.write() as tx:
        chosen = _chosen(tx, config, selection)
        names = [one.known.name for one in chosen]
        in_force = decisions.mutes(tx, signature.at)
        new = (name for name in names if not repeats(decision, in_force.get(name)))
        decisions.add(tx, [replace(decision, table=name) for name in new])
        still_open = incidents.open_about(tx, names)
        told = (one for one in still_open.values() if one.table and one.announced)
        incidents.save(tx, still_open, [replace(one, announced=MUTED) for one in told])
    return [one.check.name for one in chosen]


def unmute(config: Config, audit: Audit, selection: Selection, signature: Signature) -> list[str]:
    decision = replace(signature.on(DecisionKind.UNMUTE), until=signature.at.replace(microsecond=0))
    with audit.write() as tx:
        asked, in_force = _chosen(tx, config, selection), decisions.mutes(tx, signature.at)
        chosen = [one for one in asked if one.known.name in in_force]
        if not chosen:
            raise UsageError(f"Not muted: {some([one.check.name for one in asked])}")
        decisions.add(tx, [replace(decision, table=one.known.name) for one in chosen])
    return [one.check.name for one in chosen]


def repeats(mute: Decision, before: Decision | None) -> bool:
    """Tells whether a mute was only sent twice, as by a second click."""
    if not before or not before.until or not mute.until:
        return False
    is_as_long = abs(mute.until - before.until) < timedelta(minutes=1)
    return is_as_long and (mute.by, mute.note) == (before.by, before.note)


def _chosen(tx: Transaction, config: Config, selection: Selection) -> list[Watched]:
    if not any(selection):
        raise UsageError("Name the checks, or give --owner or --tag; '*' stands for all")
    chosen = watched(tx, config, selection)
    for one in chosen:
        # A pattern would make a check of any name, also of a misspelt one.
        if one.is_only_expected:
            raise NotFoundError(f"No run has found a table for {one.check.name}; check the name")
    return chosen
