"""`rowcall init`: inspects both databases and writes a first configuration."""

import glob
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from rowcall import tls
from rowcall.config import urls
from rowcall.config.connection import Connection
from rowcall.config.globs import matches
from rowcall.config.settings import TableName
from rowcall.connectors.connections import Connections
from rowcall.connectors.connector import Connector
from rowcall.core.days import Calendar
from rowcall.core.names import is_among
from rowcall.errors import ConnectionDownError, CountError, UsageError
from rowcall.onboarding.chains import first_places, is_in_schema
from rowcall.onboarding.draft import Draft
from rowcall.onboarding.lineage import Lineage, table_of
from rowcall.onboarding.manifest import Manifest
from rowcall.onboarding.pairing import (
    Given,
    best_schema,
    both_tables,
    side_tables,
    typed_url,
    unpaired,
)
from rowcall.onboarding.schemas import listed, unchecked_schemas
from rowcall.onboarding.table_profile import TableProfile, profile_table
from rowcall.onboarding.trial import Keys, Outcome, Trials, typed_name
from rowcall.redaction import is_secret

THREADS = 4


@dataclass(frozen=True)
class Written:
    draft: Draft
    only_in_source: list[str]
    only_in_target: list[str]
    # The source's tables that have no copy, and that other tools keep for themselves.
    left_out: list[str]
    # By table: how the pair differs now.
    differences: dict[str, Outcome]
    # By table: why the pair cannot be counted.
    errors: dict[str, CountError]
    # The manifest's sources that are no copy of a table of the source.
    other_sources: list[str]
    # The zone of the source's server, if that is not UTC.
    source_zone: str | None


def init(
    path: Path,
    typed: dict[str, tuple[str, str | None]],
    manifest_path: Path | None,
    now: datetime,
    on_progress: Callable[[int, int], None],
) -> Written:
    """Writes a first configuration. `typed` has the URL and the schema of source and of target."""
    if path.exists():
        raise UsageError(f"{path} exists, and init overwrites nothing; name another with -c")
    manifest = Manifest.read(manifest_path) if manifest_path else Manifest({}, {})
    given = {role: _connection(role, url, schema, path) for role, (url, schema) in typed.items()}
    settings = {role: connection for role, (connection, _) in given.items()}
    reachable = Given(settings, set(settings))
    with ThreadPoolExecutor(THREADS) as pool, Connections(reachable) as connections:
        catalogs = list(map(connections.catalog, settings))
        source, target = catalogs
        sources = listed(source, settings["source"].schema)
        loaded = {key: table_of(node, target) for key, node in manifest.sources.items()}
        schema, matching = best_schema(
            target, settings["target"].schema, settings["source"], sources, loaded.values()
        )
        settings["target"] = replace(settings["target"], schema=schema)
        tables = {
            name: (TableName(settings["source"].schema, name), TableName(schema, copy))
            for name, copy in matching.pairs.items()
        }
        for index, catalog in enumerate(catalogs):
            catalog.expect(pair[index] for pair in tables.values())
        models = [table_of(node, target) for node in manifest.models.values()]
        target.expect(models)
        trials = Trials(connections, settings, now)
        last_day = Calendar().last_closed(now)
        profiles = []
        differences = {}
        errors = {}

        def inspect(name: str) -> tuple[TableProfile, Outcome | CountError]:
            both = both_tables(catalogs, *tables[name])
            profile = profile_table(name, *both, last_day) if both else TableProfile(name, set())
            return profile, _try_out(trials, profile, matching.pairs[name])

        for profile, outcome in pool.map(inspect, tables):
            profiles.append(profile)
            if isinstance(outcome, CountError):
                errors[profile.table] = outcome
            elif outcome.differs:
                differences[profile.table] = outcome
            on_progress(len(profiles), len(tables))
        copies = {name: copy for name, (_, copy) in tables.items()}
        places = first_places(target, loaded, profiles, copies)
        others = [node.name for key, node in manifest.sources.items() if key not in places]
        chains = Lineage(manifest, trials, target, places).follow(pool, on_progress)
        in_source, in_target = unpaired(matching, sources, listed(target, schema))
        beside = [model.name for model in models if is_in_schema(model, schema)]
        checked = [(source, TableName(settings["source"].schema, name)) for name in sources]
        checked += [(target, copy) for copy in copies.values()]
        unchecked = unchecked_schemas(source, checked)
        zone = _zone_unless_utc(source.connector)
    exclude = side_tables(profiles, matching, in_source, in_target)
    exclude += [typed_name(glob.escape(name)) for name in in_target if is_among(name, beside)]
    shown = [(settings[role], url) for role, (_, url) in given.items()]
    draft = Draft(shown, matching, profiles, exclude, chains, unchecked)
    _write(path, draft.text())
    return Written(
        draft=draft,
        only_in_source=[name for name in in_source if not matches(name, exclude)],
        only_in_target=[name for name in in_target if not matches(name, exclude)],
        left_out=[name for name in in_source if matches(name, exclude)],
        differences=differences,
        errors=errors,
        other_sources=others,
        source_zone=zone,
    )


def _zone_unless_utc(connector: Connector) -> str | None:
    query = connector.spelling.zone_query
    zone = str(connector.rows(query)[0][0]) if query else "UTC"
    return None if zone.removeprefix("Etc/") in ("UTC", "GMT", "+00:00") else zone


def _try_out(trials: Trials, profile: TableProfile, copy: str) -> Outcome | CountError:
    """Counts a pair of tables as the file will have it."""
    source, target = profile.side_keys
    keys: Keys = {"table": typed_name(profile.table), "date_column": profile.date_column}
    keys |= profile.values.keys
    try:
        return trials.outcome(
            keys | {"source": source, "target": {"table": typed_name(copy), **target}}
        )
    except ConnectionDownError:
        raise
    except CountError as error:
        return error


def _connection(role: str, typed: str, schema: str | None, path: Path) -> tuple[Connection, str]:
    """Gives the connection, and its URL as it goes into the file, without the password."""
    url = typed_url(role, typed)
    if secret := next((key for key in url.query if is_secret(key)), None):
        raise UsageError(f"The {role}'s URL has {secret} in it, which must not go into a file")
    shown = url._replace(drivername=typed.strip().partition("://")[0], password=None)
    if url.get_backend_name() in urls.FILE_DATABASES:
        file = Path(url.database or "")
        with suppress(ValueError):
            file = file.relative_to(path.absolute().parent)
        shown = shown.set(database=file.as_posix())
    elif path.absolute().parent != Path.cwd():
        shown = shown.set(query=tls.anchored(url, url.query, Path.cwd()))
    return Connection(name=role, url=url, schema=schema), shown.render_as_string()


def _write(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}") from None
