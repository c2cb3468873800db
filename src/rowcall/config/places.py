"""Where a connection leads, spelt one way however it was typed, and without its login."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlencode

from rowcall.config.connection import Connection
from rowcall.config.urls import FILE_DATABASES

ENGINE_ALIASES = {"mariadb": "mysql", "postgres": "postgresql"}
# This also serves as the list of the engines with a server that rowcall knows.
DEFAULT_PORTS = {
    "bigquery": "",
    "clickhousedb": "8123",
    "databricks": "443",
    "mssql": "1433",
    "mysql": "3306",
    "postgresql": "5432",
    "redshift": "5439",
    "snowflake": "443",
    "trino": "8080",
}
LOOPBACK = ("127.0.0.1", "::1")
ARGUMENT_ALIASES = {"dbname": "database", "db": "database", "server": "host", "address": "host"}
# Only the arguments named here are ever shown, since any other could be a secret.
DETAILS = (
    "account",
    "catalog",
    "cluster_identifier",
    "dsn",
    "hostaddr",
    "path",
    "schema",
    "search_path",
    "serverless_work_group",
    "service",
    "service_name",
    "unix_socket",
)
# A backslash escapes a space in libpq's `options`.
SEARCH_PATH = re.compile(r"(?:^|\s)(?:-c\s*|--)search[_-]path=((?:\\.|\S)+)", re.IGNORECASE)
# Braces hide a value's semicolons, as in PWD={a;b}.
ODBC_PAIR = re.compile(r"\s*([^=;]+?)\s*=\s*(?:\{((?:\}\}|[^}])*)\}?|([^;]*))")


@dataclass(frozen=True)
class Place:
    """A database on a server, or a database file. Parts that the connection leaves out are ""."""

    engine: str
    host: str = ""
    port: str = ""
    database: str = ""
    # Further arguments that say where the data is, sorted by name.
    details: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, connection: Connection) -> "Place":
        url = connection.url
        engine = ENGINE_ALIASES.get(url.get_backend_name(), url.get_backend_name())
        if engine in FILE_DATABASES:
            return cls(engine, database=os.path.abspath(url.database or ""))
        given = dict(_arguments(connection))
        host = given.get("host", url.host or "")
        port = given.get("port", str(url.port or ""))
        if engine == "mssql":
            # ODBC writes a server as tcp:host,port.
            host, _, own_port = host.removeprefix("tcp:").partition(",")
            port = own_port.strip() or port
        database = given.get("database", url.database or "")
        if engine == "postgresql" and not database and "service" not in given:
            # libpq then opens the database that is named like the user.
            database = given.get("user", url.username or "")
        details = tuple((name, given[name]) for name in DETAILS if name in given)
        return cls(engine, _host(host), port or DEFAULT_PORTS.get(engine, ""), database, details)

    @property
    def server(self) -> tuple[str, str, str]:
        return self.engine, self.host, self.port

    def resolve(self, schema: str | None) -> tuple["Place", str]:
        """Gives the place without its default schema, and the schema that a table is in.

        Two connections that differ only in that default reach the same tables.
        """
        details = dict(self.details)
        database = self.database
        default = details.pop("search_path", "")
        if self.engine in FILE_DATABASES:
            default = "main"
        elif self.engine in ("mysql", "clickhousedb", "bigquery"):
            default = database
            database = ""
        elif self.engine in ("trino", "snowflake"):
            database, _, default = database.partition("/")
        default = details.pop("schema", default)
        return replace(self, database=database, details=tuple(details.items())), schema or default

    def __str__(self) -> str:
        """Spells it as the audit keeps it, such as `postgresql://db.example.com:5432/analytics`.

        Nothing is looked up, so two names for one server, or a link to a file, give two texts.
        """
        host = f"[{self.host}]" if ":" in self.host else quote(self.host, safe=",")
        port = f":{self.port}" if self.port else ""
        query = f"?{urlencode(self.details, safe='/,')}" if self.details else ""
        return f"{self.engine}://{host}{port}/{self.database}{query}"


def _host(typed: str) -> str:
    if typed.startswith("/"):  # libpq's folder for sockets
        return os.path.normpath(typed)
    name = typed.strip("[] ").lower()
    return "localhost" if name in LOOPBACK else name


def _arguments(connection: Connection) -> Iterator[tuple[str, str]]:
    """Yields the driver's arguments under one name each. A later one overrides an earlier one."""
    arguments: dict[str, Any] = {**connection.url.query, **connection.connect_args}
    for name, value in arguments.items():
        text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value or "")
        pairs = [(name, text)]
        if name == "odbc_connect":
            pairs = [(key, braced or bare) for key, braced, bare in ODBC_PAIR.findall(text)]
        elif name == "options":
            pairs = [
                ("search_path", re.sub(r"\\ ?", "", path)) for path in SEARCH_PATH.findall(text)
            ]
        for key, given in pairs:
            # Some drivers take a whole URL as the dsn, password and all.
            if given and (key.lower() != "dsn" or re.fullmatch(r"[\w .-]+", given)):
                yield ARGUMENT_ALIASES.get(key.lower(), key.lower()), given.strip()
