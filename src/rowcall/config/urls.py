"""URLs in rowcall.yml. They may hold passwords, so no message repeats one."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from rowcall.config.destinations import Pager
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
    # After an @ in a password, its rest would be taken for the host, and shown in errors.
    elif url.password is not None and re.search("@", typed.partition("://")[2].split("@", 1)[1]):
        raise ValueError("has more than one @; move the password to the key password, or write %40")
    # SQLAlchemy silently drops an option without a value, even ?ssl.
    query = typed.rpartition("@")[2].partition("?")[2]
    if any(option and "=" not in option for option in query.split("&")):
        raise ValueError("has an option without a value; write each as name=value, like ssl=true")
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


def without_login(url: str) -> tuple[str, str]:
    """Splits off an HTTP URL's `user:password`, which may hold what no URL parser would take."""
    found = re.fullmatch(r"(\w+://)([^/?#]*)@(.*)", url, re.DOTALL)
    return (found[1] + found[3], found[2]) if found else (url, "")


def web_url(value: object) -> str | None:
    """Checks an HTTP URL. An empty one is off, so that `${HEARTBEAT_URL:-}` works."""
    if value == "":
        return None
    typed = text(value).strip()
    # The parser's own messages quote the URL.
    with suppress(ValueError):
        parts = urlsplit(without_login(typed)[0])
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return typed
    raise ValueError(
        "must be an http:// or https:// URL; in a password, write / ? # as %2F %3F %23"
    )


def public_url(value: object) -> str | None:
    url = web_url(value)
    if url and without_login(url)[1]:
        raise ValueError("has a login in it, which every alert would show; take that out")
    return url


def alert_urls(value: object) -> dict[str, Pager | None]:
    """Gives each of the URLs in one value, with its kind of pager if it is one."""
    import apprise
    from apprise.utils.parse import parse_urls

    urls = parse_urls(text(value).strip())  # type: ignore[no-untyped-call]
    services = {url: apprise.Apprise.instantiate(url) for url in urls}
    if not services or None in services.values():
        examples = "slack://..., mailtos://... or json://host/path; see https://appriseit.com"
        raise ValueError(f"is not a URL that Apprise can send to, such as {examples}")
    for url, service in services.items():
        _refuse_incidents_by_title(service)
        _refuse_mail_login_in_clear(url, service)
        _refuse_unclear_verify(url)
    pagers = {pager.value: pager for pager in Pager}
    return {url: pagers.get(type(service).__name__) for url, service in services.items()}


def _refuse_incidents_by_title(service: object) -> None:
    """Refuses Spike.sh, which drops an alert while an incident with the same title is open.

    Apprise can neither give it a key nor resolve an incident.
    """
    if type(service).__name__ == "NotifySpike":
        raise ValueError(
            "is for Spike.sh, where one check's alert would hide another's and none is resolved; "
            "use a pager from the manual's list, or a webhook of your own: jsons://host/path"
        )


def _refuse_mail_login_in_clear(url: str, service: object) -> None:
    """Refuses a mail password that would go out without TLS, unless the URL asks for that.

    The scheme alone does not tell, since Apprise turns TLS on for the providers that it knows.
    """
    from apprise.plugins.email.base import NotifyEmail

    if not isinstance(service, NotifyEmail) or not (service.user and service.password):
        return
    if service.secure_mode == "insecure" and not _options(url).get("mode"):
        raise ValueError(
            f"would send its password without TLS; start it with {service.secure_protocol}://, "
            "or add mode=insecure if the network is safe"
        )


def _refuse_unclear_verify(url: str) -> None:
    """Refuses a `verify` such as a file's path, for which Apprise would check no certificate."""
    from apprise.utils.parse import parse_bool

    verify = _options(url).get("verify", "yes")
    if parse_bool(verify, default=None) is None:  # type: ignore[no-untyped-call]
        raise ValueError("would leave the certificate unchecked; write verify=yes or verify=no")


def _options(url: str) -> dict[str, str]:
    """Reads the options after a URL's question mark, as Apprise does."""
    from apprise.utils.parse import parse_qsd

    return dict(parse_qsd(url.partition("?")[2])["qsd"])  # type: ignore[no-untyped-call]
