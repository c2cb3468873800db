"""What pipelines log of their own runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from rowcall.arguments import choose
from rowcall.audit import loads
from rowcall.audit.store import Audit
from rowcall.config.checks import MAX_NAME
from rowcall.config.settings import Config
from rowcall.core.compare import Tolerance, as_count
from rowcall.core.loads import Load
from rowcall.errors import UsageError

# A pipeline waits no longer than this for each step of storing its line.
PATIENCE = timedelta(seconds=10)
MOST_ROWS, MOST_REASONS = 2**63 - 1, 100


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
            flag=flag(load, config),
        )


def checked(load: Load) -> Load:
    """With plain integers, since data frames count in their own."""
    names = [load.table, *load.reasons, *filter(None, [load.batch])]
    if not all(isinstance(n, str) and n.isprintable() and 0 < len(n) <= MAX_NAME for n in names):
        raise UsageError(
            f"A table, batch or reason is printable text of 1 to {MAX_NAME} characters"
        )
    if len(load.reasons) > MOST_REASONS:
        raise UsageError(f"A load has at most {MOST_REASONS} reasons")
    return replace(
        load,
        rows_in=_rows("rows_in", load.rows_in),
        rows_out=_rows("rows_out", load.rows_out),
        reasons={why: n for why, rows in load.reasons.items() if (n := _rows(why, rows))},
    )


def _rows(what: str, value: object) -> int:
    try:
        rows = as_count(what, value)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if rows > MOST_ROWS:
        raise UsageError(f"The count of {what} is over the limit of {MOST_ROWS:,}")
    return rows


def flag(load: Load, config: Config | None) -> str | None:
    check = config and config.check_named(load.table)
    return load.flag(check.rules.allow_dropped if check else Tolerance())


def store(config: Config, load: Load) -> None:
    impatient = replace(config.audit, timeout=min(config.audit.timeout, PATIENCE))
    with Audit(replace(config, audit=impatient)) as audit, audit.write() as tx:
        loads.add(tx, load)


def of_table(config: Config, audit: Audit, table: str, first: date, last: date) -> list[LoggedLoad]:
    with audit.read() as tx:
        return [LoggedLoad.of(load, config) for load in loads.between(tx, first, last, [table])]


def logged(
    config: Config, audit: Audit, tables: Sequence[str], first: date, last: date
) -> list[LoggedLoad]:
    with audit.read() as tx:
        names = {*loads.table_names(tx), *filter(config.check_named, tables)} if tables else set()
        names |= {check.name for check in config.checks}
        found = loads.between(tx, first, last, choose(names, tables, "table") if tables else None)
    return [LoggedLoad.of(load, config) for load in found]
