"""Checks and stores what a pipeline logs of one of its runs."""

from dataclasses import replace
from datetime import timedelta

from rowcall.actions.kept_loads import store_kept
from rowcall.audit import loads
from rowcall.audit.store import Audit
from rowcall.config.settings import MAX_NAME, Config
from rowcall.core.model.compare import as_count
from rowcall.core.model.loads import Load
from rowcall.errors import UsageError

# A pipeline waits no longer than this for each step of storing its line.
PATIENCE = timedelta(seconds=10)
MOST_ROWS = 2**63 - 1
MOST_REASONS = 100


def checked(load: Load) -> Load:
    """Refuses bad names and counts, and turns a data frame's integers into Python's."""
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


def store(config: Config, load: Load) -> None:
    impatient = replace(config.audit, timeout=min(config.audit.timeout, PATIENCE))
    with Audit(replace(config, audit=impatient)) as audit:
        store_kept(config, audit)
        with audit.write() as tx:
            loads.add(tx, replace(load, table=config.present_name(load.table)))
