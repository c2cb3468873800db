"""Finds what in a file could be a secret: its passwords, and what variables put into it.

Names of projects, checks, schemas, tables, columns and files are none, since results are stored
under them.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from rowcall.config.connection import Connection
from rowcall.config.document import Document, Expansion
from rowcall.config.sql_text import bracketed
from rowcall.redaction import Secrets

NAMES_OF_A_CONNECTION = (
    "schema",
    "stored_in",
    "timeout",
    "max_queries",
    "max_rows_per_second",
    "row_security",
)


def with_secrets(document: Document, connection: Connection) -> Connection:
    """Gives the connection with the values of variables that its driver's errors could quote."""
    url = connection.url
    names = url.host, str(url.port), url.database
    in_login = {
        value: variable
        for expansion in document.expansions
        for variable, value in expansion.values.items()
        # Of a whole URL, only the password is a secret. People need to read the host.
        if _is_of(connection, expansion)
        and value not in names
        and not _is_whole_url(expansion, value)
    }
    in_sql = {
        form: variable
        for expansion in document.expansions
        for variable, value in expansion.values.items()
        if expansion.is_sql
        # A server's error may quote the value without its SQL escapes, so that form counts too.
        for form in (value, re.sub(r"[\\'](['\"\\])", r"\1", value))
    }
    return replace(connection, in_login=Secrets(in_login), in_sql=Secrets(in_sql))


def typed_sql(expansions: Iterable[Expansion]) -> dict[str, str]:
    """Maps each piece of SQL with a variable from its text as sent to its text as typed.

    The longest come first, since one may hold another.
    """
    typed = {
        bracketed(expansion.text): bracketed(expansion.typed)
        for expansion in expansions
        if expansion.is_sql
    }
    return {sent: typed[sent] for sent in sorted(typed, key=len, reverse=True)}


def _is_of(connection: Connection, expansion: Expansion) -> bool:
    match expansion.location:
        case ("connections", name, *keys):
            return name == connection.name and not (keys and keys[0] in NAMES_OF_A_CONNECTION)
        case location:
            return location == ("audit",) and connection.name == "audit"


def _is_whole_url(expansion: Expansion, value: str) -> bool:
    return "://" in value and expansion.location[2:] in ((), ("url",))
