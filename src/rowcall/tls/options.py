"""The names under which clients take TLS options, and what each of them means."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import Enum, IntEnum, auto
from pathlib import Path
from typing import Any

from sqlalchemy.exc import ArgumentError


class OptionError(ArgumentError):
    """An option cannot be obeyed. Whoever connects reports it like any other failure to connect."""


class Mode(IntEnum):
    """From the least protection to the most, under libpq's names."""

    DISABLE = auto()
    ALLOW = auto()
    PREFER = auto()
    REQUIRE = auto()
    VERIFY_CA = auto()
    VERIFY_FULL = auto()


@dataclass(frozen=True)
class Span:
    """The modes that agree with an option."""

    lowest: Mode = Mode.DISABLE
    highest: Mode = Mode.VERIFY_FULL
    # Whether the option asks for its lowest mode. If not, it only rules out the modes outside.
    is_choice: bool = False


class Setting(Enum):
    CA = auto()
    CA_FOLDER = auto()
    CRL = auto()
    CRL_FOLDER = auto()
    CERTIFICATE = auto()
    KEY = auto()
    KEY_PASSWORD = auto()
    CIPHERS = auto()
    OLDEST_VERSION = auto()
    NEWEST_VERSION = auto()


@dataclass(frozen=True)
class Option:
    # As it was typed, for messages.
    name: str
    span: Span
    setting: Setting | None = None
    value: str = field(default="", repr=False)


# In place of a CA's file, this stands for the CAs that the operating system trusts.
SYSTEM = "system"
VERSIONS = ("TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3")
FOR_VERIFYING = {Setting.CA, Setting.CA_FOLDER, Setting.CRL, Setting.CRL_FOLDER}
PATHS = {*FOR_VERIFYING, Setting.CERTIFICATE, Setting.KEY}

OFF = Span(Mode.DISABLE, Mode.DISABLE, is_choice=True)
ENCRYPTED = Span(Mode.REQUIRE)
UNVERIFIED = Span(highest=Mode.REQUIRE)
VERIFIED = Span(Mode.VERIFY_CA, is_choice=True)
ANY_HOST = Span(highest=Mode.VERIFY_CA)
THIS_HOST = Span(Mode.VERIFY_FULL, is_choice=True)
MODES = {
    **dict.fromkeys(("disable", "disabled"), OFF),
    "allow": Span(Mode.ALLOW, Mode.ALLOW, is_choice=True),
    **dict.fromkeys(("prefer", "preferred"), Span(Mode.PREFER, Mode.PREFER, is_choice=True)),
    **dict.fromkeys(("require", "required"), Span(Mode.REQUIRE, is_choice=True)),
    **dict.fromkeys(("no-verify", "skip-verify"), Span(Mode.REQUIRE, Mode.REQUIRE, is_choice=True)),
    "verify-ca": VERIFIED,
    **dict.fromkeys(("verify-full", "verify-identity"), THIS_HOST),
}
YES = ("true", "yes", "on", "1")
NO = ("false", "no", "off", "0")


def _switch(yes: Span, no: Span | None) -> dict[str, Span | None]:
    return {**dict.fromkeys(YES, yes), **dict.fromkeys(NO, no)}


# The options that take a word. A word that asks for nothing has None.
WORDS: dict[str, Mapping[str, Span | None]] = {
    "ssl_mode": MODES,
    "ssl": {**_switch(ENCRYPTED, OFF), **MODES},
    # PyMySQL and SQLAlchemy
    "ssl_disabled": _switch(OFF, None),
    "ssl_verify_cert": _switch(VERIFIED, UNVERIFIED),
    "ssl_verify_identity": _switch(THIS_HOST, ANY_HOST),
    "ssl_check_hostname": _switch(THIS_HOST, ANY_HOST),
    "ssl_verify_mode": {
        **_switch(Span(Mode.VERIFY_CA), UNVERIFIED),
        **dict.fromkeys(("required", "optional"), Span(Mode.VERIFY_CA)),
        "none": UNVERIFIED,
    },
    # MariaDB's client
    "ssl_verify_server_cert": _switch(THIS_HOST, UNVERIFIED),
    # JDBC
    "use_ssl": _switch(ENCRYPTED, OFF),
    "require_ssl": _switch(ENCRYPTED, None),
    "verify_server_certificate": _switch(VERIFIED, UNVERIFIED),
    # Go, Node.js and Prisma
    "tls": {**_switch(THIS_HOST, OFF), **MODES},
    "ssl_reject_unauthorized": _switch(THIS_HOST, UNVERIFIED),
    "ssl_accept": {"strict": THIS_HOST, "accept_invalid_certs": UNVERIFIED},
}
# The options that take a path or a text.
SETTINGS = {
    "ssl_ca": [Setting.CA],
    "ssl_root_cert": [Setting.CA],
    "ssl_capath": [Setting.CA_FOLDER],
    "ssl_crl": [Setting.CRL],
    "ssl_crl_dir": [Setting.CRL_FOLDER],
    "ssl_cert": [Setting.CERTIFICATE],
    "ssl_key": [Setting.KEY],
    "ssl_key_password": [Setting.KEY_PASSWORD],
    "ssl_password": [Setting.KEY_PASSWORD],
    "ssl_cipher": [Setting.CIPHERS],
    "ssl_min_protocol_version": [Setting.OLDEST_VERSION],
    "ssl_max_protocol_version": [Setting.NEWEST_VERSION],
    "tls_version": [Setting.OLDEST_VERSION, Setting.NEWEST_VERSION],
}


