"""Finds the schemas of a source that have tables, and that no check reads."""

from collections.abc import Iterable
from contextlib import suppress

from rowcall.audit.schema import is_own_object
from rowcall.config.globs import matches
from rowcall.config.places import Place
from rowcall.config.settings import TableName
from rowcall.connectors.catalog import Catalog
from rowcall.connectors.relations import Form
from rowcall.errors import CountError

# Engines and their extensions keep these for themselves.
SYSTEM_SCHEMAS = (
    "information_schema",
    "mysql",
    "performance_schema",
    "pg_*",
    "sys",
    "system",
    "_timescaledb_*",
)
# Each schema costs a statement. Any beyond these are named without listing their tables.
MOST_SCHEMAS_LISTED = 50


def listed(catalog: Catalog, schema: str | None) -> dict[str, Form]:
    """Gives the tables and views of a schema that a pattern would find."""
    return {
        name: entry.form
        for name, entry in catalog.entries(schema).items()
        if entry.form is not Form.PART and not is_own_object(name)
    }


def unchecked_schemas(source: Catalog, checked: Iterable[tuple[Catalog, TableName]]) -> list[str]:
    """`checked` has the tables of both sides, since a target may lie in the source's database."""
    homes = {_home(catalog, table) for catalog, table in checked}
    others = [
        schema
        for schema in sorted(source.schemas())
        if not matches(schema, SYSTEM_SCHEMAS) and _address(source, schema) not in homes
    ]
    # Not every engine says which schema is the role's own. That one is then known by its tables.
    is_default_unknown = _address(source, None)[1] == "" and _address(source, None) in homes

    def has_unchecked_tables(schema: str) -> bool:
        try:
            tables = listed(source, schema)
            is_the_default = is_default_unknown and tables == listed(source, None)
        except CountError:
            return True
        return Form.TABLE in tables.values() and not is_the_default

    first = filter(has_unchecked_tables, others[:MOST_SCHEMAS_LISTED])
    return [*first, *others[MOST_SCHEMAS_LISTED:]]


def _home(catalog: Catalog, table: TableName) -> tuple[Place, str]:
    """Says where a table lies, which a search path may decide."""
    schema = table.schema
    with suppress(CountError):
        if name := catalog.names(schema).pick(table.name):
            schema = catalog.entries(schema)[name].schema
    return _address(catalog, schema)


def _address(catalog: Catalog, schema: str | None) -> tuple[Place, str]:
    place, name = catalog.connector.place.resolve(schema)
    return place, name.casefold()
