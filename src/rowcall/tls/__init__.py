"""Makes TLS to MySQL, MariaDB and PostgreSQL do what a connection's options ask for.

The drivers ignore some options and mixtures of them without a word. So all of them are taken out
of the URL and `connect_args`, read as one `Request`, and handed over in the form that is obeyed.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL

from rowcall.tls import mysql, options, postgresql

DriverArguments = Callable[[URL, Mapping[str, Any]], dict[str, Any]]
# By the start of the URL. Any other driver gets its options as they were typed.
DRIVERS: dict[str, DriverArguments] = {
    "mysql+pymysql": mysql.driver_arguments,
    "mariadb+pymysql": mysql.driver_arguments,
    "postgresql+psycopg": postgresql.driver_arguments,
}


def split(
    url: URL, connect_args: Mapping[str, Any]
) -> tuple[URL, Mapping[str, Any], Callable[[], dict[str, Any]]]:
    """Takes the TLS options out of a URL and `connect_args`.

    Gives both without them, and a function that makes the driver's arguments in their place. Call
    that for each new session, since certificates are renewed while a service runs.
    """
    if url.drivername not in DRIVERS:
        return url, connect_args, dict
    return (
        url.difference_update_query([name for name in url.query if options.is_known(name)]),
        {name: value for name, value in connect_args.items() if not options.is_known(name)},
        partial(DRIVERS[url.drivername], url, connect_args),
    )


def anchored(url: URL, arguments: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Lets relative paths of certificates start at `folder`, in a URL's query or `connect_args`."""
    if url.drivername not in DRIVERS:
        return dict(arguments)
    return {name: options.anchored(name, value, folder) for name, value in arguments.items()}