def _folded(text: str) -> str:
    """Makes ssl-mode, ssl_mode, sslmode and sslMode one name."""
    return re.sub(r"[-_.]", "", text.strip().lower())


NAMES = {_folded(name): name for name in (*WORDS, *SETTINGS)}


def is_known(name: str) -> bool:
    return _folded(name) in NAMES


def unknown(name: str) -> OptionError:
    # Where an = was left out, the rest of the name is a value, and may be a password.
    shown = re.split(r"[^\w.-]", name)[0]
    close = get_close_matches(_folded(shown), NAMES, n=1, cutoff=0.75)
    hint = f" (did you mean {NAMES[close[0]]}?)" if close else ""
    return OptionError(f"there is no option {shown}{hint}")


def read(*sources: Mapping[str, Any]) -> list[Option]:
    """Finds the TLS options among a driver's arguments."""
    given = (argument for source in sources for argument in source.items())
    return [option for name, value in given if is_known(name) for option in _read(name, value)]


def anchored(name: str, value: Any, folder: Path) -> Any:
    """Gives an argument's value, as an absolute path if it names a file for TLS."""
    if _folded(name) == "ssl" and isinstance(value, Mapping):
        return {key: anchored(f"{name}.{key}", inner, folder) for key, inner in value.items()}
    is_path = PATHS.intersection(SETTINGS.get(NAMES.get(_folded(name), ""), ()))
    if is_path and isinstance(value, str) and value not in ("", SYSTEM):
        return str(folder / os.path.expanduser(value))
    return value


def _read(name: str, value: Any) -> Iterator[Option]:
    if not (known := NAMES.get(_folded(name))):
        raise unknown(name)
    if known == "ssl" and isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            value = json.loads(value)
    if known == "ssl" and isinstance(value, Mapping):
        yield Option(name, ENCRYPTED)
        for key, inner in value.items():
            yield from _read(f"{name}.{key}", inner)
    elif isinstance(value, tuple):  # The URL has it more than once.
        for repetition in value:
            yield from _read(name, repetition)
    elif value is not None and known in WORDS:
        yield from _word(name, str(value), WORDS[known])
    elif value not in (None, ""):
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        yield from (_setting(name, text, setting) for setting in SETTINGS[known])


def _word(name: str, typed: str, spans: Mapping[str, Span | None]) -> Iterator[Option]:
    word = next((word for word in spans if _folded(word) == _folded(typed)), None)
    if word is None:
        choices = [word for word in spans if word not in (*YES[1:], *NO[1:])]
        raise OptionError(f"{name} must be one of {', '.join(choices)}")
    if span := spans[word]:
        yield Option(f"{name}={word}", span)


def _setting(name: str, text: str, setting: Setting) -> Option:
    if setting in (Setting.OLDEST_VERSION, Setting.NEWEST_VERSION):
        listed = {version.strip().lower() for version in text.split(",")}
        versions = [version for version in VERSIONS if version.lower() in listed]
        if len(versions) < len(listed):
            raise OptionError(f"{name} takes only {', '.join(VERSIONS)}")
        text = versions[0 if setting is Setting.OLDEST_VERSION else -1]
    if setting is Setting.CA and text == SYSTEM:
        # Anyone can get a certificate from a public CA, so the host name must be checked too.
        return Option(f"{name}={SYSTEM}", THIS_HOST, setting, text)
    span = Span(Mode.VERIFY_CA) if setting in FOR_VERIFYING else ENCRYPTED
    return Option(name, span, setting, os.path.expanduser(text) if setting in PATHS else text)
