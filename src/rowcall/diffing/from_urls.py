"""Plans a diff of two URLs or files. Tables are paired and read as `init` would."""

import glob
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from rowcall.config.buckets import Buckets
from rowcall.config.connection import LOCAL_FILES, Connection
from rowcall.config.file_settings import SCHEMES
from rowcall.config.globs import matches
from rowcall.config.settings import PLACEHOLDER, Check, TableName
from rowcall.config.values import table_name
from rowcall.connectors.catalog import Catalog
from rowcall.connectors.connections import Connections
from rowcall.connectors.relations import Form
from rowcall.core.days import Calendar
from rowcall.core.model.results import Verdict
from rowcall.core.names import Names, pick
from rowcall.diffing.report import SchemaDifference, SchemaKind, TableDiff
from rowcall.diffing.request import DiffRequest, Plan
from rowcall.errors import CountError, UsageError
from rowcall.export import some
from rowcall.measure.sides.lookup import Half, look_up
from rowcall.onboarding.matching import Matching, match_tables
from rowcall.onboarding.pairing import Given, best_schema, both_tables, side_tables, typed_url
from rowcall.onboarding.schemas import listed, unchecked_schemas
from rowcall.onboarding.table_profile import TableProfile, profile_rows
from rowcall.onboarding.trial import Keys, resolved, typed_name

ROLES = ("source", "target")
# On these engines, the other schemas are other databases of the server.
SCHEMAS_ARE_DATABASES = ("mysql", "mariadb", "clickhousedb", "bigquery")
DATABASE_FILES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}


class Paired(NamedTuple):
    name: str
    source: TableName
    target: TableName


def settings_of(request: DiffRequest) -> Given:
    """Gives a connection for each side that is a database."""
    connections = {LOCAL_FILES.name: LOCAL_FILES}
    sides = (request.source, request.source_schema), (request.target, request.target_schema)
    for role, (typed, schema) in zip(ROLES, sides, strict=True):
        scheme, is_a_url, _ = (typed or "").partition("://")
        if is_a_url and scheme.lower() not in SCHEMES:
            url = typed_url(role, typed or "")
            connections[role] = Connection(name=role, url=url, schema=schema)
        elif not is_a_url and "@" in scheme and not glob.glob(scheme):
            # It may be a URL with a slip, whose password an error about files would show.
            raise UsageError(f"The {role} is no file, nor a URL such as mysql://user@host/shop")
        elif engine := DATABASE_FILES.get(PurePath(scheme).suffix):
            raise UsageError(f"The {role} seems to be a database; write {engine}:///{typed}")
    return Given(connections, set(connections) - {LOCAL_FILES.name} or set(connections))


def shown(connection: Connection) -> str:
    url = connection.url._replace(password=None, drivername=connection.url.get_backend_name())
    # Any option may hold a secret, as ODBC's whole connection string does.
    return url.set(query={}).render_as_string()


