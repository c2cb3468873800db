"""Refuses a check whose two sides are the same rows read the same way, since it cannot fail."""

import os
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

from rowcall.config.connection import Connection
from rowcall.config.file_settings import real_path
from rowcall.config.places import DEFAULT_PORTS
from rowcall.config.settings import Check, Side
from rowcall.config.urls import FILE_DATABASES
from rowcall.connectors.connections import Connections
from rowcall.connectors.connector import Connector
from rowcall.connectors.relations import Relation
from rowcall.errors import CountError, SelfComparisonError
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.shards import Shard

WITH_A_DATABASE_PER_LOGIN = ("clickhousedb", "mssql", "snowflake")


class _ShardOfSide(NamedTuple):
    """A shard as the file gives it, and as it was looked up."""

    side: Side
    shard: Shard


def refuse_self_comparison(
    check: Check, datasets: tuple[Dataset, Dataset], connections: Connections
) -> None:
    """Raises if both sides are one. Where that is in doubt, they are taken to differ."""
    source, target = datasets
    ours, theirs = (
        [_ShardOfSide(*both) for both in zip(side.shards, dataset.shards, strict=True)]
        for side, dataset in zip(check.sides, datasets, strict=True)
    )
    for first, second in (*combinations(ours, 2), *combinations(theirs, 2)):
        if _are_same(first, second, connections):
            raise CountError(
                f"The shards {first.shard.name} and {second.shard.name} have the same rows, which "
                "would be counted twice; take one out"
            )
    if check.source.files and check.target.files:
        what = "files"
        is_same = _are_same_files(check, source.relation, target.relation)
    else:
        what = "table" if check.source.table else "query"
        is_same = any(_are_same(*both, connections) for both in product(ours, theirs))
    if is_same and _how_it_is_read(source) == _how_it_is_read(target):
        raise SelfComparisonError(
            f"Source and target are the same {what}, read the same way, so this check could "
            "never fail; point one side at the copy"
        )


def _are_same_files(check: Check, source: Relation, target: Relation) -> bool:
    """Tells whether two patterns are spelt alike, or find the same files on each day."""
    files = [side.files for side in check.sides if side.files]
    patterns = {real_path(pattern.location) for pattern in files}
    ours, theirs = (
        {(day, real_path(path)) for day, paths in relation.paths.items() for path in paths}
        for relation in (source, target)
    )
    are_read_alike = files[0].csv == files[1].csv and files[0].server == files[1].server
    return are_read_alike and (len(patterns) == 1 or (ours == theirs and bool(ours)))


def _are_same(first: _ShardOfSide, second: _ShardOfSide, connections: Connections) -> bool:
    ours = first.shard.connector
    theirs = second.shard.connector
    return (
        # This cheap test comes first, since it is false for nearly every check.
        ours.place.server == theirs.place.server
        and _address(*first, connections) == _address(*second, connections)
        and not _may_see_other_rows(ours, theirs)
    )


def _address(side: Side, shard: Shard, connections: Connections) -> tuple[object, ...]:
    """Says which table or query a side reads, however its connection and its name are spelt."""
    place = shard.connector.place
    relation = shard.relation
    if place.engine in FILE_DATABASES:
        place = replace(place, database=os.path.realpath(place.database))
    if not side.table:
        return place, relation.sql
    entry = connections.catalog(side.connection).entries(side.table.schema).get(relation.label)
    schema = entry.schema if entry else side.table.schema
    return *place.resolve(schema), entry and entry.catalog, relation.label


def _may_see_other_rows(source: Connector, target: Connector) -> bool:
    """Tells whether two connections to what looks like one place may still give other rows."""
    ours = source.connection
    theirs = target.connection
    place = source.place
    other_login = ours.url.username != theirs.url.username
    other_arguments = _arguments(ours) != _arguments(theirs)
    if place.engine in FILE_DATABASES:
        return False
    # The login or the arguments may decide which rows a row policy shows. On an unknown engine they
    # may also decide the database or the schema.
    if ours.row_security or theirs.row_security or place.engine not in DEFAULT_PORTS:
        return other_login or other_arguments
    database_goes_by_login = not place.database and place.engine in WITH_A_DATABASE_PER_LOGIN
    return (other_login and database_goes_by_login) or (other_arguments and not place.host)


def _arguments(connection: Connection) -> dict[str, object]:
    return {**connection.url.query, **connection.connect_args}


def _how_it_is_read(dataset: Dataset) -> tuple[object, ...]:
    """Gives the settings in effect. A delete mark that names no column, say, is not among them."""
    dates = dataset.dates
    zone = dates and dates.depends_on_zone and str(dates.stored_in or "UTC")
    return (
        dates and (dates.column.name, dates.date_format, zone),
        (dataset.weight, dataset.latest_by),
        {dataset.spelling.sql_of(test) for test in dataset.filters},
        [dataset.spelling.value_of(field.column) for field in dataset.fields],
        [dataset.spelling.value_of(total.column) for total in dataset.sums],
    )
