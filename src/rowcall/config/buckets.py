"""Makes a connection of each bucket or catalog that files lie in.

One that cannot be reached is then one incident, as a database is, however many checks use it.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from rowcall.config.connection import LOCAL_FILES, Connection
from rowcall.config.file_settings import Files, split_scheme

# A catalog in such a file is found from the configuration's folder, as every path is.
SQLITE = "sqlite:///"

# The `storage_options` that each cloud takes.
OPTIONS = {
    "s3://": (
        *("key", "secret", "token", "profile", "anon"),
        *("requester_pays", "endpoint_url", "client_kwargs"),
    ),
    "gs://": ("token", "project", "anon", "requester_pays", "endpoint_url"),
    "az://": ("account_name", "account_key", "sas_token", "connection_string", "anon"),
}
# The parts of Azure's connection string that say where it leads, the more exact one first.
PLACES_OF_AZURE = (r"BlobEndpoint=\w+://([^;?]+)", r"AccountName=([^;]+)")


class Buckets:
    def __init__(self) -> None:
        self.connections: dict[str, Connection] = {}

    def place(
        self, files: Files, options: dict[str, Any], catalog: str | Mapping[str, Any] | None
    ) -> tuple[Files, Connection]:
        """Gives the files with their server, and their connection. A mistake is a ValueError."""
        if catalog:
            return self._in_catalog(files, catalog)
        if not files.bucket:
            return files, LOCAL_FILES
        scheme, _ = split_scheme(files.bucket)
        if foreign := [name for name in options if name not in OPTIONS[scheme]]:
            raise ValueError(
                f"files on {scheme} take no {foreign[0]} in storage_options; "
                f"they take {', '.join(OPTIONS[scheme])}"
            )
        if authority := options.get("client_kwargs", {}).get("verify"):
            options["client_kwargs"]["verify"] = str(files.folder / authority)
        if scheme == "gs://" and "token" in options:
            options["token"] = str(files.folder / options["token"])
        server = _server_of(options)
        return replace(files, server=server), self._connection(files.bucket, server, options)

    def _in_catalog(
        self, files: Files, catalog: str | Mapping[str, Any]
    ) -> tuple[Files, Connection]:
        if "/" in files.typed or files.has_date:
            raise ValueError("beside catalog, files must name a table, as in sales.orders")
        given = {"name": catalog} if isinstance(catalog, str) else catalog
        # pyiceberg takes every property as text.
        properties = {"name": "default"} | {key: _as_text(value) for key, value in given.items()}
        if (uri := properties.get("uri", "")).startswith(SQLITE):
            properties["uri"] = f"{SQLITE}{files.folder.absolute() / uri.removeprefix(SQLITE)}"
        address = urlsplit(properties.get("uri", ""))
        place = address.netloc.rpartition("@")[2].lower() + address.path
        server = " ".join(filter(None, [place, properties.get("warehouse")]))
        connection = self._connection(f"catalog {properties['name']}", server, properties)
        return replace(files, server=connection.url.database, is_in_a_catalog=True), connection

    def _connection(self, label: str, server: str | None, options: dict[str, Any]) -> Connection:
        """Under other options, the same bucket or catalog has another connection with a number."""
        first_name = f"{label} at {server}" if server else label
        name = first_name
        number = 1
        while name in self.connections and self.connections[name].connect_args != options:
            number += 1
            name = f"{first_name} ({number})"
        scheme, bucket = split_scheme(label)
        url = LOCAL_FILES.url.set(host=server, database=bucket if scheme else first_name)
        made = replace(LOCAL_FILES, name=name, url=url, connect_args=options)
        return self.connections.setdefault(name, made)


def _server_of(options: Mapping[str, Any]) -> str | None:
    """Gives the host and port that `storage_options` name, or Azure's account, if any."""
    endpoint = options.get("endpoint_url") or options.get("client_kwargs", {}).get("endpoint_url")
    if endpoint:
        return str(urlsplit(endpoint).netloc).lower()
    for pattern in PLACES_OF_AZURE:
        if found := re.search(pattern, options.get("connection_string", ""), re.IGNORECASE):
            return found[1].rstrip("/").lower()
    return options.get("account_name")


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
