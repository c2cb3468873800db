"""The checks that the audit has seen, each with a summary of its days."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rowcall.audit.encoding import dump_days, hashed, load_days
from rowcall.audit.schema import checks
from rowcall.audit.store import Transaction
from rowcall.core.days import DaySet
from rowcall.core.results import Slot
from rowcall.core.state import DayState


@dataclass(frozen=True, slots=True, kw_only=True)
class KnownCheck:
    id: int = 0
    name: str
    found_as: str | None = None
    # With these, neither a run nor `status` reads years of results.
    attempted: DaySet = field(default_factory=DaySet)
    verified: DaySet = field(default_factory=DaySet)
    removed_at: datetime | None = None

    def after(self, changed: Mapping[Slot, DayState]) -> "KnownCheck":
        days = {slot.day: standing for slot, standing in changed.items() if slot.day}
        good = {day for day, standing in days.items() if standing.is_verified}
        verified = self.verified.plus(good).minus(days.keys() - good)
        return replace(self, attempted=self.attempted.plus(days), verified=verified)


def known(tx: Transaction, names: Collection[str] | None = None) -> dict[str, KnownCheck]:
    query = sa.select(checks).where(tx.ours(checks))
    if names is not None:
        query = query.where(checks.c.name_hash.in_(map(hashed, names)))
    return {
        row.table_name: KnownCheck(
            id=row.id,
            name=row.table_name,
            found_as=row.found_as,
            attempted=load_days(row.attempted_days),
            verified=load_days(row.verified_days),
            removed_at=row.removed_at,
        )
        for row in tx.db.execute(query)
    }


def register(tx: Transaction, found_as: Mapping[str, str | None]) -> dict[str, KnownCheck]:
    """Makes these checks known and current. Each name maps to its `found_as`."""
    before = known(tx, found_as) if found_as else {}
    now = {name: replace(c, found_as=found_as[name], removed_at=None) for name, c in before.items()}
    save(tx, [check for check in now.values() if check != before[check.name]])
    new = [KnownCheck(name=name, found_as=found_as[name]) for name in found_as.keys() - before]
    tx.insert(checks, [{"table_name": c.name, "name_hash": hashed(c.name), **_row(c)} for c in new])
    return now | known(tx, [check.name for check in new]) if new else now


def save(tx: Transaction, changed: Iterable[KnownCheck]) -> None:
    tx.update(checks, {check.id: _row(check) for check in changed})


def _row(check: KnownCheck) -> dict[str, Any]:
    return {
        "found_as": check.found_as,
        "attempted_days": dump_days(check.attempted),
        "verified_days": dump_days(check.verified),
        "removed_at": check.removed_at,
    }
