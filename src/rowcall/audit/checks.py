"""recon_check and recon_definition: the checks that the audit has seen, and what they measured."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.audit import day_states
from rowcall.audit.encoding import (
    dump_days,
    dump_days_by_columns,
    dump_findings,
    hashed,
    load_days,
    load_days_by_columns,
    load_findings,
    storable,
    to_json,
)
from rowcall.audit.schema import checks, definitions
from rowcall.audit.store import Transaction
from rowcall.config.definition import Definition
from rowcall.config.likeness import likeness
from rowcall.core.model.likeness import Alike
from rowcall.core.model.state import DayStates, Findings
from rowcall.core.verification import DaySummary


@dataclass(frozen=True, slots=True, kw_only=True)
class KnownCheck:
    """A check's record. Its id outlasts its name and its definitions; 0 is one not yet stored."""

    id: int = 0
    name: str
    # The table that a pattern found; "" for a pattern itself, and None for a written check.
    found_as: str | None = None
    # The fingerprint of the definition that its last run had.
    definition: str | None = None
    days: DaySummary = field(default_factory=DaySummary)
    forgotten_at: datetime | None = None
    findings: Findings = field(default_factory=Findings)

    @property
    def is_pattern(self) -> bool:
        return self.found_as == ""


class StoredDefinition(NamedTuple):
    fingerprint: str
    settings: Mapping[str, Any]
    # The SQL that `settings` has as hashes, as it was typed, by names such as "source where".
    typed_sql: Mapping[str, str]
    since: datetime


def known(tx: Transaction, names: Collection[str] | None = None) -> dict[str, KnownCheck]:
    of = checks.c
    columns = of.id, of.table_name, of.found_as, of.definition, of.removed_at, of.findings
    summary = (
        of.attempted_days,
        of.verified_days,
        of.lapsed_days,
        of.days_by_keys,
        of.days_by_values,
    )
    query = sa.select(*columns, of.days_by_columns, *summary)
    wanted = [] if names is None else [of.name_hash.in_(map(hashed, names))]
    rows = tx.db.execute(query.where(tx.ours(checks), *wanted)).all()
    return {
        name: KnownCheck(
            id=check_id,
            name=name,
            found_as=found_as,
            definition=definition,
            days=_summary(days, by_columns),
            forgotten_at=forgotten_at,
            findings=load_findings(findings),
        )
        for check_id, name, found_as, definition, forgotten_at, findings, by_columns, *days in rows
    }


def _summary(days: Iterable[str | None], by_columns: str | None) -> DaySummary:
    attempted, verified, lapsed, by_keys, by_values = map(load_days, days)
    return DaySummary(
        attempted, verified, lapsed, by_keys, by_values, load_days_by_columns(by_columns)
    )


def add(tx: Transaction, names: Collection[str]) -> dict[str, KnownCheck]:
    tx.insert(checks, [_row(KnownCheck(name=name)) for name in sorted(names)])
    return known(tx, names) if names else {}


def save(tx: Transaction, changed: Iterable[KnownCheck]) -> None:
    tx.update(checks, {check.id: _row(check) for check in changed})


def save_days(tx: Transaction, check: KnownCheck, changed: DayStates) -> None:
    """Stores new states of a check's days, and keeps the summary in its record in step."""
    if changed:
        day_states.save(tx, {check.id: changed})
        save(tx, [replace(check, days=check.days.after(changed))])


def add_definitions(tx: Transaction, new: Mapping[KnownCheck, Definition], at: datetime) -> None:
    rows = [
        {
            "check_id": check.id,
            "table_name": check.name,
            "definition": definition.fingerprint,
            "settings": definition.settings,
            "defined_at": at,
        }
        for check, definition in new.items()
    ]
    tx.insert(definitions, rows)


def add_typed_sql(
    tx: Transaction, records: Iterable[KnownCheck], sql_of: Callable[[str], Mapping[str, str]]
) -> None:
    """Gives its SQL to each check's present definition that lacks it. `sql_of` takes a name."""
    names = {(record.id, record.definition): record.name for record in records}
    query = sa.select(definitions.c.id, definitions.c.check_id, definitions.c.definition)
    lacking = tx.db.execute(query.where(tx.ours(definitions), definitions.c.typed_sql.is_(None)))
    rows = {
        row_id: {"typed_sql": storable(to_json(sql_of(name)))}
        for row_id, check_id, fingerprint in lacking.all()
        if (name := names.get((check_id, fingerprint)))
    }
    tx.update(definitions, rows)


def present_definitions(
    tx: Transaction, names: Collection[str] | None = None
) -> dict[str, str | None]:
    query = sa.select(checks.c.table_name, checks.c.definition)
    wanted = [] if names is None else [checks.c.name_hash.in_(map(hashed, names))]
    rows = tx.db.execute(query.where(tx.ours(checks), *wanted))
    return {row.table_name: row.definition for row in rows}


def defined_since(tx: Transaction, moment: datetime) -> set[int]:
    """Gives the ids of the checks to which a run has given another definition since then."""
    is_later = definitions.c.defined_at > moment
    query = sa.select(definitions.c.check_id).where(tx.ours(definitions), is_later)
    return set(tx.db.scalars(query))


def alike(tx: Transaction, records: Collection[KnownCheck]) -> dict[int, Alike]:
    """Gives each check's other definitions under which its target had the same rows."""
    of = definitions.c
    query = sa.select(of.check_id, of.definition, of.settings)
    rows = tx.db.execute(query.where(of.check_id.in_([record.id for record in records])))
    stored: dict[int, dict[str | None, str]] = defaultdict(dict)
    for check_id, fingerprint, settings in rows:
        stored[check_id][fingerprint] = settings
    return {record.id: _alike(stored[record.id], record.definition) for record in records}


def _alike(settings: Mapping[str | None, str], present: str | None) -> Alike:
    others = settings.keys() - {present} if present in settings else ()
    return {
        other: found
        for other in others
        if (found := likeness(json.loads(settings[other]), json.loads(settings[present])))
    }


def definitions_of(tx: Transaction, check_id: int) -> list[StoredDefinition]:
    """Gives each definition that a check has had, the oldest first."""
    query = sa.select(definitions).where(definitions.c.check_id == check_id)
    return [
        StoredDefinition(
            row.definition,
            json.loads(row.settings),
            json.loads(row.typed_sql or "{}"),
            row.defined_at,
        )
        for row in tx.db.execute(query.order_by(definitions.c.id))
    ]


def _row(check: KnownCheck) -> dict[str, Any]:
    return {
        "table_name": check.name,
        "name_hash": hashed(check.name),
        "found_as": check.found_as,
        "definition": check.definition,
        "attempted_days": dump_days(check.days.attempted),
        "verified_days": dump_days(check.days.verified),
        "lapsed_days": dump_days(check.days.lapsed),
        "days_by_keys": dump_days(check.days.by_keys),
        "days_by_values": dump_days(check.days.by_values),
        "days_by_columns": dump_days_by_columns(check.days.by_columns),
        "removed_at": check.forgotten_at,
        "findings": dump_findings(check.findings),
    }
