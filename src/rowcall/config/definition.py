"""A check's definition: what the file says is measured, and how strictly.

A result vouches only under the definition that it was measured under. What goes into a
fingerprint is therefore part of the audit format: a setting at its default is left out, so that a
version which adds a setting changes no fingerprint.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from datetime import time
from fractions import Fraction
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from rowcall.config.columns import ColumnRule
from rowcall.config.file_settings import CsvOptions
from rowcall.config.settings import Check, Pattern, Side, Subject, TableName
from rowcall.core.days import Calendar
from rowcall.core.model.compare import Tolerance

# The length of each half of a fingerprint. The first half covers which rows the source has, and the
# second all settings.
HEX_DIGITS = 16


class Definition(NamedTuple):
    fingerprint: str
    # The settings as JSON. SQL stands there as a hash, since a variable may hold a secret.
    settings: str


def define(subject: Subject, known_as: Mapping[str, str]) -> Definition:
    """Gives a check's definition. `known_as` has the first name of each renamed connection."""
    check: Check = subject.template if isinstance(subject, Pattern) else subject
    names = tuple(
        ", ".join(sorted(known_as.get(name, name) for name in side.connections))
        for side in check.sides
    )
    rules = check.rules
    strictness = rules.tolerance, rules.sums_share, rules.allow_dropped, rules.allow_under_way
    return _define(check.sides, names, check.columns, rules.calendar, *strictness)


def have_same_source_rows(fingerprint: str | None, other: str | None) -> bool:
    """Tells whether two definitions select the same source rows, and so share usual counts."""
    return (fingerprint or "")[:HEX_DIGITS] == (other or "")[:HEX_DIGITS]


# It is cached, since every page of the dashboard asks for the definitions of all checks.
@lru_cache(maxsize=10_000)
def _define(
    sides: tuple[Side, Side],
    connections: tuple[str, str],
    columns: tuple[ColumnRule, ...],
    calendar: Calendar,
    tolerance: Tolerance,
    sums_share: Fraction,
    allow_dropped: Tolerance,
    allow_under_way: Tolerance,
) -> Definition:
    source, target = (
        _rows(side, name, calendar) for side, name in zip(sides, connections, strict=True)
    )
    settings = _json(
        _given(
            source=source | _measures(sides[0]),
            target=target | _measures(sides[1]),
            columns={rule.name: said for rule in columns if (said := _column_rule(rule))},
            tolerance=_allowance(tolerance),
            sums_tolerance=sums_share != tolerance.share and str(sums_share),
            allow_dropped=_allowance(allow_dropped),
            allow_under_way=_allowance(allow_under_way),
        )
    )
    return Definition(_hash(_json(source)) + _hash(settings), settings)


def _rows(side: Side, connection: str, calendar: Calendar) -> dict[str, Any]:
    """Gives the settings that decide which rows a side has on each day and in each segment."""
    # A connection's schema is part of its place, and not of the definition.
    table = TableName(None, side.table.name) if side.table and side.inherits_schema else side.table
    csv = asdict(side.files.csv).items() - asdict(CsvOptions()).items() if side.files else ()
    rows = dict(csv) | _given(
        connection=None if side.files else connection,
        table=table and [part for part in table if part],
        query=side.query and _sql(side.query),
        files=side.files and side.files.typed,
        server=side.files and side.files.server,
        where=sorted(map(_sql, side.where)),
        deleted_column=sorted(side.deleted_column),
        latest_by=side.latest_by,
        versions_of=side.versions_of,
        count=side.count,
        by=side.by,
    )
    if not side.has_days:
        return rows
    # In a UTC calendar, times without a zone are read as UTC whether or not the file says so.
    stored_in = str(side.stored_in or "")
    return rows | _given(
        date_column=side.date_column,
        date_format=side.date_format,
        stored_in=None if calendar.is_utc and stored_in == "UTC" else stored_in,
        timezone=None if calendar.is_utc else str(calendar.zone),
        day_start=None if calendar.day_start == time(0) else f"{calendar.day_start:%H:%M}",
    )


def _measures(side: Side) -> dict[str, Any]:
    return _given(
        key="auto" if side.has_auto_key else side.key,
        sums=side.sums,
        compare="all" if side.compares_all else side.compare,
        ignore_columns=side.compares_all and sorted(side.ignore_columns),
    )


def _column_rule(rule: ColumnRule) -> dict[str, Any]:
    return _given(
        target=rule.target,
        source_sql=rule.source_sql and _sql(rule.source_sql),
        target_sql=rule.target_sql and _sql(rule.target_sql),
        within=rule.within and {rule.within.unit.value: f"{rule.within.amount:f}"},
    )


def _allowance(tolerance: Tolerance) -> dict[str, Any]:
    return _given(rows=tolerance.rows, share=tolerance.share and str(tolerance.share))


def _given(**settings: object) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value}


def _sql(text: str) -> str:
    return f"sha256:{_hash(text.strip().rstrip(';'))}"


def _json(settings: Mapping[str, Any]) -> str:
    return json.dumps(settings, sort_keys=True)


def _hash(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:HEX_DIGITS]
