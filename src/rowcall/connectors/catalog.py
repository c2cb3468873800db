"""Finds a connection's tables and their columns, asking once per schema and run."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from rowcall.config.document import did_you_mean
from rowcall.config.settings import Side, TableName
from rowcall.config.sql_text import bracketed
from rowcall.connectors.connector import Connector
from rowcall.connectors.relations import Constraints, Entry, Form, Relation
from rowcall.core.names import Names, pick
from rowcall.errors import ConnectionDownError, CountError, MissingTableError

T = TypeVar("T")


class Catalog:
    def __init__(self, connector: Connector) -> None:
        self.connector = connector
        self._expected: dict[str | None, set[str]] = defaultdict(set)
        self._answers: dict[object, Any] = {}
        self._lock = threading.RLock()

    def expect(self, tables: Iterable[TableName]) -> None:
        """Notes tables that will be asked for, so that one statement describes them all."""
        for schema, name in tables:
            self._expected[schema].add(name)

    def schemas(self) -> list[str]:
        return self._once(
            "schemas", lambda: self.connector.read_catalog(lambda reader: reader.schemas())
        )

    def entries(self, schema: str | None) -> dict[str, Entry]:
        return self._once(("entries", schema), lambda: self._list(schema))

    def names(self, schema: str | None) -> Names:
        return self._once(("names", schema), lambda: Names(self.entries(schema)))

    def relation(self, side: Side) -> Relation | None:
        """Describes a side's table or query. Gives None if the table provably does not exist."""
        if side.table:
            return self.table(side.table)
        sql = f"{bracketed(side.query or '')} rowcall_query"
        return Relation(label="the query", sql=sql, columns=self.connector.columns_of(sql))

    def table(self, table: TableName) -> Relation | None:
        entries = self.entries(table.schema)
        name = self.names(table.schema).pick(table.name)
        if name is None:
            return self._unlisted(table)
        described = self._once(("relations", table.schema), lambda: self._describe(table.schema))
        return described.get(name) or self._probe(entries[name])

    def constraints(self, table: TableName) -> Constraints | None:
        """Gives None for a view, and on an engine whose constraints are not read."""
        name = self.names(table.schema).pick(table.name)
        entry = self.entries(table.schema)[name] if name else None
        if not entry or entry.form is Form.VIEW:
            return None
        return self.connector.read_catalog(lambda reader: reader.constraints(entry))

    def has_column(self, tables: Iterable[TableName], names: tuple[str, ...]) -> bool:
        """Tells whether any table of the run has one of these columns, or may have."""

        def has(table: TableName) -> bool:
            try:
                relation = self.table(table)
                return relation is not None and any(map(relation.find, names))
            except ConnectionDownError:
                raise
            except CountError:
                return True

        return self._once(("column", names), lambda: any(map(has, tables)))

    def _unlisted(self, table: TableName) -> Relation | None:
        """Tries to read a table that the catalogue does not list.

        A catalogue may hide what the role cannot read, so only the engine's refusal proves that the
        table is missing.
        """
        catalog, schema = self._home(table.schema)
        try:
            return self._probe(Entry(schema, table.name, catalog=catalog))
        except MissingTableError:
            return None

    def _sql(self, entry: Entry) -> str:
        spelling = self.connector.spelling
        if entry.catalog:
            return ".".join(map(spelling.quote, (entry.catalog, entry.schema or "", entry.name)))
        return spelling.qualified(entry.schema, entry.name)

    def _probe(self, entry: Entry) -> Relation:
        qualified = self._sql(entry)
        columns = self.connector.columns_of(qualified)
        sql = self.connector.spelling.unshadowed(qualified, entry.name, columns)
        return Relation(label=entry.name, sql=sql, columns=columns)

    def _list(self, schema: str | None) -> dict[str, Entry]:
        catalog, exact = self._home(schema)
        entries = self.connector.read_catalog(
            lambda reader: (
                reader.entries_in(catalog, exact) if catalog and exact else reader.entries(exact)
            )
        )
        return {entry.name: entry for entry in entries}

    def _home(self, schema: str | None) -> tuple[str | None, str | None]:
        """Reads what stands before a table's name: another database, if any, and the schema."""
        if not schema:
            return None, None
        spelling = self.connector.spelling
        schemas = self.schemas()
        catalog, has_dot, own = schema.partition(".")
        if has_dot and not pick(schema, schemas):
            if catalog.casefold() == spelling.own_catalog.casefold():
                schema = own
            elif spelling.reaches_other_catalogs:
                return catalog, own
            else:
                raise CountError(
                    f"There is no schema {schema}, and this engine cannot read another database; "
                    f"write schema.name, and give {catalog} a connection of its own"
                )
        if found := pick(schema, schemas):
            return None, found
        hint = did_you_mean(schema, schemas) or " Check the key schema, and the role's rights"
        raise CountError(f"There is no schema {schema} that this role can see.{hint}")

    def _describe(self, schema: str | None) -> dict[str, Relation]:
        closest = self.names(schema).closest
        expected = {name for wanted in self._expected[schema] for name in closest(wanted)}
        entries = [
            entry
            for entry in self.entries(schema).values()
            if entry.name in expected and not entry.catalog
        ]
        if not entries:
            return {}
        try:
            relations = self.connector.read_catalog(lambda reader: reader.relations(entries))
        except ConnectionDownError:
            raise
        except CountError:
            # One bad table must not stop the others: each is then probed by itself.
            return {}
        return {relation.label: relation for relation in relations}

    def _once(self, key: object, ask: Callable[[], T]) -> T:
        """Remembers an answer. A failure is remembered too, or each table would wait for it."""
        with self._lock:
            if key not in self._answers:
                try:
                    self._answers[key] = ask()
                except CountError as error:
                    self._answers[key] = error
        answer: T = self._answers[key]
        if isinstance(answer, CountError):
            raise answer.with_traceback(None)
        return answer
