"""rowcall.yml, read into settings."""

import os
from pathlib import Path
from typing import Any

from rowcall.config.document import Document, Location
from rowcall.config.resolve import resolve
from rowcall.config.settings import Config

DEFAULT_FILE = "rowcall.yml"
ANNOUNCING = ("alerts", "heartbeat", "public_url", "proxy_signs_in")
# Takes the place of a URL whose variable is not set, for commands that never connect to it.
NOWHERE = "unset://"


def config_path(path: str | os.PathLike[str] | None) -> Path:
    return Path(path or os.environ.get("ROWCALL_CONFIG") or DEFAULT_FILE)


def load_config(path: str | os.PathLike[str] | None = None) -> Config:
    document = Document.read(config_path(path))
    document.require_variables(document.unset)
    return resolve(document)


def load_for_audit(path: str | os.PathLike[str] | None = None) -> Config:
    """Reads the file for a command that only uses the audit database.

    A pipeline that gates or logs need not hold the passwords of the sources or the alerts' URLs,
    so only the variables of the audit and of the checks must be set.
    """
    document = Document.read(config_path(path))
    data = document.data
    for key in [key for key in data if key in ANNOUNCING or key.startswith("x-")]:
        del data[key]
    unset = [location for location in document.unset if location[0] in data]
    needless = [location for location in unset if _is_only_for_connecting(location, data)]
    document.require_variables(location for location in unset if location not in needless)
    for _, name, *keys in needless:
        if not keys:
            data["connections"][name] = NOWHERE
        elif keys[0] == "url":
            data["connections"][name]["url"] = NOWHERE
        elif keys[0] != "schema":
            data["connections"][name].pop(keys[0], None)
    config = resolve(document)
    # A check that names no table of its own is named after a side's, with the schema.
    names = " ".join(check.name for check in config.entries)
    document.require_variables(at for at in needless if f"${{{document.unset[at]}}}" in names)
    return config


def _is_only_for_connecting(location: Location, data: dict[str, Any]) -> bool:
    """A connection's `stored_in` is part of what its checks measure, so that one is needed."""
    if location[0] != "connections" or len(location) < 2 or location[1] == data.get("audit"):
        return False
    return all(isinstance(part, str) for part in location[1:3]) and location[2:] != ("stored_in",)
