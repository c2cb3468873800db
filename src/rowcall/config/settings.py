"""The configuration and its checks as the rest of rowcall sees them, with defaults filled in."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import ClassVar, NamedTuple

from rowcall.config.columns import ColumnRule, Renames
from rowcall.config.connection import Connection
from rowcall.config.destinations import Destination
from rowcall.config.file_settings import Files
from rowcall.config.globs import HOP_MARK, matches
from rowcall.core.days import Calendar
from rowcall.core.model.rules import Rules
from rowcall.core.names import is_among
from rowcall.core.schedule import Timetable
from rowcall.redaction import without_passwords

PLACEHOLDER = "{table}"
# The most characters in a name that the audit stores, such as a check's or a project's.
MAX_NAME = 200


class TableName(NamedTuple):
    schema: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


class ShardConnection(NamedTuple):
    """A further connection of a side whose rows are spread over several."""

    connection: str
    # The connection's schema, which applies if the side's table names none.
    schema: str | None


@dataclass(frozen=True, kw_only=True)
class Side:
    """What a check counts on one side. Exactly one of `table`, `query` and `files` is set."""

    role: str
    # Its name, if it is a stage of a chain.
    stage: str | None = None
    connection: str
    # The connections whose rows are added to those of `connection`.
    other_shards: tuple[ShardConnection, ...] = ()
    table: TableName | None = None
    # Whether the table's schema is the connection's, because the check names none.
    inherits_schema: bool = False
    query: str | None = None
    files: Files | None = None
    date_column: tuple[str, ...] = ()
    date_format: str | None = None
    stored_in: tzinfo | None = None
    where: tuple[str, ...] = ()
    deleted_column: tuple[str, ...] = ()
    # For a change log: the columns that order a row's versions, and those that identify the row.
    # The latter are empty if the key is `auto`.
    latest_by: tuple[str, ...] = ()
    versions_of: tuple[str, ...] = ()
    # The column that says how many rows each row stands for.
    count: str | None = None
    by: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    # Whether its key is the source's primary key, whatever that turns out to be.
    has_auto_key: bool = False
    sums: tuple[str, ...] = ()
    updated_column: tuple[str, ...] = ()
    # The columns whose values are compared: those that it names, or all but the ignored ones.
    compare: tuple[str, ...] = ()
    compares_all: bool = False
    ignore_columns: tuple[str, ...] = ()
    # The SQL of the rules of columns. Only the reader of files is given it.
    column_sql: tuple[str, ...] = ()

    @property
    def connections(self) -> list[str]:
        return [self.connection, *(shard.connection for shard in self.other_shards)]

    @property
    def shards(self) -> list["Side"]:
        """This side as each of its connections has it."""
        own = [replace(self, other_shards=())] if self.other_shards else [self]
        for name, schema in self.other_shards:
            table = self.table
            if table and self.inherits_schema:
                table = table._replace(schema=schema)
            own.append(replace(own[0], connection=name, table=table))
        return own

    @property
    def named_columns(self) -> tuple[str, ...]:
        """The columns that it must have, apart from its dates and those that it only compares."""
        weight = filter(None, [self.count])
        return *self.by, *self.key, *self.sums, *self.latest_by, *self.versions_of, *weight

    def without_keys_or_values(self) -> "Side":
        return replace(
            self, key=(), has_auto_key=False, compare=(), compares_all=False, ignore_columns=()
        )

    @property
    def compares_values(self) -> bool:
        return bool(self.compare or self.compares_all)

    def compares(self, column: str) -> bool:
        if self.compares_all:
            return not matches(column, self.ignore_columns)
        return is_among(column, self.compare)

    @property
    def has_key(self) -> bool:
        return bool(self.key or self.has_auto_key)

    @property
    def has_days(self) -> bool:
        return bool(self.date_column or (self.files and self.files.has_date))

    def for_table(self, table: str) -> "Side":
        """Gives this side with {table} filled in."""
        if self.files:
            typed = self.files.typed.replace(PLACEHOLDER, glob.escape(table))
            return replace(self, files=replace(self.files, typed=typed))
        if self.table is None:
            return self
        name = self.table.name.replace(PLACEHOLDER, table)
        return replace(self, table=self.table._replace(name=name))


class Labels(NamedTuple):
    """What the file says about a check for people. None of it changes what is measured."""

    owner: str | None = None
    tags: tuple[str, ...] = ()
    description: str | None = None

    def fit(self, owners: Sequence[str], tags: Sequence[str]) -> bool:
        """Tells whether it has one of these owners and one of these tags, where any are given."""
        is_owned = not owners or bool(self.owner and matches(self.owner, owners))
        return is_owned and (not tags or any(matches(tag, tags) for tag in self.tags))


class Hop(NamedTuple):
    """Where a check lies in a chain of stages."""

    chain: str
    # The names of the stages from the first to the one that this hop leads to.
    path: tuple[str, ...]
    # The names of the stages after that. Where the chain forks, those of the first branch.
    later: tuple[str, ...]
    # The first stage, whose primary key `auto` stands for at every hop.
    origin: Side
    # What the hops before it have renamed.
    renames: Renames = ()

    def name_of(self, stage: str) -> str:
        return f"{self.chain}{HOP_MARK}{stage}"

    @property
    def earlier(self) -> list[str]:
        """The names of the hops that lead up to it."""
        return list(map(self.name_of, self.path[1:-1]))


@dataclass(frozen=True, kw_only=True)
class Check:
    """One comparison of a source with a target."""

    name: str
    renamed_from: str | None = None
    source: Side
    target: Side
    rules: Rules
    columns: tuple[ColumnRule, ...] = ()
    # Whether other tables have the same `columns`, so that this one need not have each of them.
    shares_columns: bool = False
    labels: Labels = field(default_factory=Labels)
    # The name under which a pattern found the table; None if the check is written out.
    found_as: str | None = None
    hop: Hop | None = None

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.source, self.target

    @property
    def origin(self) -> Side:
        """The side whose primary key `auto` stands for."""
        is_asked = any(
            side.has_auto_key or (side.latest_by and not side.versions_of) for side in self.sides
        )
        return self.hop.origin if self.hop and self.hop.earlier and is_asked else self.source

    @property
    def has_days(self) -> bool:
        """Whether the file gives it days. A table that a pattern finds may lack the column."""
        return self.source.has_days

    @property
    def connections(self) -> set[str]:
        return {*self.source.connections, *self.target.connections, self.origin.connection}

    @property
    def has_a_file_a_day(self) -> bool:
        return any(side.files and side.files.has_date for side in self.sides)

    def has_started(self, now: datetime) -> bool:
        """Whether a day from `since` on has ended yet."""
        return not self.has_days or self.rules.first_day(now) < self.rules.calendar.day_of(now)


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """Stands for one check per matching table. In `template`, {table} is not yet filled in."""

    tables: tuple[str, ...]
    exclude: tuple[str, ...]
    template: Check
    # Its own errors are stored like a check's, so it has the attributes that are read of one.
    has_days: ClassVar[bool] = False
    found_as: ClassVar[str] = ""
    hop: ClassVar[None] = None
    # The checks made so far, by table, since every page of the dashboard asks for all of them.
    _made: dict[str, Check] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def name(self) -> str:
        """The name under which its failures to list tables are stored."""
        return self.name_for(",".join(self.tables))[:MAX_NAME]

    @property
    def renamed_from(self) -> str | None:
        former = self.template.renamed_from
        return former and former.replace(PLACEHOLDER, ",".join(self.tables))[:MAX_NAME]

    @property
    def rules(self) -> Rules:
        return self.template.rules

    @property
    def labels(self) -> Labels:
        return self.template.labels

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.template.sides

    @property
    def connections(self) -> set[str]:
        return self.template.connections

    def has_started(self, now: datetime) -> bool:
        return self.template.has_started(now)

    def name_for(self, table: str) -> str:
        return self.template.name.replace(PLACEHOLDER, table)

    def covers(self, table: str) -> bool:
        return matches(table, self.tables) and not matches(table, self.exclude)

    def check_for(self, table: str) -> Check:
        if table not in self._made:
            self._made[table] = self._make(table)
        return self._made[table]

    def check_by(self, template: str, name: str) -> Check | None:
        """Finds the check of the table that turns this template into this name."""
        prefix, _, suffix = template.partition(PLACEHOLDER)
        table = name.removeprefix(prefix).removesuffix(suffix)
        fits = template.replace(PLACEHOLDER, table) == name and self.covers(table)
        return self.check_for(table) if fits else None

    def _make(self, table: str) -> Check:
        former = self.template.renamed_from
        return replace(
            self.template,
            name=self.name_for(table),
            renamed_from=former and former.replace(PLACEHOLDER, table),
            source=self.template.source.for_table(table),
            target=self.template.target.for_table(table),
            found_as=table,
        )


# What results and incidents can be about.
Subject = Check | Pattern


@dataclass(frozen=True, kw_only=True)
class Config:
    path: Path
    # What the file held when it was read, and when that was.
    content: bytes = field(repr=False, compare=False)
    read_at: datetime = field(compare=False)
    project: str
    calendar: Calendar
    audit: Connection
    connections: Mapping[str, Connection]
    checks: Sequence[Check]
    patterns: Sequence[Pattern]
    alerts: Sequence[Destination]
    heartbeat: str | None = field(repr=False)
    openlineage: str | None = field(default=None, repr=False)
    public_url: str | None
    proxy_signs_in: bool
    show_values: bool
    # Maps each piece of SQL with a variable from its text as sent to its text as typed.
    typed_sql: Mapping[str, str] = field(repr=False)

    def as_typed(self, sql: str) -> str:
        """Gives a statement as it is shown and stored: with variables in place of their values."""
        for sent, typed in self.typed_sql.items():
            sql = sql.replace(sent, typed)
        return without_passwords(sql)

    @property
    def entries(self) -> list[Check]:
        """The entries under `checks`, with its template standing for each pattern."""
        return [*self.checks, *(pattern.template for pattern in self.patterns)]

    @property
    def timetables(self) -> set[Timetable]:
        return {check.rules.timetable for check in self.entries}

    def check_named(self, name: str) -> Check | None:
        """Finds the check that is written out, or that a pattern would make, under this name."""
        for check in self.checks:
            if check.name == name:
                return check
        made = (pattern.check_by(pattern.template.name, name) for pattern in self.patterns)
        return next(filter(None, made), None)

    def present_name(self, name: str) -> str:
        """Gives the name that a check has now, for a pipeline that still logs under the former."""
        renamed = [check for check in self.checks if check.renamed_from == name]
        if not self.check_named(name):
            made = (
                pattern.check_by(pattern.template.renamed_from or "", name)
                for pattern in self.patterns
            )
            renamed += filter(None, made)
        return renamed[0].name if renamed else name

    @property
    def connections_in_use(self) -> set[str]:
        return {name for check in self.entries for name in check.connections}

    @property
    def databases_in_use(self) -> list[str]:
        """The names of the connections in use, without those of files."""
        return sorted(
            name for name in self.connections_in_use if not self.connections[name].holds_files
        )
