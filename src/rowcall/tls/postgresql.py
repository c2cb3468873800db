"""TLS for psycopg, in libpq's words. libpq itself refuses, by name, an option that it lacks."""

import os
from collections.abc import Mapping
from typing import Any

from sqlalchemy import URL

from rowcall.tls import options
from rowcall.tls.options import Mode, Option, OptionError, Setting
from rowcall.tls.request import Request

KEYWORDS = {
    Setting.CA: "sslrootcert",
    Setting.CRL: "sslcrl",
    Setting.CRL_FOLDER: "sslcrldir",
    Setting.CERTIFICATE: "sslcert",
    Setting.KEY: "sslkey",
    Setting.KEY_PASSWORD: "sslpassword",
    Setting.OLDEST_VERSION: "ssl_min_protocol_version",
    Setting.NEWEST_VERSION: "ssl_max_protocol_version",
}
VARIABLES = {"host": "PGHOST", "hostaddr": "PGHOSTADDR", "service": "PGSERVICE"}


def driver_arguments(url: URL, connect_args: Mapping[str, Any]) -> dict[str, Any]:
    conninfo = _conninfo(connect_args)
    given = options.read(url.query, connect_args, conninfo)
    if not given:
        return {}
    arguments = {
        **{name: os.environ.get(variable) for name, variable in VARIABLES.items()},
        **conninfo,
        **url.translate_connect_args(),
        **url.query,
        **connect_args,
    }
    if not any(option.span.is_choice for option in given):
        given += _mode_from_elsewhere(given[0], arguments)
    request = Request.of(given, KEYWORDS)
    if request.mode >= Mode.REQUIRE and _is_unix_socket(arguments):
        raise OptionError(
            f"{request.strictest.name} asks for TLS, but PostgreSQL has none on a Unix socket"
        )
    settings = {KEYWORDS[setting]: option.value for setting, option in request.settings.items()}
    return {"sslmode": request.mode.name.lower().replace("_", "-"), **settings}


def _conninfo(connect_args: Mapping[str, Any]) -> Mapping[str, Any]:
    import psycopg

    try:
        return psycopg.conninfo.conninfo_to_dict(str(connect_args.get("conninfo") or ""))
    except psycopg.ProgrammingError:  # The driver says what is wrong when it connects.
        return {}


def _mode_from_elsewhere(beside: Option, arguments: Mapping[str, Any]) -> list[Option]:
    """Gives the mode in PGSSLMODE, so that a mode guessed from other options cannot weaken it.

    A service file may set a mode too. That is not read, so a service needs an explicit sslmode.
    """
    if arguments["service"]:
        raise OptionError(f"{beside.name} needs an sslmode beside it, where a service is used")
    if mode := os.environ.get("PGSSLMODE"):
        as_options = options.read({"sslmode": mode})
        return [Option(f"PGSSLMODE={mode}", option.span) for option in as_options]
    return []


def _is_unix_socket(arguments: Mapping[str, Any]) -> bool:
    host = arguments["host"]
    if arguments["hostaddr"] or (arguments["service"] and not host):
        return False
    return not host or str(host).startswith(("/", "@"))
