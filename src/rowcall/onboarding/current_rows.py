"""Finds the keys with which only the current rows of a loader's table are counted."""

from collections.abc import Sequence

import sqlalchemy as sa

from rowcall.config.settings import matches
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Kind, Relation
from rowcall.measure.dataset import Dataset
from rowcall.onboarding.loaders import LAYOUTS, Layout
from rowcall.onboarding.trial import Keys


def layouts_of(copy: Relation, source: Relation) -> list[Layout]:
    """Tells by the columns that the source lacks which loaders have filled a table."""
    added = [column.name for column in copy.columns if not copy.partner(column, source)]
    return [one for one in LAYOUTS if any(matches(name, one.columns) for name in added)]


def current_rows(copy: Dataset, layouts: Sequence[Layout], key: Sequence[str]) -> Keys:
    """Gives `where` and `latest_by` as far as they are needed. Delete marks are said for all."""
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
    # In a table that is kept merged, latest_by would hide a row that was loaded twice.
    if versions and key and _has_older_versions(copy, key, versions[0]):
        keys["latest_by"] = versions[0].name
    return keys


def _has_older_versions(copy: Dataset, key: Sequence[str], version: Column) -> bool:
    spelling = copy.spelling
    order = spelling.column(version)
    some_have_none = sa.func.count(order).between(1, sa.func.count() - 1)
    statement = (
        copy.select(sa.literal_column("1").label(copy.alias("one")))
        .group_by(*(spelling.column(copy.relation.column(name)) for name in key))
        .having(sa.or_(sa.func.min(order) < sa.func.max(order), some_have_none))
    )
    return bool(copy.rows(spelling.render(statement.limit(1))))
