"""From the keys that were typed to the settings that hold."""

import os
import re
from dataclasses import replace
from datetime import UTC, time
from pathlib import Path

from sqlalchemy import URL

from rowcall import tls
from rowcall.config import mistakes, urls
from rowcall.config.buckets import Buckets
from rowcall.config.checks import resolve_checks
from rowcall.config.connection import LOCAL_FILES, Connection
from rowcall.config.destinations import Destination, Route
from rowcall.config.document import Document, did_you_mean
from rowcall.config.models import AlertKeys, ConnectionKeys
from rowcall.config.password_file import PasswordFile
from rowcall.config.secrets import typed_sql, with_secrets
from rowcall.config.settings import MAX_NAME, Config
from rowcall.core.days import Calendar
from rowcall.core.model.results import Verdict
from rowcall.core.model.rules import NIGHTLY, Rules

AUDIT_BACKENDS = ("sqlite", "postgresql", "mysql", "mariadb")


def resolve(document: Document) -> Config:
    keys = mistakes.validate(document)
    calendar = Calendar(keys.timezone or UTC, keys.day_start or time(0))
    connections = {
        name: with_secrets(document, _connection(document, name, connection))
        for name, connection in (keys.connections or {}).items()
    }
    common = Rules(calendar, keys.schedule or NIGHTLY, schedule_zone=calendar.zone)
    buckets = Buckets()
    checks, patterns = resolve_checks(document, keys, connections, buckets, common)
    of_files = {LOCAL_FILES.name: LOCAL_FILES, **buckets.connections}
    if len(keys.project or "") > MAX_NAME:
        raise document.error(("project",), f"project is over the limit of {MAX_NAME} characters")
    of_files = {name: with_secrets(document, store) for name, store in of_files.items()}
    return Config(
        path=document.path.absolute(),
        content=document.content,
        read_at=document.read_at,
        project=(keys.project or "default").strip(),
        calendar=calendar,
        audit=_audit(document, keys.audit or "sqlite:///rowcall.db", connections),
        connections=connections | of_files,
        checks=checks,
        patterns=patterns,
        alerts=_destinations(keys.alerts or []),
        heartbeat=keys.heartbeat,
        openlineage=keys.openlineage,
        public_url=keys.public_url and keys.public_url.rstrip("/"),
        proxy_signs_in=bool(keys.proxy_signs_in),
        show_values=bool(keys.show_values),
        typed_sql=typed_sql(document.expansions),
    )


def _connection(document: Document, name: str, keys: ConnectionKeys) -> Connection:
    folder = document.path.absolute().parent
    given = {key.rstrip("_"): value for key, value in keys.given().items() if value is not None}
    url = _anchored(given.pop("url"), folder)
    if password := given.pop("password", None):
        url = url.set(password=password)
    if keys.password_file:
        if url.password or url.get_backend_name() in urls.FILE_DATABASES:
            problem = "stands beside a password" if url.password else "is only for a server"
            where = "connections", name, "password_file"
            raise document.error(where, f"password_file {problem}; take it out")
        given["password_file"] = PasswordFile(folder / os.path.expanduser(keys.password_file))
    given["connect_args"] = tls.anchored(url, given.get("connect_args", {}), folder)
    return Connection(name=name, url=url, **given)


def _anchored(url: URL, folder: Path) -> URL:
    if url.get_backend_name() not in urls.FILE_DATABASES:
        return url.set(query=tls.anchored(url, url.query, folder))
    return url.set(database=str(folder / Path(url.database or "").expanduser()))


def _audit(document: Document, typed: str, connections: dict[str, Connection]) -> Connection:
    if typed in connections:
        audit = connections[typed]
    else:
        try:
            url = _anchored(urls.database_url(typed), document.path.absolute().parent)
        except ValueError as error:
            problem = str(error)
            if typed.isidentifier():
                hint = did_you_mean(typed, connections) or " Give a URL or a connection's name."
                problem = f"is {typed}, but there is no such connection.{hint}"
            elif re.fullmatch(r"[\w./~-]+", typed):
                problem = f"is {typed}, which is no URL; for a SQLite file, write sqlite:///{typed}"
            raise document.error(("audit",), f"audit {problem}") from None
        audit = with_secrets(document, Connection(name="audit", url=url))
    if audit.url.get_backend_name() not in AUDIT_BACKENDS:
        raise document.error(("audit",), "audit must be on SQLite, PostgreSQL, MySQL or MariaDB")
    return audit


def _destinations(entries: list[AlertKeys]) -> list[Destination]:
    by_url: dict[str, Destination] = {}
    for number, keys in enumerate(entries, start=1):
        for url, pager in keys.url.items():
            # A warning is about data that agrees, which must wake nobody.
            verdicts = keys.verdicts or (
                ("failed", "error") if pager else ("failed", "error", "warning")
            )
            checks = keys.tables or ("*",), keys.owners or (), keys.tags or ()
            route = Route(frozenset(map(Verdict, verdicts)), *checks)
            label = f"Alert destination {number} ({url.partition('://')[0]})"
            known = by_url.get(url) or Destination(url=url, label=label, pager=pager)
            by_url[url] = replace(known, routes=(*known.routes, route))
    return list(by_url.values())