@dataclass
class Planner:
    request: DiffRequest
    given: Given
    connections: Connections
    now: datetime

    def plan(self) -> Plan:
        settings = self.given.connections
        typed = self.request.source, self.request.target
        source, target = [
            shown(settings[role]) if role in settings else str(files)
            for role, files in zip(ROLES, typed, strict=True)
        ]
        plan = Plan(source, target)
        if all(role in settings for role in ROLES):
            self._plan_tables(plan)
        else:
            self._plan_files(plan)
        if not plan.checks:
            raise UsageError("No table is left to compare; check --table and --exclude")
        plan.checks = self._with_the_key(plan.checks)
        return plan

    def _resolved(self, entries: Sequence[Keys]) -> list[Check]:
        shared = {"where": self.request.where, "ignore_columns": list(self.request.ignore)}
        shared = {key: value for key, value in shared.items() if value}
        buckets = Buckets()
        checks = resolved([entry | shared for entry in entries], self.given.connections, buckets)
        self.given.connections.update(buckets.connections)
        self.connections.expect(checks)
        return checks

    def _with_the_key(self, checks: Sequence[Check]) -> list[Check]:
        """Gives the key to the tables that have its columns. The others keep their own."""
        key = tuple(self.request.key)
        if not key:
            return list(checks)
        fitting = {check.name for check in checks if self._has_columns(check, key)}
        if not fitting:
            raise UsageError(f"No table has {', '.join(key)} on both sides; correct --key")
        return [with_key(check, key) if check.name in fitting else check for check in checks]

    def _has_columns(self, check: Check, names: Sequence[str]) -> bool:
        try:
            with look_up(check, [], self.connections) as found:
                datasets = [found.dataset] if isinstance(found, Half) else found.datasets
        except CountError:
            return True  # Comparing it will say why it cannot be read.
        relations = [dataset.relation for dataset in datasets if not dataset.relation.is_empty]
        return all(relation.find(name) for relation in relations for name in names)

    # Files

    def _plan_files(self, plan: Plan) -> None:
        request = self.request
        if len(request.tables) > 1:
            raise UsageError("Files are compared with one table; give --table once")
        path = plan.target if "source" in self.given.connections else plan.source
        name = request.tables[0] if request.tables else PurePath(path).name.partition(".")[0]
        entry: Keys = {"name": name or path}
        for role, typed in zip(ROLES, (request.source, request.target), strict=True):
            if role not in self.given.connections:
                # Nothing is stored, so a first line may be taken for the header without proof.
                entry[role] = {"files": typed, "header": True}
                continue
            table = self._table(role, name)
            if not self.connections.catalog(role).names(table.schema).pick(table.name):
                raise UsageError(f"The {role} has no table {table}; name one with --table")
            entry[role] = {"table": _typed(table)}
        plan.checks = self._resolved([entry])

    # Databases

    @property
    def _catalogs(self) -> list[Catalog]:
        return list(map(self.connections.catalog, ROLES))

    def _table(self, role: str, typed: str) -> TableName:
        try:
            table = table_name(typed)
        except ValueError as error:
            raise UsageError(f"--table {error}") from None
        return table._replace(schema=table.schema or self.given.connections[role].schema)

    def _plan_tables(self, plan: Plan) -> None:
        pairs = []
        globs = defaultdict(list)
        for typed in self.request.tables or ["*"]:
            ours, has_partner, theirs = typed.partition("=")
            table = self._table("source", ours)
            if not has_partner:
                globs[table.schema].append(table.name)
            elif self._catalogs[0].names(table.schema).pick(table.name):
                pairs.append(Paired(typed, table, self._table("target", theirs)))
            else:
                raise UsageError(f"The source has no table {table}; correct --table")
        plan.checks = self._checks(pairs, self._profiles(pairs))
        for schema, patterns in globs.items():
            self._plan_schema(plan, schema, patterns, *self._copies_of(schema, patterns))
        if not self.request.tables:
            self._plan_other_schemas(plan)

    def _copies_of(
        self, schema: str | None, patterns: Sequence[str]
    ) -> tuple[str | None, Matching]:
        """Finds the target's schema for one that was asked for, and pairs their tables."""
        source, target = self._catalogs
        sources = listed(source, schema)
        for pattern in patterns:
            if sources and not any(_is_named(name, [pattern]) for name in sources):
                raise UsageError(f"The source has no table {pattern}; correct --table")
        settings = self.given.connections
        is_named = schema and schema != settings["source"].schema
        namesake = pick(schema, target.schemas()) if schema and is_named else None
        return best_schema(
            target, settings["target"].schema or namesake, settings["source"], sources
        )

    def _plan_other_schemas(self, plan: Plan) -> None:
        """Compares the rest of the source's database with the target's schemas of those names."""
        source, target = self._catalogs
        read = [(source, check.source.table) for check in plan.checks if check.source.table]
        read += [(target, check.target.table) for check in plan.checks if check.target.table]
        others = unchecked_schemas(source, read)
        is_one_schema = self.request.source_schema or self.request.target_schema
        if is_one_schema or source.connector.spelling.dialect.name in SCHEMAS_ARE_DATABASES:
            if others:
                example = f"--table '{others[0]}.*'"
                plan.left_out.append(f"The source's schemas {some(others, 20)}; use {example}")
            return
        for schema in others:
            sources = listed(source, schema)
            if namesake := pick(schema, target.schemas()):
                matching = match_tables(sources, listed(target, namesake))
                self._plan_schema(plan, schema, ["*"], namesake, matching)
            else:
                self._plan_lacking_schema(plan, schema, sources)

    def _plan_lacking_schema(self, plan: Plan, schema: str, sources: Mapping[str, Form]) -> None:
        for name, form in sources.items():
            table = str(TableName(schema, name))
            if self._is_excluded(schema, name):
                plan.left_out.append(f"Excluded: {table}")
            elif form is Form.VIEW:
                plan.schema.append(only_on_one_side(table, SchemaKind.MISSING_VIEW))
            else:
                detail = f"The target has no schema {schema}."
                plan.settled.append(TableDiff(table=table, verdict=Verdict.FAILED, detail=detail))
                plan.schema.append(only_on_one_side(table, SchemaKind.MISSING_TABLE))

    def _is_excluded(self, schema: str | None, name: str) -> bool:
        spellings = name, str(TableName(schema, name))
        return any(_is_named(spelling, self.request.exclude) for spelling in spellings)

    def _plan_schema(
        self,
        plan: Plan,
        schema: str | None,
        patterns: Sequence[str],
        its_schema: str | None,
        matching: Matching,
    ) -> None:
        source, target = self._catalogs
        sources = listed(source, schema)
        is_named = schema != self.given.connections["source"].schema

        def paired(name: str) -> Paired:
            copy = matching.pairs.get(name) or matching.template.replace(PLACEHOLDER, name)
            table = TableName(schema, name)
            return Paired(str(table) if is_named else name, table, TableName(its_schema, copy))

        def is_wanted(name: str) -> bool:
            return _is_named(name, patterns) and not self._is_excluded(schema, name)

        pairs = list(map(paired, filter(is_wanted, sorted(matching.pairs))))
        profiles = self._profiles(pairs)
        ours = [name for name in sorted(sources) if name not in matching.pairs]
        targets = listed(target, its_schema)
        theirs = sorted(targets.keys() - set(matching.pairs.values()))
        of_tools = side_tables(profiles, matching, ours, theirs)
        for name in filter(is_wanted, ours):
            if matches(name, of_tools):
                plan.left_out.append(f"{name}, which a tool keeps for itself")
            elif sources[name] is Form.VIEW:
                plan.schema.append(only_on_one_side(paired(name).name, SchemaKind.MISSING_VIEW))
            else:
                pairs.append(paired(name))
                profiles.append(TableProfile(name, set()))
        for name in filter(is_wanted, theirs):
            if not matches(name, of_tools):
                kind = (
                    SchemaKind.EXTRA_VIEW if targets[name] is Form.VIEW else SchemaKind.EXTRA_TABLE
                )
                label = str(TableName(its_schema, name)) if is_named else name
                plan.schema.append(only_on_one_side(label, kind))
        if excluded := [paired(n).name for n in sorted(sources) if self._is_excluded(schema, n)]:
            plan.left_out.append(f"Excluded: {', '.join(excluded)}")
        checks = self._checks(pairs, profiles)
        plan.checks += [
            replace(c, found_as=p.source.name) for c, p in zip(checks, pairs, strict=True)
        ]

    def _profiles(self, pairs: Sequence[Paired]) -> list[TableProfile]:
        source, target = self._catalogs
        source.expect(pair.source for pair in pairs)
        target.expect(pair.target for pair in pairs)
        jobs = [partial(self._profile, pair) for pair in pairs]
        return self.connections.turns.start(jobs).result()

    def _profile(self, pair: Paired) -> TableProfile:
        name = pair.source.name
        both = both_tables(self._catalogs, pair.source, pair.target)
        last_day = Calendar().last_closed(self.now)
        return profile_rows(name, *both, last_day) if both else TableProfile(name, set())

    def _checks(self, pairs: Sequence[Paired], profiles: Sequence[TableProfile]) -> list[Check]:
        entries = []
        for pair, profile in zip(pairs, profiles, strict=True):
            ours, theirs = profile.side_keys
            source = {"table": _typed(pair.source), **ours}
            target = {"table": _typed(pair.target), **theirs}
            entries.append({"name": pair.name, "source": source, "target": target})
        return self._resolved(entries) if entries else []


def with_key(check: Check, key: tuple[str, ...]) -> Check:
    source, target = (
        replace(side, key=key, has_auto_key=False, versions_of=side.versions_of or key)
        for side in check.sides
    )
    return replace(check, source=source, target=target)


def only_on_one_side(table: str, kind: SchemaKind) -> SchemaDifference:
    side = "source" if kind.startswith("missing") else "target"
    return SchemaDifference(table, None, kind, f"Only the {side} has it")


def _is_named(name: str, patterns: Sequence[str]) -> bool:
    return matches(name, patterns) or any(Names([name]).closest(typed) for typed in patterns)


def _typed(table: TableName) -> str:
    return typed_name(table.schema, table.name)
