"""Keeps passwords and tokens out of anything that is shown or stored."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

SECRET_NAME = re.compile(
    "pass|pwd|secret|token|(?<!primary_)key|credential|odbc_connect", re.IGNORECASE
)
NAMES_A_FILE = re.compile("^ssl_?key$|file$|path$", re.IGNORECASE)
# This matches a password in a URL, a connection string or a printed mapping. The groups hold the
# text before it, which is kept.
IN_TEXT = re.compile(
    r"""(://[^\s:/]*:)\S*(?=@)|((?:password|pwd)(?:=|['"]\s*:\s*))(?:'[^']*'|"[^"]*"|[^\s;&]*)""",
    re.IGNORECASE,
)


def is_secret(name: str) -> bool:
    """Tells whether an option's name suggests a secret. The path of a key file is not one."""
    return bool(SECRET_NAME.search(name) and not NAMES_A_FILE.search(name))


def secrets_in(arguments: Mapping[str, Any]) -> Iterator[str]:
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            yield from secrets_in(value)
        elif isinstance(value, str) and is_secret(name):
            yield value


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    """Puts *** for the given secrets, even if escaped, and for any text in a password's place."""
    forms = {f for s in secrets if s for f in (s, quote(s, safe=""), quote_plus(s), repr(s)[1:-1])}
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "***")
    return IN_TEXT.sub(r"\1\2***", text)
