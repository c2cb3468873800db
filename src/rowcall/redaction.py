"""Keeps passwords, tokens and the values of variables out of anything that is shown or stored."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
SECRET_NAME = re.compile(
    "pass|pwd|secret|token|(?<!primary_)key|credential|authorization|odbc_connect", re.IGNORECASE
)
NAMES_A_FILE = re.compile("^ssl[-_]?key$|file$|path$", re.IGNORECASE)
# This matches a password in a URL, a connection string or a printed mapping. The groups hold the
# text before it, which is kept.
IN_TEXT = re.compile(
    r"""(://[^\s:/]*:)\S*(?=@)|((?:password|pwd)(?:=|['"]\s*:\s*))(?:'[^']*'|"[^"]*"|[^\s;&]*)""",
    re.IGNORECASE,
)
# A password in a connection string reaches to the next keyword, even if its spaces lack quotes.
IN_CONNECTION_STRING = re.compile(r"(?:password|pwd)\s*=\s*(.+?)(?=[\s;]+\w+\s*=|$)", re.I | re.S)
QUOTED = re.compile(r"""(?=(["'`])(.+?)\1)""")
# Any run of this many characters from a secret is hidden, wherever it stands.
TELLTALE = 8
# A shorter secret is hidden only where a message quotes it.
SHORTEST = 4


def is_secret(name: str) -> bool:
    """Tells whether an option's name suggests a secret. The path of a key file is not one."""
    return bool(SECRET_NAME.search(name) and not NAMES_A_FILE.search(name))


def secrets_in(arguments: Mapping[str, Any]) -> Iterator[str]:
    """Finds the passwords and tokens among a driver's arguments."""
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            yield from secrets_in(value)
        elif isinstance(value, str):
            yield from [value] if is_secret(name) else IN_CONNECTION_STRING.findall(value)


@dataclass(frozen=True)
class Secrets:
    """Texts that must not be shown, each with what stands in for it: its variable, or ***."""

    stand_ins: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __or__(self, other: "Secrets") -> "Secrets":
        return Secrets({**self.stand_ins, **other.stand_ins})

    def hide(self, message: str) -> str:
        """Hides them in a message that others wrote, which may have cut or split them."""
        found = []
        for secret, stand_in in self.stand_ins.items():
            spans = (*_whole(secret, message), *_parts(secret, message))
            found += [(start, end, stand_in) for start, end in spans]
        return IN_TEXT.sub(_masked, _replaced(message, found))

    def hide_whole(self, message: str) -> str:
        """Hides them in a message of rowcall's own, whose other words must stay as they are."""
        found = [
            (start, end, stand_in)
            for secret, stand_in in self.stand_ins.items()
            for start, end in _whole(secret, message)
        ]
        return _replaced(message, found)


def _whole(secret: str, message: str) -> Iterator[tuple[int, int]]:
    """Finds a secret in any letter case, also escaped, unless it is too short to stand out."""
    bare = secret.strip().encode(errors="replace")
    for form in {secret.strip(), quote(bare, safe=""), quote_plus(bare), repr(secret)[1:-1]}:
        if len(form) >= SHORTEST:
            for match in re.finditer(re.escape(form), message, re.IGNORECASE):
                yield match.span()


def _parts(secret: str, message: str) -> Iterator[tuple[int, int]]:
    """Finds the long parts of a secret, and the shorter ones that a message quotes."""
    folded = secret.lower()
    for start in range(len(message) - TELLTALE + 1):
        if message[start : start + TELLTALE].lower() in folded:
            yield start, start + TELLTALE
    for match in QUOTED.finditer(message):
        if any(map(str.isalnum, match[2])) and match[2].lower() in folded:
            yield match.span(2)


def _replaced(message: str, found: list[tuple[int, int, str]]) -> str:
    """Puts one stand-in for each run of finds that overlap."""
    pieces = []
    done = 0
    for start, end, stand_in in sorted(found, key=lambda span: (span[0], -span[1])):
        if start >= done:
            pieces += [message[done:start], stand_in]
        done = max(done, end)
    return "".join([*pieces, message[done:]])


def without_passwords(sql: str) -> str:
    """Masks the passwords that are typed into SQL, as for a link to another server."""

    def unless_a_variable(match: re.Match[str]) -> str:
        return match[0] if re.search(r"\$\{\w+\}", match[0]) else _masked(match)

    return IN_TEXT.sub(unless_a_variable, sql)


def _masked(match: re.Match[str]) -> str:
    return f"{match[1] or match[2]}{MASK}"
