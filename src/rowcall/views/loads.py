"""The runs that pipelines have logged, for people and programs to read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime

from rowcall.audit import loads
from rowcall.audit.store import Audit, Transaction
from rowcall.config.settings import Config
from rowcall.core.model.compare import Tolerance
from rowcall.core.model.loads import Load
from rowcall.selection import Selection, choose
from rowcall.views.watched import Watched, watched


@dataclass(frozen=True, slots=True, kw_only=True)
class LoggedLoad:
    table: str
    business_date: date
    batch: str | None
    rows_in: int
    rows_out: int
    dropped: int
    reasons: Mapping[str, int]
    failed: bool
    # Why a person should look at it.
    flag: str | None
    superseded: bool
    logged_at: datetime

    @classmethod
    def of(cls, load: Load, config: Config) -> "LoggedLoad":
        same = ("table", "business_date", "batch", "rows_in", "rows_out", "dropped", "reasons")
        return cls(
            **{name: getattr(load, name) for name in (*same, "superseded", "logged_at")},
            failed=load.error is not None,
            flag=flag_of(load, config),
        )


def flag_of(load: Load, config: Config | None) -> str | None:
    check = config and config.check_named(config.present_name(load.table))
    return load.flag(check.rules.allow_dropped if check else Tolerance())


def of_check(
    tx: Transaction, config: Config, check: Watched, first: date, last: date
) -> list[LoggedLoad]:
    """Gives a check's loads: first those that a person should look at, then the rest."""
    stored = reversed(loads.between(tx, first, last, {check.check.name, check.known.name}))
    found = [LoggedLoad.of(replace(load, table=check.check.name), config) for load in stored]
    return sorted(found, key=lambda load: load.superseded or not load.flag)


def logged(
    config: Config, audit: Audit, selection: Selection, first: date, last: date
) -> list[LoggedLoad]:
    tables = selection.names
    with audit.read() as tx:
        names = {*loads.table_names(tx), *filter(config.check_named, tables)} if tables else set()
        names |= {check.name for check in config.checks}
        found = loads.between(tx, first, last, choose(names, tables, "table") if tables else None)
        if selection.goes_by_labels:
            chosen = {check.known.name for check in watched(tx, config, selection)}
            found = [load for load in found if load.table in chosen]
    return [LoggedLoad.of(load, config) for load in found]
