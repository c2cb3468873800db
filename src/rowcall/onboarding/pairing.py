"""Finds which tables of two databases belong together, where no configuration says so."""

import glob
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL

from rowcall.config import urls
from rowcall.config.connection import Connection
from rowcall.config.globs import matches
from rowcall.config.settings import PLACEHOLDER, TableName
from rowcall.connectors.catalog import Catalog
from rowcall.connectors.relations import Form
from rowcall.errors import ConnectionDownError, CountError, UsageError
from rowcall.measure.sides.inheritance import Counterpart, without_separate_children
from rowcall.onboarding.draft import password_variable
from rowcall.onboarding.loaders import LAYOUTS
from rowcall.onboarding.matching import Matching, match_tables
from rowcall.onboarding.names import BOOKKEEPING_TABLES
from rowcall.onboarding.schemas import listed
from rowcall.onboarding.table_profile import Table, TableProfile

MOST_SCHEMAS_TRIED = 50


class Given(NamedTuple):
    """Stands in for a configuration, as far as `Connections` needs one."""

    connections: dict[str, Connection]
    connections_in_use: set[str]


def typed_url(role: str, typed: str) -> URL:
    """Reads a URL from the command line, with its password from there or from a variable."""
    try:
        url = urls.database_url(typed)
    except ValueError as error:
        hint = f" (it is also read from {password_variable(role)})" if "@" in str(error) else ""
        raise UsageError(f"The {role}'s URL {error}{hint}") from None
    password = url.password or url.query.get("password") or os.environ.get(password_variable(role))
    url = url.difference_update_query(["password"])
    if url.get_backend_name() in urls.FILE_DATABASES:
        return url.set(database=str(Path(url.database or "").expanduser().absolute()))
    return url.set(password=str(password)) if password else url


def best_schema(
    target: Catalog,
    schema: str | None,
    source: Connection,
    sources: dict[str, Form],
    loaded: Iterable[TableName] = (),
) -> tuple[str | None, Matching]:
    """Finds the target's schema with the most copies, which often lie in a schema of their own."""
    if not sources:
        raise UsageError("The source has no tables; check its URL, or give --source-schema")
    found = {schema: match_tables(sources, listed(target, schema))}
    of_dbt = dict.fromkeys(filter(None, (table.schema for table in loaded)))
    if schema is None and (of_dbt or 2 * len(found[None].pairs) < len(sources)):
        staging = [pattern for layout in LAYOUTS for pattern in layout.schemas]
        # A loader's staging schema has the same tables, so it loses a tie.
        others = of_dbt or sorted(target.schemas(), key=lambda name: matches(name, staging))
        if of_dbt:
            found = {}
        for other in islice(others, MOST_SCHEMAS_TRIED):
            # On some engines the source itself is one of the target's schemas.
            if of_dbt or other not in (source.url.database, source.schema):
                with suppress(CountError):
                    found[other] = match_tables(sources, listed(target, other))
    best = max(found, key=lambda name: len(found[name].pairs), default=None)
    if best in found and (unsure := found[best].unsure):
        table, copies = min(unsure.items())
        raise UsageError(f"{table} could mean {' or '.join(copies)} in the target; rename one")
    if best not in found or not found[best].pairs:
        raise UsageError(
            f"The target has none of the source's tables ({', '.join(sorted(sources)[:3])}, ...); "
            "check its URL, or give --target-schema"
        )
    return best, found[best]


def both_tables(
    catalogs: Sequence[Catalog], source: TableName, target: TableName
) -> tuple[Table, Table] | None:
    """Gives None if either cannot be described, which counting it will report."""
    source_catalog, target_catalog = catalogs
    try:
        original = source_catalog.table(source)
        copy = target_catalog.table(target)
        if not original or not copy:
            return None
        source_rows = without_separate_children(
            original, source, Counterpart(target_catalog, target, copy)
        )
        target_rows = without_separate_children(
            copy, target, Counterpart(source_catalog, source, original)
        )
    except ConnectionDownError:
        raise
    except CountError:
        return None
    ours = Table(source_catalog.connector, source_rows)
    theirs = Table(target_catalog.connector, target_rows)
    return ours, theirs


def unpaired(
    matching: Matching, sources: dict[str, Form], targets: dict[str, Form]
) -> tuple[list[str], list[str]]:
    """Gives the tables on only one side, under the names that the pattern will find them by."""
    prefix, _, suffix = matching.template.partition(PLACEHOLDER)
    copies = set(matching.pairs.values())
    in_source = [
        name for name, form in sources.items() if form is Form.TABLE and name not in matching.pairs
    ]
    in_target = [
        name[len(prefix) : len(name) - len(suffix)]
        for name, form in targets.items()
        if form is Form.TABLE and name not in copies and matches(name, [f"{prefix}?*{suffix}"])
    ]
    return in_source, in_target


def side_tables(
    profiles: list[TableProfile], matching: Matching, in_source: list[str], in_target: list[str]
) -> list[str]:
    """Gives the globs of the tables that loaders and migration tools keep for themselves."""
    of_loaders = [
        pattern for layout in LAYOUTS for pattern in layout.tables if PLACEHOLDER not in pattern
    ]
    of_loaders += [
        pattern.replace(PLACEHOLDER, glob.escape(matching.pairs[profile.table]))
        for profile in profiles
        for layout in profile.layouts
        for pattern in layout.tables
    ]
    globs = [
        pattern
        for pattern in BOOKKEEPING_TABLES
        if any(matches(name, [pattern]) for name in (*in_source, *in_target))
    ]
    for pattern in dict.fromkeys(of_loaders):
        own = [name for name in in_target if matches(name, [pattern])]
        # A source's table that happens to fit the glob must still be found missing.
        is_too_wide = any(matches(name, [pattern]) for name in in_source)
        if is_too_wide:
            globs += map(glob.escape, own)
        elif own:
            globs.append(pattern)
    return globs
