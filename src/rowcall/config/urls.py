"""URLs in rowcall.yml. They may hold passwords, so no message repeats one."""

import re
from urllib.parse import urlsplit

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from rowcall.config.document import did_you_mean
from rowcall.config.values import text

SHIPPED_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "sqlite": "sqlite",
    "duckdb": "duckdb",
}
FILE_DATABASES = ("sqlite", "duckdb")


def database_url(value: object) -> URL:
    typed = text(value).strip()
    try:
        url = make_url(typed)
    except (ArgumentError, ValueError):
        raise ValueError("is not a URL such as postgresql://user@host:5432/database") from None
    backend = url.get_backend_name()
    if backend in FILE_DATABASES:
        if url.host or url.database in (None, "", ":memory:"):
            raise ValueError(f"must name a file: {backend}:///relative.db or {backend}:////root.db")
    # The rest of such a password would be taken for the host, and shown in errors.
    elif url.password is not None and re.search("@", typed.partition("://")[2].split("@", 1)[1]):
        raise ValueError("has more than one @; move the password to the key password, or write %40")
    if backend not in SHIPPED_DRIVERS and _is_typo(backend):
        raise ValueError(f"starts with {backend}://.{did_you_mean(backend, SHIPPED_DRIVERS)}")
    return url.set(drivername=SHIPPED_DRIVERS.get(url.drivername, url.drivername))


def _is_typo(backend: str) -> bool:
    from sqlalchemy.dialects import registry
    from sqlalchemy.exc import NoSuchModuleError

    if not did_you_mean(backend, SHIPPED_DRIVERS):
        return False
    try:
        registry.load(backend)
    except NoSuchModuleError:
        return True
    return False


def web_url(value: object) -> str | None:
    """Checks an HTTP URL. An empty one is off, so that `${HEARTBEAT_URL:-}` works."""
    if value == "":
        return None
    typed = text(value).strip()
    parts = urlsplit(typed)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be an http:// or https:// URL")
    return typed


def alert_url(value: object) -> str:
    import apprise

    typed = text(value).strip()
    if not apprise.Apprise().add(typed):
        examples = "slack://..., mailto://... or json://host/path; see https://appriseit.com"
        raise ValueError(f"is not a URL that Apprise can send to, such as {examples}")
    return typed
