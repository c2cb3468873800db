"""The configuration as the rest of rowcall sees it: checked, with every default filled in."""

import glob
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta, tzinfo
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import URL

from rowcall.core.days import Calendar
from rowcall.core.results import Verdict
from rowcall.core.rules import Rules
from rowcall.core.schedule import Schedule
from rowcall.redaction import secrets_in

PLACEHOLDER = "{table}"
DATE_IN_PATH = re.compile(r"\{date(?::([^}]*))?\}")


def matches(name: str, patterns: Sequence[str]) -> bool:
    folded = name.casefold()
    return any(folded == p.casefold() or fnmatchcase(folded, p.casefold()) for p in patterns)


class TableName(NamedTuple):
    schema: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@dataclass(frozen=True, kw_only=True)
class Connection:
    name: str
    # A URL shows its password only on request.
    url: URL
    schema: str | None = None
    stored_in: tzinfo | None = None
    timeout: timedelta = timedelta(minutes=5)
    max_queries: int = 2
    row_security: bool = False
    connect_args: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def secrets(self) -> list[str]:
        arguments = {**self.url.query, **self.connect_args}
        return [str(self.url.password or ""), *secrets_in(arguments)]


# The connection of sides that count files.
LOCAL_FILES = Connection(name="local files", url=URL.create("files"), timeout=timedelta(minutes=30))


@dataclass(frozen=True, kw_only=True)
class CsvOptions:
    """What is None is read from the file."""

    delimiter: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    header: bool | None = None


@dataclass(frozen=True)
class Files:
    folder: Path
    pattern: str
    csv: CsvOptions

    @property
    def has_date(self) -> bool:
        return bool(DATE_IN_PATH.search(self.pattern))


@dataclass(frozen=True, kw_only=True)
class Side:
    """Exactly one of `table`, `query` and `files` is set."""

    role: str
    connection: str
    table: TableName | None = None
    query: str | None = None
    files: Files | None = None
    date_column: tuple[str, ...] = ()
    date_format: str | None = None
    stored_in: tzinfo | None = None
    where: tuple[str, ...] = ()
    deleted_column: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    sums: tuple[str, ...] = ()

    @property
    def has_days(self) -> bool:
        return bool(self.date_column or (self.files and self.files.has_date))

    def for_table(self, table: str) -> "Side":
        """With its templates filled in."""
        if self.files:
            pattern = self.files.pattern.replace(PLACEHOLDER, glob.escape(table))
            return replace(self, files=replace(self.files, pattern=pattern))
        if self.table is None:
            return self
        name = self.table.name.replace(PLACEHOLDER, table)
        return replace(self, table=self.table._replace(name=name))


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    source: Side
    target: Side
    rules: Rules
    # The name under which a pattern found the table; None if the check is written out.
    found_as: str | None = None

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.source, self.target

    @property
    def has_days(self) -> bool:
        """As far as the file says: a table that a pattern finds may have no date column."""
        return self.source.has_days


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """Stands for one check per matching table. In `template`, {table} is not yet filled in."""

    tables: tuple[str, ...]
    exclude: tuple[str, ...]
    template: Check
    # Every page of the dashboard asks for all of them again.
    _made: dict[str, Check] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def name(self) -> str:
        """What its own errors are stored under."""
        return self.name_for(",".join(self.tables))[:200]

    def name_for(self, table: str) -> str:
        return self.template.name.replace(PLACEHOLDER, table)

    def covers(self, table: str) -> bool:
        return matches(table, self.tables) and not matches(table, self.exclude)

    def check_for(self, table: str) -> Check:
        if table not in self._made:
            self._made[table] = self._make(table)
        return self._made[table]

    def _make(self, table: str) -> Check:
        return Check(
            name=self.name_for(table),
            source=self.template.source.for_table(table),
            target=self.template.target.for_table(table),
            rules=self.template.rules,
            found_as=table,
        )


@dataclass(frozen=True, kw_only=True)
class Destination:
    url: str = field(repr=False)
    verdicts: frozenset[Verdict]
    tables: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Config:
    path: Path
    project: str
    calendar: Calendar
    schedule: Schedule
    audit: Connection
    connections: Mapping[str, Connection]
    checks: Sequence[Check]
    patterns: Sequence[Pattern]
    alerts: Sequence[Destination]
    heartbeat: str | None = field(repr=False)
    public_url: str | None

    @property
    def entries(self) -> list[Check]:
        """One for each entry under checks: of a pattern, its template."""
        return [*self.checks, *(pattern.template for pattern in self.patterns)]

    def check_named(self, name: str) -> Check | None:
        """The check that is written out, or that a pattern would make, under this name."""
        for check in self.checks:
            if check.name == name:
                return check
        for pattern in self.patterns:
            prefix, _, suffix = pattern.template.name.partition(PLACEHOLDER)
            table = name.removeprefix(prefix).removesuffix(suffix)
            if pattern.name_for(table) == name and pattern.covers(table):
                return pattern.check_for(table)
        return None

    @property
    def connections_in_use(self) -> set[str]:
        return {side.connection for check in self.entries for side in check.sides}
