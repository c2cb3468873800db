"""Turns the entries under `checks` into checks, with what they inherit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from rowcall.config.buckets import Buckets
from rowcall.config.columns import ColumnRule, renamed, renames_of
from rowcall.config.connection import LOCAL_FILES, Connection
from rowcall.config.document import Document, Location
from rowcall.config.entry import Entry
from rowcall.config.globs import matches
from rowcall.config.models import (
    WHAT_TO_COUNT,
    CheckKeys,
    FileKeys,
    override,
)
from rowcall.config.settings import (
    MAX_NAME,
    PLACEHOLDER,
    Check,
    Hop,
    Labels,
    Pattern,
    Side,
    TableName,
)
from rowcall.config.sides import side_of
from rowcall.config.sql_text import refuse_escapes
from rowcall.config.stages import NAMING_COLUMNS, column_rules, hop_entries
from rowcall.config.values import table_name
from rowcall.core.days import Calendar
from rowcall.core.model.rules import SWEEP_OFF, SWEEP_ROWS_WITH_VALUES, Rules
from rowcall.core.names import is_among
from rowcall.errors import ConfigError

ROLES = ("source", "target")


def resolve_checks(
    document: Document,
    keys: FileKeys,
    connections: Mapping[str, Connection],
    buckets: Buckets,
    common: Rules,
) -> tuple[list[Check], list[Pattern]]:
    """Turns the entries under `checks` into checks and patterns, and refuses names that clash.

    `common` has the rules that the top of the file sets: the calendar and the schedule.
    """
    checks: list[Check] = []
    patterns: list[Pattern] = []
    names: set[str] = set()
    chains: set[str] = set()
    renamed: dict[str, Entry] = {}
    for index, own in enumerate(keys.checks):
        inherited = _inherit(keys.defaults, own)
        entry = _Resolver(document, ("checks", index), inherited, connections, buckets, common)
        for made in entry.hops() if inherited.get("stages") else [entry.resolve()]:
            # A check with a chain's name would take the place of its hops at a gate.
            chain = made.hop and made.hop.chain
            name = chain if chain in names else made.name
            if name in names or name in chains:
                raise entry.error("name", f"two checks are named {name}; give one another name")
            names.add(made.name)
            if chain:
                chains.add(chain)
            if made.renamed_from in renamed:
                message = f"two checks are renamed from {made.renamed_from}"
                raise entry.error("renamed_from", message)
            if made.renamed_from:
                renamed[made.renamed_from] = entry
            if isinstance(made, Pattern):
                patterns.append(made)
            else:
                checks.append(made)
    for former in renamed.keys() & names:
        message = f"renamed_from is {former}, but a check still has that name"
        raise renamed[former].error("renamed_from", message)
    return checks, patterns


def _inherit(defaults: CheckKeys | None, own: CheckKeys) -> dict[str, Any]:
    inherited = defaults.given() if defaults else {}
    merged = override(inherited, own.given())
    for role in ROLES:
        parent = inherited.get(role)
        child = getattr(own, role)
        merged[role] = override(parent.given() if parent else {}, child.given() if child else {})
    return merged


def _excluded(patterns: Sequence[TableName], *sides: Side) -> Iterator[str]:
    """Gives the globs that `exclude` stands for.

    `a.b` may be a table with a dot in its name, or the table b if a side is in the schema a.
    """
    schemas = [side.table.schema for side in sides if side.table and side.table.schema]
    for pattern in patterns:
        yield str(pattern)
        if pattern.schema and (
            not schemas or any(matches(schema, [pattern.schema]) for schema in schemas)
        ):
            yield pattern.name


def _with_renamed_columns(target: Side, source: Side, columns: Sequence[ColumnRule]) -> Side:
    """Gives the target its own names for the columns that it names as the source does."""
    renames = renames_of(columns)

    def own(names: Sequence[str], in_source: Sequence[str]) -> tuple[str, ...]:
        both = zip(names, renamed(names, renames), strict=True)
        return tuple(new if is_among(name, in_source) else name for name, new in both)

    lists: dict[str, Any] = {
        key: own(getattr(target, key), getattr(source, key)) for key in NAMING_COLUMNS
    }
    return replace(target, versions_of=own(target.versions_of, source.key), **lists)


class _Resolver(Entry):
    """Turns an entry into a check, a pattern, or the hops of a chain."""

    def resolve(self) -> Check | Pattern:
        return self._pattern() if self.keys.get("tables") else self._single()

    def hops(self) -> Iterator[Check]:
        for key in ("tables", *ROLES):
            if self.typed.get(key):
                raise self.error(key, f"{key} does not go with stages; take one of them out")
        table = self.keys.get("table") or self.keys["stages"][0].table
        chain = self.keys.get("name") or (table and str(table))
        if not chain:
            raise self.error("name", "this check's first stage counts no table, so it needs a name")
        chain = chain.replace(PLACEHOLDER, table.name) if table else chain

        def mistake(index: int, key: str, message: str) -> ConfigError:
            return self.error_at([("stages", index, key), ("stages",)], message)

        origin = None
        for hop in hop_entries(self.keys | {"table": table, "tables": None}, chain, mistake):
            entry = replace(self, keys=hop.keys, ends=hop.ends)
            if not origin:
                # A hop to an aggregate drops the key, which the other hops still need.
                origin = side_of(entry, "source", hop.keys)
                origin = origin.for_table(table.name) if table else origin
            place = Hop(chain, hop.path, hop.later, origin, hop.renames)
            yield replace(entry._single(), hop=place)

    def _single(self) -> Check:
        if "exclude" in self.typed:
            raise self.error("exclude", "exclude goes with tables, which this check does not have")
        source, target = (side_of(self, role, self.keys) for role in ROLES)
        table = self.keys.get("table") or source.table or target.table
        name = self.keys.get("name") or (table and str(table))
        if not name or (PLACEHOLDER in name and not table):
            raise self.error("name", "this check counts no table, so it needs a name")
        former = self.keys.get("renamed_from")
        if table:
            if PLACEHOLDER in table.name:
                raise self.error("table", "this check needs a table, or tables, to fill {table}")
            source = source.for_table(table.name)
            target = target.for_table(table.name)
            name = name.replace(PLACEHOLDER, table.name)
            former = former and former.replace(PLACEHOLDER, table.name)
        return self._check(name, former, source, target)

    def _pattern(self) -> Pattern:
        if any(self.keys.get(key) for key in WHAT_TO_COUNT):
            remedy = "to rename a side, write target: {table: 'stg_{table}'}"
            raise self.error("tables", f"tables already says what to count; {remedy}")
        try:
            tables = [table_name(pattern) for pattern in self.keys["tables"]]
            exclude = [table_name(pattern) for pattern in self.keys.get("exclude") or ()]
        except ValueError as error:
            raise self.error("tables", f"a pattern {error}") from None
        if len({table.schema for table in tables}) > 1:
            raise self.error("tables", "tables spans several schemas; write a check for each")
        every_table = TableName(tables[0].schema, PLACEHOLDER)
        source, target = (side_of(self, role, self.keys | {"table": every_table}) for role in ROLES)
        for side in (source, target):
            if side.files and PLACEHOLDER in side.files.pattern and (source.table or target.table):
                continue
            if not side.table or side.table.name.count(PLACEHOLDER) != 1:
                raise self.error(
                    "table", "with tables, a side's table needs one {table}", side.role
                )
        name = self.keys.get("name") or str(every_table)
        former = self.keys.get("renamed_from")
        for key, template in (("name", name), ("renamed_from", former)):
            if template and PLACEHOLDER not in template:
                example = "needs {table} in it, as in eu.{table}"
                raise self.error(key, f"with tables, {key} {example}")
        return Pattern(
            tables=tuple(table.name for table in tables),
            exclude=tuple(_excluded(exclude, source, target)),
            template=self._check(name, former, source, target),
        )

    def _check(self, name: str, former: str | None, source: Side, target: Side) -> Check:
        if len(name) > MAX_NAME:
            raise self.error("name", f"name is over the limit of {MAX_NAME} characters")
        source, target = self._with_what_applies(source, target)
        for key in ("by", "sums"):
            if len(getattr(source, key)) != len(getattr(target, key)):
                raise self._unlike_sides(key, source, f"both sides need as many columns in {key}")
        if target.compare and len(source.compare) != len(target.compare):
            message = "a list in the target's compare needs one as long in the source's"
            raise self._unlike_sides("compare", source, message)
        on_both = {"date_column": "has_days", "compare": "compares_values", "key": "has_key"}
        for key, attribute in on_both.items():
            if bool(getattr(source, attribute)) != bool(getattr(target, attribute)):
                raise self._unlike_sides(key, source, f"only one side has a {key}; give both one")
        if self.typed.get("max_lag") and _is_dated_by_paths(source, target) and not self.ends:
            raise self.error("max_lag", "max_lag needs a date_column with times on both sides")
        keys = self.keys
        columns = column_rules(keys)
        self._refuse_escapes_in(columns, (source, target))
        return Check(
            name=name,
            renamed_from=former,
            source=source,
            target=_with_renamed_columns(target, source, columns),
            rules=self._rules(source, target),
            columns=columns,
            shares_columns=bool(keys.get("tables")) or not self._has_own_columns,
            labels=Labels(keys.get("owner"), keys.get("tags") or (), keys.get("description")),
        )

    @property
    def _has_own_columns(self) -> bool:
        """Whether `columns` stands on this very check or hop, and is not inherited."""
        stages = self.typed.get("stages")
        ends = [stages[end] for end in self.ends] if self.ends and stages else []
        is_later_hop = self.ends and self.ends[0]
        own_keys = ends[1:] if is_later_hop else [self.typed, *ends]
        return any("columns" in keys for keys in own_keys)

    def _refuse_escapes_in(self, columns: Sequence[ColumnRule], sides: Sequence[Side]) -> None:
        stages: list[Location] = [("stages", end) for end in reversed(self.ends or ())]
        for number, side in enumerate(sides):
            engine = self.connections.get(side.connection, LOCAL_FILES).url.get_backend_name()
            key = f"{side.role}_sql"
            for rule in columns:
                try:
                    refuse_escapes(rule.sql_on(number) or "", engine)
                except ValueError as error:
                    places = [(*where, "columns", rule.name, key) for where in (*stages, ())]
                    raise self.error_at(places, f"{key} {error}") from None

    def _with_what_applies(self, source: Side, target: Side) -> tuple[Side, Side]:
        """Settles which keys and values the two sides compare.

        If one side is an aggregate, they compare none. A side without a key borrows the other's, if
        that is a change log or both are stages of a chain.
        """
        is_first = not self.ends or self.ends[0] == 0
        for side in (source, target):
            can_borrow = side.has_auto_key and not (side is source and is_first)
            if side.latest_by and not side.versions_of and not can_borrow:
                message = "latest_by needs the columns that identify a row, in key"
                raise self.error("latest_by", message, side.role)
            if side.latest_by and side.files and side.files.has_date:
                message = (
                    "latest_by needs all files, since any may have a row's newest version; "
                    "write * for {date}, and set date_column"
                )
                raise self.error("latest_by", message, side.role)
        if source.count or target.count:
            return source.without_keys_or_values(), target.without_keys_or_values()
        lent = next(
            (side.key for side in (source, target) if side.key and (side.latest_by or self.ends)),
            (),
        )
        source, target = (
            side if side.has_key else replace(side, key=lent) for side in (source, target)
        )
        return source, target

    def _unlike_sides(self, key: str, source: Side, message: str) -> ConfigError:
        """Makes an error about a key that the sides disagree on, at the side that sets it."""
        return self.error(key, message, "source" if key in self.keys["source"] else "target")

    def _rules(self, *sides: Side) -> Rules:
        calendar = self.common.calendar
        names = {rule.name for rule in fields(Rules)}
        given = {
            key: value
            for key, value in self.keys.items()
            if key in names and (value is not None or key == "volume")
        }
        zone = self.keys.get("timezone") or calendar.zone
        day_start = self.keys.get("day_start") or calendar.day_start
        if any(self.connections.get(side.connection, LOCAL_FILES).bills_by_bytes for side in sides):
            given.setdefault("sweep", SWEEP_OFF)
        if "schedule" in given:
            given["schedule_zone"] = zone
        if _is_dated_by_paths(*sides):
            given.pop("max_lag", None)
        if "max_lag" in given:
            # This gives the last rows of a day as long to arrive as its earlier ones.
            given.setdefault("grace", given["max_lag"])
        if sides[0].has_days:
            given["retention"] = self.keys["source"].get("retention")
        if sides[0].compares_values:
            given.setdefault("sweep_rows", SWEEP_ROWS_WITH_VALUES)
        given["is_source_a_copy"] = bool(self.ends and self.ends[0])
        return replace(self.common, calendar=Calendar(zone, day_start), **given)


def _is_dated_by_paths(*sides: Side) -> bool:
    """Tells whether a side has its days from its files' names, and so no times within a day."""
    return any(side.has_days and not side.date_column for side in sides)
