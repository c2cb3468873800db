"""Finds the settings that make a check count only the current rows of a loader's table."""

from collections.abc import Sequence

import sqlalchemy as sa

from rowcall.config.globs import matches
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Kind, Relation
from rowcall.core.names import is_among
from rowcall.measure.dataset import Dataset
from rowcall.onboarding.loaders import LAYOUTS, Layout
from rowcall.onboarding.trial import Keys


def layouts_of(copy: Relation, source: Relation) -> list[Layout]:
    """Tells by the columns that the source lacks which loaders have filled a table."""
    added = [column.name for column in copy.columns if not copy.partner(column, source)]
    return [one for one in LAYOUTS if any(matches(name, one.columns) for name in added)]


def current_rows(copy: Dataset, layouts: Sequence[Layout], key: Sequence[str]) -> Keys:
    """Gives the `where` and `latest_by` that the table needs, if any.

    Delete marks are not among them, since the file names those once, under `defaults`.
    """
    spelling, find = copy.spelling, copy.relation.find
    tests: list[Expression] = []
    versions: list[Column] = []
    for layout in layouts:
        if layout.is_current and (flag := find(layout.is_current)):
            is_boolean = flag.kind is Kind.BOOLEAN and spelling.has_booleans
            tests.append(spelling.column(flag) == (sa.true() if is_boolean else 1))
        if layout.operation and (change := find(layout.operation[0])):
            tests.append(sa.func.coalesce(spelling.column(change), "") != layout.operation[1])
        versions += filter(None, map(find, layout.versions))
    keys: Keys = {"where": spelling.sql_of(sa.and_(*tests))} if tests else {}
    versions = [column for column in versions if column.kind is not Kind.TEXT]
    if versions and key and _keeps_versions(copy, key, layouts):
        names = [column.name for column in versions]
        keys["latest_by"] = names if len(names) > 1 else names[0]
    return keys


def _keeps_versions(copy: Dataset, key: Sequence[str], layouts: Sequence[Layout]) -> bool:
    """Tells whether some key has rows that differ in more than when they were loaded.

    Rows that are alike may be a double load, which latest_by would hide.
    """
    spelling, own = copy.spelling, [one for layout in layouts for one in layout.columns]
    marks = [mark for layout in layouts for mark in layout.marks]
    marks += [layout.operation[0] for layout in layouts if layout.operation]
    tests: list[Expression] = []
    for column in copy.relation.columns:
        is_data = is_among(column.name, marks) or not matches(column.name, own)
        if column.kind is Kind.OTHER or column.is_pseudo or not is_data:
            continue
        value = spelling.column(column)
        tests.append(sa.func.count(value).between(1, sa.func.count() - 1))
        if column.kind is Kind.BOOLEAN:
            tests.append(sa.func.count(value.distinct()) > 1)
        else:
            tests.append(sa.func.min(value) < sa.func.max(value))
    if not tests:
        return False
    statement = (
        copy.select(sa.literal_column("1").label(copy.alias("one")))
        .group_by(*(spelling.column(copy.relation.column(name)) for name in key))
        .having(sa.or_(*tests))
    )
    return bool(copy.rows(spelling.render(statement.limit(1))))
