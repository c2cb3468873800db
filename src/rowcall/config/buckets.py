"""Makes a connection of each bucket that files lie in.

A bucket that cannot be reached is then one incident, as a database is, however many checks use it.
"""

from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from rowcall.config.connection import LOCAL_FILES, Connection
from rowcall.config.file_settings import S3


def server_of(options: dict[str, Any]) -> str | None:
    """Gives the host and port that `storage_options` name, if any."""
    endpoint = options.get("endpoint_url") or options.get("client_kwargs", {}).get("endpoint_url")
    return urlsplit(endpoint).netloc.lower() if endpoint else None


class Buckets:
    def __init__(self) -> None:
        self.connections: dict[str, Connection] = {}

    def connection(self, bucket: str, options: dict[str, Any]) -> Connection:
        """Gives a bucket's connection. Under other options, it has another one with a number."""
        server = server_of(options)
        name = first_name = f"{S3}{bucket} at {server}" if server else f"{S3}{bucket}"
        number = 1
        while name in self.connections and self.connections[name].connect_args != options:
            number += 1
            name = f"{first_name} ({number})"
        url = LOCAL_FILES.url.set(host=server, database=bucket)
        made = replace(LOCAL_FILES, name=name, url=url, connect_args=options)
        return self.connections.setdefault(name, made)
