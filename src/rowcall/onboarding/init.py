"""`rowcall init`: inspects both databases and writes a first configuration."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from rowcall import tls
from rowcall.audit.schema import is_own_object
from rowcall.config import urls
from rowcall.config.settings import PLACEHOLDER, Connection, TableName, matches
from rowcall.connectors.catalog import Catalog
from rowcall.connectors.connector import Connector
from rowcall.connectors.relations import Form
from rowcall.errors import ConnectionDownError, CountError, UsageError
from rowcall.onboarding.draft import Draft, password_variable
from rowcall.onboarding.matching import Matching, match_tables
from rowcall.onboarding.names import BOOKKEEPING_TABLES
from rowcall.onboarding.table_profile import Table, TableProfile, profile_table
from rowcall.redaction import is_secret

MOST_SCHEMAS_TRIED = 50
THREADS = 4


@dataclass(frozen=True)
class Written:
    draft: Draft
    only_in_source: list[str]
    only_in_target: list[str]


def init(
    path: Path,
    typed: dict[str, tuple[str, str | None]],
    last_day: date,
    on_progress: Callable[[int, int], None],
) -> Written:
    """Writes a first configuration. `typed` has the URL and the schema of source and of target."""
    if path.exists():
        raise UsageError(f"{path} exists, and init overwrites nothing; name another with -c")
    given = [_connection(role, url, schema, path) for role, (url, schema) in typed.items()]
    with ExitStack() as cleanup:
        source, target = catalogs = [Catalog(Connector(connection)) for connection, _ in given]
        pool = cleanup.enter_context(ThreadPoolExecutor(THREADS))
        for catalog in catalogs:
            cleanup.callback(catalog.connector.close)
            cleanup.callback(catalog.connector.cancel)
        sources = _listed(source, given[0][0].schema)
        schema, matching = _best_schema(target, given[0][0], sources)
        given[1] = replace(given[1][0], schema=schema), given[1][1]
        tables = {
            name: (TableName(given[0][0].schema, name), TableName(schema, copy))
            for name, copy in matching.pairs.items()
        }
        for index, catalog in enumerate(catalogs):
            catalog.expect(pair[index] for pair in tables.values())
        profiles = []
        for found in pool.map(lambda name: _profile(catalogs, *tables[name], last_day), tables):
            profiles.append(found)
            on_progress(len(profiles), len(tables))
        alone = _unpaired(matching, sources, _listed(target, schema))
    exclude = [
        p for p in BOOKKEEPING_TABLES if any(matches(n, [p]) for side in alone for n in side)
    ]
    draft = Draft(given, matching, profiles, exclude)
    _write(path, draft.text())
    return Written(
        draft, *([name for name in side if not matches(name, exclude)] for side in alone)
    )


def _connection(role: str, typed: str, schema: str | None, path: Path) -> tuple[Connection, str]:
    """Gives the connection, and its URL as it goes into the file, without the password."""
    try:
        url = urls.database_url(typed)
    except ValueError as error:
        hint = f" (init also reads it from {password_variable(role)})" * ("@" in str(error))
        raise UsageError(f"The {role}'s URL {error}{hint}") from None
    password = url.password or url.query.get("password") or os.environ.get(password_variable(role))
    url = url.difference_update_query(["password"])
    if secret := next((key for key in url.query if is_secret(key)), None):
        raise UsageError(f"The {role}'s URL has {secret} in it, which must not go into a file")
    shown = url._replace(drivername=typed.strip().partition("://")[0], password=None)
    if url.get_backend_name() in urls.FILE_DATABASES:
        file = Path(url.database or "").expanduser().absolute()
        url, password = url.set(database=str(file)), None
        with suppress(ValueError):
            file = file.relative_to(path.absolute().parent)
        shown = shown.set(database=file.as_posix())
    elif path.absolute().parent != Path.cwd():
        shown = shown.set(query=tls.anchored(url, url.query, Path.cwd()))
    url = url.set(password=str(password)) if password else url
    return Connection(name=role, url=url, schema=schema), shown.render_as_string()


def _listed(catalog: Catalog, schema: str | None) -> dict[str, Form]:
    entries = catalog.entries(schema).items()
    return {n: e.form for n, e in entries if e.form is not Form.PART and not is_own_object(n)}


def _best_schema(
    target: Catalog, source: Connection, sources: dict[str, Form]
) -> tuple[str | None, Matching]:
    """Finds the target's schema with the most copies, which often lie in a schema of their own."""
    if not sources:
        raise UsageError("The source has no tables; check its URL, or give --source-schema")
    schema = target.connector.connection.schema
    found = {schema: match_tables(sources, _listed(target, schema))}
    if schema is None and 2 * len(found[None].pairs) < len(sources):
        for other in target.schemas()[:MOST_SCHEMAS_TRIED]:
            # On some engines the source itself is one of the target's schemas.
            if other not in (source.url.database, source.schema):
                with suppress(CountError):
                    found[other] = match_tables(sources, _listed(target, other))
    best = max(found, key=lambda name: len(found[name].pairs))
    if not found[best].pairs:
        raise UsageError(
            f"The target has none of the source's tables ({', '.join(sorted(sources)[:3])}, ...); "
            "check its URL, or give --target-schema"
        )
    return best, found[best]


def _profile(
    catalogs: list[Catalog], source: TableName, target: TableName, last_day: date
) -> TableProfile:
    try:
        relations = [c.table(name) for c, name in zip(catalogs, (source, target), strict=True)]
    except ConnectionDownError:
        raise
    except CountError:
        relations = []
    tables = [Table(c.connector, r) for c, r in zip(catalogs, relations, strict=False) if r]
    if len(tables) < 2:
        return TableProfile(source.name, set())
    return profile_table(source.name, tables[0], tables[1], last_day)


def _unpaired(
    matching: Matching, sources: dict[str, Form], targets: dict[str, Form]
) -> tuple[list[str], list[str]]:
    """Gives the tables on only one side, under the names that the pattern will find them by."""
    prefix, _, suffix = matching.template.partition(PLACEHOLDER)
    copies = set(matching.pairs.values())
    return [n for n, form in sources.items() if form is Form.TABLE and n not in matching.pairs], [
        name[len(prefix) : len(name) - len(suffix)]
        for name, form in targets.items()
        if form is Form.TABLE and name not in copies and matches(name, [f"{prefix}?*{suffix}"])
    ]


def _write(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}") from None
