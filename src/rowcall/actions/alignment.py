"""Brings the audit in line with the file and the clock, before a run counts anything."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime

from rowcall.actions.recording import tell
from rowcall.actions.wrong_clock import undo_a_fast_clock
from rowcall.audit import checks, day_states, decisions, incidents, places, renaming, runs
from rowcall.audit.checks import KnownCheck
from rowcall.audit.store import Transaction
from rowcall.config.definition import Definition, define
from rowcall.config.settings import Check, Config, Subject
from rowcall.core.incident_rules import Ending, OpenIncidents
from rowcall.core.incidents import IncidentKind, Resolution
from rowcall.core.model.decisions import Decision, DecisionKind
from rowcall.core.verification import DaySummary
from rowcall.views.definitions import typed_sql
from rowcall.views.watched import former_record, in_file

log = logging.getLogger(__name__)


def align(
    tx: Transaction,
    config: Config,
    run_id: int,
    found: Mapping[str, Subject],
    refused: Collection[str],
    superseded: Collection[str],
    now: datetime,
    *,
    announce: bool,
) -> None:
    """Applies the file's names, definitions and `since` to what is stored, for all of its checks.

    `found` has the checks that patterns have just found. Checks that use a `refused` connection
    are left as they are, and so are the `superseded` ones.
    """
    known = checks.known(tx)
    subjects = in_file(config, known) | dict(found)
    ours = {
        name: check
        for name, check in subjects.items()
        if isinstance(check, Check) and check.connections.isdisjoint(refused)
        if name not in superseded
    }
    for check in ours.values():
        if former := former_record(check, known, subjects):
            _take_over(tx, check, former, known.get(check.name), now)
        elif check.renamed_from and not check.found_as and check.name not in known:
            log.warning(
                "%s takes over nothing: no check %s has left", check.name, check.renamed_from
            )
    records = register(tx, ours.values(), now)
    checks.add_typed_sql(tx, records.values(), lambda name: typed_sql(config, ours[name]))
    not_over = undo_a_fast_clock(tx, ours, records, now)
    # A pattern is named after its list of tables, so editing that makes a new pattern. The old
    # one's error could never heal, and is ended here.
    edited = [name for name, record in known.items() if record.is_pattern and name not in subjects]
    removed = [Ending((IncidentKind.ERROR, name, None), Resolution.REMOVED, now) for name in edited]
    still_open = incidents.open_about(tx, [*ours, *edited])
    news = [*not_over, *_expired(still_open, ours, now)]
    if not refused and not superseded:
        news += removed
    tell(tx, run_id, still_open, news, announce=announce)


def register(
    tx: Transaction, subjects: Collection[Subject], now: datetime
) -> dict[str, KnownCheck]:
    """Gives each check a record, under the definition that the file has for it."""
    known_as = places.first_names(tx)
    names = [subject.name for subject in subjects]
    stored = checks.known(tx, names)
    # Results of format 0001 have no definition and no place. They are given those of this run.
    if untied := [
        subject
        for subject in subjects
        if subject.name in stored and not stored[subject.name].definition
    ]:
        places.note_results(tx, {name for subject in untied for name in subject.connections})
    stored |= checks.add(tx, [name for name in names if name not in stored])
    wanted = {stored[subject.name]: define(subject, known_as) for subject in subjects}
    records = _define(tx, wanted, now)
    for subject in subjects:
        record = replace(records[subject.name], found_as=subject.found_as, forgotten_at=None)
        records[subject.name] = record
    checks.save(tx, [record for name, record in records.items() if record != stored[name]])
    return records


def _define(
    tx: Transaction, wanted: Mapping[KnownCheck, Definition], now: datetime
) -> dict[str, KnownCheck]:
    """Lets counts lapse where the definition has changed. The caller saves the records."""
    new = {}
    changed = {}
    adopted = {}
    for record, definition in wanted.items():
        if record.definition == definition.fingerprint:
            continue
        new[record] = definition
        if record.definition:
            changed[record.id] = definition.fingerprint
        else:
            adopted[record.id] = definition.fingerprint
    checks.add_definitions(tx, new, now)
    day_states.adopt(tx, adopted)
    day_states.redefine(tx, changed)
    records = {}
    for record, definition in wanted.items():
        if record.id in changed:
            untold = record.findings._replace(warnings=())
            record = replace(record, days=_summary(tx, record), findings=untold)
        records[record.name] = replace(record, definition=definition.fingerprint)
    return records


def _summary(tx: Transaction, record: KnownCheck) -> DaySummary:
    return DaySummary().after(day_states.everything(tx, [record.id], segments=False)[record.id])


def _take_over(
    tx: Transaction, check: Check, former: KnownCheck, own: KnownCheck | None, now: datetime
) -> None:
    """Gives a check the history of its former name. It may have run under the new one already."""
    if own:
        definition = define(check, places.first_names(tx))
        former = _define(tx, dict.fromkeys((former, own), definition), now)[former.name]
        renaming.absorb(tx, former, own, now)
        former = replace(former, days=_summary(tx, former))
    renaming.rename(tx, former, check.name)
    by = runs.this_login()
    note = decisions.RENAMED_FROM + former.name
    decisions.add(
        tx, [Decision(kind=DecisionKind.RENAME, table=check.name, by=by, at=now, note=note)]
    )


def _expired(
    still_open: OpenIncidents, ours: Mapping[str, Check], now: datetime
) -> Iterator[Ending]:
    """Ends the incidents of what no run will count again, since nothing could heal them."""
    for key, incident in still_open.items():
        check = ours.get(incident.table or "")
        day = incident.business_date or date.max
        if check is None:
            continue
        if not check.has_days and incident.business_date:
            why = "the check no longer has a date column"
        elif check.has_days and (day < check.rules.first_day(now) or not check.has_started(now)):
            why = f"the check is now counted since {check.rules.first_day(now)}"
        else:
            continue
        yield Ending(key, Resolution.EXPIRED, now, f"This was never mended, and {why}.")
