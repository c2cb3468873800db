"""Stored results, for people and programs to read."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from rowcall.arguments import choose
from rowcall.audit import checks, results
from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.core.results import Result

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
)


def history(
    config: Config,
    audit: Audit,
    tables: Sequence[str],
    first: date,
    last: date,
    *,
    attempts: bool = False,
    rows: range | None = None,
) -> list[Result]:
    """Oldest first. Checks that were taken out of the file keep their history."""
    with audit.read() as tx:
        known = checks.known(tx)
        names = choose({*known, *(check.name for check in config.checks)}, tables)
        ids = [known[name].id for name in names if name in known]
        return (results.attempts if attempts else results.current)(tx, ids, first, last, rows)


def as_record(result: Result) -> dict[str, Any]:
    """The fields of JSON and CSV. Totals are text, so that no digit is lost."""
    sums = {s.column: {"source": f"{s.source:f}", "target": f"{s.target:f}"} for s in result.sums}
    return {name: getattr(result, name) for name in FIELDS} | {"sums": sums or None}
