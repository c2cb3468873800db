"""Writes the SQL that mends what a diff has found."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rowcall.clock import utc_now
from rowcall.config.columns import ColumnRule
from rowcall.config.settings import Check
from rowcall.connectors.connections import Connections
from rowcall.core.model.results import Verdict
from rowcall.core.names import is_among
from rowcall.diffing.report import TableDiff
from rowcall.errors import RowcallError
from rowcall.measure.sides.pair import Pair
from rowcall.repair.output import put_in_place
from rowcall.repair.repair_file import scratch_file
from rowcall.repair.script import write_script


def without_days(pair: Pair) -> Check:
    """Gives the pair's check for the whole table. Its date columns stay partners."""
    check = pair.check
    source, target = (replace(side, date_column=()) for side in check.sides)
    rules = check.columns
    if pair.source.dates and pair.target.dates and not pair.partner_of(pair.source.dates.column):
        name = pair.source.dates.column.name
        own = next((rule for rule in rules if is_among(name, [rule.name])), ColumnRule(name))
        others = (rule for rule in rules if rule is not own)
        rules = (*others, own._replace(target=pair.target.dates.column.name))
    return replace(check, source=source, target=target, columns=rules)


def write_repair(tables: Sequence[TableDiff], connections: Connections, output: Path) -> None:
    """Writes one script for all tables that differ. Raises unless it can mend every one."""
    checks = []
    for table in tables:
        if table.verdict is Verdict.OK:
            continue
        if table.verdict is Verdict.ERROR or not table.check:
            raise RowcallError(f"{table.table} was not wholly compared; mend that, or exclude it")
        if table.check.rules.retention:
            raise RowcallError(
                f"{table.table} has retention, so the target's extra rows may be the only copy; "
                "use rowcall repair"
            )
        checks.append(table.check)
    with scratch_file("sql") as (folder, path), path.open("w", encoding="utf-8", newline="") as out:
        write_script(checks, connections, out, now=utc_now())
    put_in_place(path, output)
    folder.remove()
