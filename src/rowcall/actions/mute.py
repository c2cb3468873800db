"""Keeps checks from being announced during planned work. They are still counted."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from rowcall.actions.shown import facts_of, fingerprint, repeats
from rowcall.actions.signature import Signature
from rowcall.audit import decisions, incidents
from rowcall.audit.store import Audit, Transaction
from rowcall.config.settings import Config
from rowcall.core.incidents import MUTED
from rowcall.core.model.decisions import Decision, DecisionKind
from rowcall.errors import NotFoundError, OutdatedError, UsageError
from rowcall.export import some
from rowcall.selection import Selection
from rowcall.views.watched import Watched, watched

UNMUTED = "Ended early"
OUTDATED = "These checks, or their mutes, are not as shown, so nothing was done"
LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


def mute(
    config: Config,
    audit: Audit,
    selection: Selection,
    until: datetime,
    signature: Signature,
    *,
    shown: str | None = None,
    keep_longer: bool = False,
) -> list[str]:
    """Mutes the selected checks, in place of any earlier mute, and gives their names.

    With `keep_longer`, a check that is muted beyond `until` is left as it is.
    """
    decision = replace(signature.on(DecisionKind.MUTE), until=until)
    with audit.write() as tx:
        asked = _chosen(tx, config, selection)
        in_force = decisions.mutes(tx, signature.at)
        kept = decisions.mutes(tx, until) if keep_longer else {}
        chosen = [check for check in asked if check.known.name not in kept]
        names = [check.known.name for check in chosen]
        new = [name for name in names if not repeats(decision, in_force.get(name))]
        is_done_already = bool(names) and not new
        if not is_done_already:
            _refuse_if_not_as_shown(tx, asked, shown)
        decisions.add(tx, [replace(decision, table=name) for name in new])
        still_open = incidents.open_about(tx, names)
        told = (found for found in still_open.values() if found.table and found.announced)
        incidents.save(tx, still_open, [replace(incident, announced=MUTED) for incident in told])
    return [check.check.name for check in chosen]


def unmute(
    config: Config,
    audit: Audit,
    selection: Selection,
    signature: Signature,
    *,
    shown: str | None = None,
) -> list[str]:
    """Ends the mutes of the selected checks, and gives the names of those that had one."""
    decision = replace(signature.on(DecisionKind.UNMUTE), until=signature.at.replace(microsecond=0))
    with audit.write() as tx:
        asked = _chosen(tx, config, selection)
        in_force = decisions.mutes(tx, signature.at)
        chosen = [check for check in asked if check.known.name in in_force]
        if shown is not None and not chosen:
            latest = _latest_decisions(tx, asked).values()
            if any(repeats(decision, earlier) for earlier in latest):
                return []
        _refuse_if_not_as_shown(tx, asked, shown)
        if not chosen:
            raise UsageError(f"Not muted: {some([check.check.name for check in asked])}")
        decisions.add(tx, [replace(decision, table=check.known.name) for check in chosen])
    return [check.check.name for check in chosen]


def fingerprint_of_mutes(tx: Transaction, checks: Sequence[Watched]) -> str:
    """Stands for these checks, and for the last mute or unmute of each."""
    latest = _latest_decisions(tx, checks)
    return fingerprint((name, decision and facts_of(decision)) for name, decision in latest.items())


def _latest_decisions(tx: Transaction, checks: Sequence[Watched]) -> dict[str, Decision | None]:
    latest = decisions.mutes(tx, ending_after=LONG_AGO)
    return {check.check.name: latest.get(check.known.name) for check in checks}


def _refuse_if_not_as_shown(tx: Transaction, checks: Sequence[Watched], shown: str | None) -> None:
    if shown is not None and shown != fingerprint_of_mutes(tx, checks):
        raise OutdatedError(OUTDATED)


def _chosen(tx: Transaction, config: Config, selection: Selection) -> list[Watched]:
    if not any(selection):
        raise UsageError("Name the checks, or give --owner or --tag; '*' stands for all")
    chosen = watched(tx, config, selection)
    for check in chosen:
        # A pattern would make a check of any name, also of a misspelt one.
        if check.is_only_expected:
            raise NotFoundError(f"No run has found a table for {check.check.name}; check the name")
    return chosen
