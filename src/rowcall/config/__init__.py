"""rowcall.yml, read into settings."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rowcall.config.document import Document, Location
from rowcall.config.resolve import resolve
from rowcall.config.settings import Config

DEFAULT_FILE = "rowcall.yml"
ANNOUNCING = ("alerts", "heartbeat", "openlineage", "public_url", "proxy_signs_in")
# These take the place of a URL whose variable is not set, for commands that never connect to it.
NOWHERE = "unset://"
NO_RECEIVER = "json://unset.invalid"
# A file's path, or what a file would hold.
ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None


def config_path(path: str | os.PathLike[str] | None) -> Path:
    return Path(path or os.environ.get("ROWCALL_CONFIG") or DEFAULT_FILE)


def _document(source: ConfigSource) -> Document:
    if isinstance(source, Mapping):
        return Document.of(source, Path(DEFAULT_FILE))
    return Document.read(config_path(source))


def load_config(source: ConfigSource = None) -> Config:
    document = _document(source)
    document.require_variables(document.unset)
    return resolve(document)


def was_edited(config: Config) -> bool:
    """Tells whether the file has changed since it was read. A pipe cannot be read again."""
    try:
        return config.path.is_file() and config.path.read_bytes() != config.content
    except OSError:
        return True  # Reading it again will say what is wrong.


def load_for_audit(source: ConfigSource = None) -> Config:
    """Reads the file for a command that only uses the audit database.

    A pipeline that gates or logs need not hold the passwords of the sources or the alerts' URLs,
    so only the variables of the audit and of the checks must be set.
    """
    document = _document(source)
    for key in ANNOUNCING:
        document.data.pop(key, None)
    return _without_connecting(document, but_to=document.data.get("audit"))


def load_to_validate(path: str | os.PathLike[str] | None = None) -> tuple[Config, list[str]]:
    """Reads the file where no secret may be at hand, and gives the variables that were not set."""
    document = Document.read(config_path(path))
    unset = sorted({name for at, name in document.unset.items() if not str(at[0]).startswith("x-")})
    for location in list(document.unset):
        match location:
            case ("alerts", int(index)):
                document.data["alerts"][index] = NO_RECEIVER
            case ("alerts", int(index), "url"):
                document.data["alerts"][index]["url"] = NO_RECEIVER
            case (key,) if key in ("audit", *ANNOUNCING):
                del document.data[key]
            case _:
                continue
        del document.unset[location]
    of_audit = "connections", str(document.data.get("audit"))
    if document.unset.keys() & {of_audit, (*of_audit, "url")}:
        del document.data["audit"]
    return _without_connecting(document), unset


def _without_connecting(document: Document, but_to: object = None) -> Config:
    """Resolves a file although variables that only serve to connect are not set.

    Those of the connection named `but_to` must be set all the same.
    """
    data = document.data
    for key in [key for key in data if key.startswith("x-")]:
        del data[key]
    unset = [location for location in document.unset if location[0] in data]
    needless = [at for at in unset if _is_only_for_connecting(at) and at[1] != but_to]
    document.require_variables(location for location in unset if location not in needless)
    for _, name, *keys in needless:
        if not keys:
            data["connections"][name] = NOWHERE
        elif keys[0] == "url":
            data["connections"][name]["url"] = NOWHERE
        elif keys[0] != "schema":
            data["connections"][name].pop(keys[0], None)
    config = resolve(document)
    # A check may be named after a side's table, with the connection's schema. A variable that ends
    # up in a name is needed after all.
    names = " ".join(check.name for check in config.entries)
    document.require_variables(at for at in needless if f"${{{document.unset[at]}}}" in names)
    return _noting_unset_keys(config, needless)


def _noting_unset_keys(config: Config, unset: list[Location]) -> Config:
    connections = dict(config.connections)
    for _, name, *keys in unset:
        connection = connections[str(name)]
        # A connection that is one value is its URL.
        key = str(keys[0]) if keys else "url"
        connections[str(name)] = replace(connection, unset_keys=connection.unset_keys | {key})
    return replace(config, connections=connections)


def _is_only_for_connecting(location: Location) -> bool:
    """Tells whether a value serves only to open a connection.

    A connection's `stored_in` does not, since it is part of what its checks measure.
    """
    if location[0] != "connections" or len(location) < 2:
        return False
    return all(isinstance(part, str) for part in location[1:3]) and location[2:] != ("stored_in",)
