"""Makes a SQLAlchemy engine from a connection's settings."""

import os
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import URL, Dialect, Engine, create_engine, event

from rowcall import tls
from rowcall.config.connection import Connection

APPLICATION = "rowcall"
CONNECT_SECONDS = 10
PSYCOPG_DEFAULTS = {
    "application_name": APPLICATION,
    "connect_timeout": CONNECT_SECONDS,
    "client_encoding": "utf8",
    # Behind PgBouncer, the next transaction may get a session that lacks a prepared statement.
    "prepare_threshold": None,
}


def make_engine(
    connection: Connection, defaults: Mapping[str, Any], url: URL | None = None, **options: Any
) -> Engine:
    """Makes an engine. `defaults` go to the driver unless the URL or connect_args differ."""
    url, typed, tls_arguments = tls.split(url or connection.url, connection.connect_args)
    fallbacks = {key: value for key, value in defaults.items() if key not in url.query}
    password_file = connection.password_file
    if password_file:
        url = url.set(password=password_file.read())
    engine = create_engine(
        url, connect_args={**fallbacks, **typed}, hide_parameters=True, **options
    )

    @event.listens_for(engine, "do_connect")
    def log_in(dialect: Dialect, _: object, listed: list[Any], arguments: dict[str, Any]) -> None:
        if password_file:
            # Only the dialect knows in which of its driver's arguments a password ends up.
            listed[:], anew = dialect.create_connect_args(url.set(password=password_file.read()))
            arguments.update({**anew, **fallbacks, **typed})
        if url.drivername.endswith("+pymysql") and isinstance(arguments.get("password"), str):
            # PyMySQL would encode it as Latin-1, and name a character that does not fit.
            arguments["password"] = arguments["password"].encode()
        arguments.update(tls_arguments())

    return engine


def limit_first_queries(engine: Engine) -> Engine:
    """Puts a time limit on the queries that SQLAlchemy sends on each new connection.

    A pooler accepts a connection even if its server hangs, so they could wait for ever.
    """

    def give_up(driver: Any) -> None:
        with suppress(Exception):  # It may have closed meanwhile.
            sever(driver.fileno())

    @event.listens_for(engine, "connect", insert=True)
    def start_waiting(driver: Any, record: Any) -> None:
        timer = threading.Timer(CONNECT_SECONDS, give_up, [driver])
        record.info["first_queries"] = timer
        timer.daemon = True
        timer.start()

    @event.listens_for(engine, "connect")
    def stop_waiting(_: object, record: Any) -> None:
        record.info.pop("first_queries").cancel()

    return engine


def sever(descriptor: int) -> None:
    """Wakes a thread that waits on this socket for a server that will never answer."""
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)
