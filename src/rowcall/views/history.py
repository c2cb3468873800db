"""Stored results, for people and programs to read."""

from dataclasses import replace
from datetime import date, datetime
from typing import Any

from rowcall.audit import checks, results
from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.results import DATELESS, TOTAL, UNDATED, Result
from rowcall.core.verification import lapsed
from rowcall.selection import Selection, choose
from rowcall.views.watched import Watched, watched

FIELDS = (
    "table",
    "scope",
    "business_date",
    "segment",
    "source",
    "target",
    "delta",
    "delta_pct",
    "status",
    "verdict",
    "cause",
    "detail",
    "attempt",
    "checked_at",
    "last_error",
    "source_keys",
    "target_keys",
    "sums",
    "depth",
    "rows_differing",
    "columns",
    "at_least",
    "under_way",
    "columns_left_out",
    "columns_compared",
)


def history(
    config: Config,
    audit: Audit,
    selection: Selection,
    first: date,
    last: date,
    now: datetime,
    *,
    attempts: bool = False,
    rows: range | None = None,
    is_a_range: bool = False,
) -> list[Result]:
    """Gives results, oldest first. Checks that have left the file keep their history.

    A range that somebody asked for has no `history` result, since that is about other days.
    """
    dateless = (TOTAL, UNDATED) if is_a_range else DATELESS
    with audit.read() as tx:
        of_file = {check.known.name: check for check in watched(tx, config)}
        ids = {name: record.id for name, record in checks.known(tx).items() if name not in of_file}
        ids |= {check.check.name: check.known.id for check in of_file.values()}
        names = choose(ids, selection.names)
        if selection.goes_by_labels:
            names = [check.check.name for check in watched(tx, config, selection)]
        chosen = [ids[name] for name in names]
        if attempts:
            found = results.attempts(tx, chosen, first, last, rows, dateless=dateless)
        else:
            found = results.current(tx, chosen, first, last, rows, now=now, dateless=dateless)
    return [as_it_reads(result, of_file.get(result.table), attempts=attempts) for result in found]


def as_it_reads(result: Result, check: Watched | None, *, attempts: bool = False) -> Result:
    """Applies to a stored result what the file has changed since the last run."""
    if check and check.check.name != result.table:
        result = replace(result, table=check.check.name)
    if check and check.is_redefined and not attempts:
        return lapsed(result, Lapse.REDEFINED)
    return result


def as_record(result: Result) -> dict[str, Any]:
    """Gives a result's fields for JSON and CSV. Totals are text, so that no digit is lost."""
    sums = {
        total.column: {"source": f"{total.source:f}", "target": f"{total.target:f}"}
        for total in result.sums
    }
    plain = {"sums": sums or None, "columns": [column._asdict() for column in result.columns]}
    return {name: getattr(result, name) for name in FIELDS} | plain
