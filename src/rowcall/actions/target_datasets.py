"""Names the targets of checks as OpenLineage does, so that a catalogue knows them again."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rowcall.config.file_settings import Files
from rowcall.config.places import Place
from rowcall.config.settings import Check, Config, TableName
from rowcall.config.urls import FILE_DATABASES
from rowcall.connectors.connections import Connections
from rowcall.connectors.files.file_paths import Search
from rowcall.connectors.relations import Entry
from rowcall.errors import CountError

SCHEMES = {"postgresql": "postgres", "clickhousedb": "clickhouse"}
# Where a table lies if neither the file nor the server says.
USUAL_SCHEMAS = {
    "clickhousedb": "default",
    "databricks": "default",
    "mssql": "dbo",
    "postgresql": "public",
    "redshift": "public",
    "snowflake": "public",
}
# A Redshift cluster's host has its name, an id and its region.
REDSHIFT_HOST = re.compile(r"([^.]+)\.[^.]+\.([^.]+)\.redshift(?:-serverless)?\.amazonaws\.com")


class DatasetName(NamedTuple):
    namespace: str
    name: str


def target_datasets(
    checks: Iterable[Check], config: Config, connections: Connections
) -> dict[str, list[DatasetName]]:
    """Gives each check a dataset for each shard of its target. A query is no dataset."""
    found: dict[str, list[DatasetName]] = {}
    for check in checks:
        datasets = found.setdefault(check.name, [])
        for shard in check.target.shards:
            if shard.files:
                datasets.append(of_files(shard.files))
            elif shard.table:
                entry = _entry(connections, shard.connection, shard.table)
                datasets.append(of_table(Place.of(config.connections[shard.connection]), entry))
    return found


def _entry(connections: Connections, connection: str, table: TableName) -> Entry:
    """Gives a table as the run has found it spelt, or else as the file has it."""
    with suppress(CountError):
        catalog = connections.catalog(connection)
        if name := catalog.names(table.schema).pick(table.name):
            return catalog.entries(table.schema)[name]
    database, _, schema = (table.schema or "").rpartition(".")
    return Entry(schema or None, table.name, catalog=database or None)


def of_table(place: Place, entry: Entry) -> DatasetName:
    place, schema = place.resolve(entry.schema)
    schema = schema or USUAL_SCHEMAS.get(place.engine, "")
    database = entry.catalog or dict(place.details).get("catalog", place.database)
    if place.engine == "bigquery":
        database = entry.catalog or place.host
    elif place.engine in FILE_DATABASES:
        database = Path(place.database).stem
    name = ".".join(filter(None, [database, schema, entry.name]))
    return DatasetName(_namespace(place), name.upper() if place.engine == "snowflake" else name)


def _namespace(place: Place) -> str:
    scheme = SCHEMES.get(place.engine, place.engine)
    if place.engine == "bigquery":
        return scheme
    if place.engine in FILE_DATABASES:
        return f"{scheme}://{place.database}"
    host = REDSHIFT_HOST.sub(r"\1.\2", place.host) or "localhost"
    host = f"[{host}]" if ":" in host else host.removesuffix(".snowflakecomputing.com")
    has_port = place.port and place.engine not in ("snowflake", "databricks")
    return f"{scheme}://{host}:{place.port}" if has_port else f"{scheme}://{host}"


def of_files(files: Files) -> DatasetName:
    """Names files by their path, up to its first part with a wildcard or the date."""
    if files.is_in_a_catalog:
        return DatasetName("iceberg", files.typed)
    path = Search.of(files, None).path
    if not files.bucket:
        return DatasetName("file", os.path.normpath(path))
    return DatasetName(files.bucket, path.removeprefix(files.bucket).lstrip("/") or "/")
