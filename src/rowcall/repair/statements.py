"""Writes the statements on one table. Each holds only while its rows are as they were seen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from rowcall.connectors.relations import Column, Kind
from rowcall.measure.equality.texts import UUID_TEXT
from rowcall.repair.dialects.base import Stored
from rowcall.repair.plain_copy import PlainCopy

# A row's values, by the names of the target's columns.
Values = Mapping[str, Stored]
# A temporary table. It has the number of each table whose old rows without a key are all there.
UNCHANGED = "rowcall_unchanged"


@dataclass(frozen=True)
class Statements:
    copy: PlainCopy
    # The table's place in the script.
    number: int

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.copy.relation.columns}

    @cached_property
    def _searched(self) -> set[str]:
        """The columns by which an index may find a row."""
        relation = self.copy.relation
        key = self.copy.pair.target.key
        names = key.names if key and not key.is_makeshift else ()
        return {
            *names,
            *relation.primary_key,
            *(column.name for column in relation.columns if column.indexed),
        }

    def seen(self, row: Values) -> str:
        """Gives the test for the rows that still are as this one was fetched."""
        tests = self._narrowing(row)
        tests += [
            self.copy.dialect.is_as_seen(self._columns[name], value) for name, value in row.items()
        ]
        return _all_of(tests)

    def like(self, row: Values) -> str:
        """Gives the test for the rows that have these values, once they are written."""
        tests = self._narrowing(row)
        tests += [
            self.copy.dialect.holds(self._columns[name], value) for name, value in row.items()
        ]
        return _all_of(tests)

    def with_key(self, key: Values) -> str:
        """Gives the test for the rows with this key. A UUID is looked for in either case."""
        in_upper_case = {name: _if_a_uuid(value, upper=True) for name, value in key.items()}
        in_lower_case = {name: _if_a_uuid(value, upper=False) for name, value in key.items()}
        others = (other for other in (in_upper_case, in_lower_case) if other != key)
        return any_of(map(self.like, (key, *others)))

    def _narrowing(self, row: Values) -> list[str]:
        dialect = self.copy.dialect
        tests = (
            dialect.narrows_to(self._columns[name], row[name])
            for name in row
            if name in self._searched
        )
        return list(filter(None, tests))

    def there_are(self, rows: int, test: str) -> str:
        return f"{self.copy.dialect.count(self.copy.relation, test)} = {rows}"

    @property
    def enlist(self) -> str:
        return f"INSERT INTO {UNCHANGED} VALUES ({self.number})"

    def strike_off_unless_there_are(self, rows: int, test: str) -> str:
        found = self.copy.dialect.count(self.copy.relation, test)
        return f"DELETE FROM {UNCHANGED}\nWHERE table_number = {self.number} AND {found} < {rows}"

    @property
    def all_were_found(self) -> str:
        return f"EXISTS (SELECT 1 FROM {UNCHANGED} WHERE table_number = {self.number})"

    @property
    def outcome(self) -> str:
        """Tells whoever applies the script whether the rows without a key were left alone."""
        table = self.copy.relation.label
        text = partial(self.copy.dialect.literal, Column("", Kind.TEXT))
        as_seen = text(f"{table} was as seen.")
        changed = text(f"{table} has changed since, so its rows without a key were left alone.")
        return f"SELECT CASE WHEN {self.all_were_found}\nTHEN {as_seen}\nELSE {changed} END AS note"

    def there_is_none(self, test: str) -> str:
        return f"NOT EXISTS (SELECT 1 FROM {self.copy.relation.sql} WHERE {test})"

    def insert(self, row: Values, guard: str) -> str:
        dialect = self.copy.dialect
        names = ", ".join(dialect.name(self._columns[name]) for name in row)
        overrides = any(name in self.copy.traits.fixed_identities for name in row)
        overriding = " OVERRIDING SYSTEM VALUE" if overrides else ""
        values = ", ".join(dialect.literal(self._columns[name], row[name]) for name in row)
        return (
            f"INSERT INTO {self.copy.relation.sql} ({names}){overriding}\n"
            f"SELECT {values}{dialect.from_nothing}\nWHERE {guard}"
        )

    def update(self, changes: Values, test: str) -> str:
        dialect = self.copy.dialect
        settings = [
            f"{dialect.name(self._columns[name])} = {dialect.literal(self._columns[name], value)}"
            for name, value in changes.items()
        ]
        # A self-updating column is set to itself, or the server would give it the current time.
        settings += [
            f"{dialect.name(column)} = {dialect.name(column)}"
            for column in self._self_updating
            if column.name not in changes
        ]
        return f"UPDATE {self.copy.relation.sql} SET {', '.join(settings)}\nWHERE {test}"

    @cached_property
    def _self_updating(self) -> Sequence[Column]:
        return [
            column for column in self.copy.written if column.name in self.copy.traits.self_updating
        ]

    def delete(self, test: str) -> str:
        return f"DELETE FROM {self.copy.relation.sql}\nWHERE {test}"

    def delete_copies(self, test: str, guard: str, rows: int) -> str:
        """Deletes so many of the rows that pass `test`, and leaves the others."""
        relation = self.copy.relation
        return self.copy.dialect.delete_some(relation, test, guard, rows)


def any_of(tests: Iterable[str]) -> str:
    different = list(dict.fromkeys(tests))
    if len(different) == 1:
        return different[0]
    return "(" + " OR ".join(f"({test})" for test in different) + ")"


def _all_of(tests: Sequence[str]) -> str:
    """Brackets a long list in groups, since SQLite and DuckDB limit an expression's depth."""
    most = 100
    if len(tests) <= most:
        return " AND ".join(tests)
    return _all_of([f"({_all_of(tests[n : n + most])})" for n in range(0, len(tests), most)])


def _if_a_uuid(value: Stored, *, upper: bool) -> Stored:
    if not isinstance(value, str) or not UUID_TEXT.fullmatch(value):
        return value
    return value.upper() if upper else value.lower()
