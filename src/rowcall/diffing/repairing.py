"""Writes the SQL that mends what a diff has found."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rowcall.clock import utc_now
from rowcall.config.columns import ColumnRule
from rowcall.config.settings import Check
from rowcall.connectors.connections import Connections
from rowcall.core.days import Calendar
from rowcall.core.model.results import Verdict
from rowcall.core.names import is_among
from rowcall.diffing.report import TableDiff
from rowcall.errors import RowcallError
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Dates
from rowcall.measure.sides.pair import Pair
from rowcall.onboarding.table_profile import Table, date_choices
from rowcall.repair.deletes import Deletes
from rowcall.repair.output import put_in_place
from rowcall.repair.repair_file import script_file
from rowcall.repair.scope import Scope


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


def write_repair(
    tables: Sequence[TableDiff], connections: Connections, output: Path, deletes: Deletes
) -> Sequence[str]:
    """Writes one script for all tables that differ, and gives its notes.

    Raises unless it can mend every one.
    """
    now = utc_now()
    scopes = []
    for table in tables:
        if table.verdict is Verdict.OK:
            continue
        if table.verdict is Verdict.ERROR or not table.check:
            raise RowcallError(f"{table.table} was not wholly compared; mend that, or exclude it")
        scopes.append(Scope(table.check, connections, now, dated=partial(_dated, table.dates)))
    connections.expect([scope.check for scope in scopes])
    written = script_file(scopes, deletes, now)
    try:
        put_in_place(written.path, output)
    finally:
        written.folder.remove()
    return written.notes


def _dated(own_dates: Sequence[Dates], pair: Pair) -> Pair:
    """Gives a whole table the dates of its check, or else those that `init` would choose."""
    dates = own_dates or _chosen_dates(*pair.datasets)
    if not dates:
        return pair
    source, target = (
        replace(dataset, dates=own) for dataset, own in zip(pair.datasets, dates, strict=True)
    )
    return replace(pair, source=source, target=target)


def _chosen_dates(source: Dataset, target: Dataset) -> list[Dates]:
    if source.relation.is_empty:
        return []
    tables = (Table(dataset.connector, dataset.relation) for dataset in (source, target))
    choice = next(iter(date_choices(*tables)), None)
    if not choice:
        return []
    column = source.relation.column(choice.name)
    copy = source.relation.partner(column, target.relation)
    assert copy
    source_format, target_format = choice.formats
    return [
        Dates(source.spelling, column, source_format, None, Calendar()),
        Dates(target.spelling, copy, target_format, None, Calendar()),
    ]
