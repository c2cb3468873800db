"""Finds the days for which a path with {date} has files, by reading the dates in their names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime

from rowcall.config.file_settings import DATE_IN_PATH, Files
from rowcall.connectors.files.file_paths import Search
from rowcall.connectors.files.stores import Searchable

# What each field of a date looks like. Any other is some text, such as the name of a month.
FIELDS = {
    "%Y": "(?:1[89]|2[0-9]|99|00)[0-9]{2}",
    "%y": "[0-9]{2}",
    "%m": "0[1-9]|1[0-2]",
    "%-m": "1[0-2]|[1-9]",
    "%d": "0[1-9]|[12][0-9]|3[01]",
    "%-d": "3[01]|[12][0-9]|[1-9]",
    "%j": "[0-3][0-9]{2}",
}
WILDCARDS = {"**/": "(?:[^/]+/)*?", "**": ".*?", "*": "[^/]*?", "?": "[^/]"}
# Marks the fields of the date in a pattern, since no path can have it.
MARK = "\0"
TOKEN = re.compile(rf"{MARK}(?P<field>%-?.)|(?P<set>\[!?.[^]]*\])|\*\*/?|.", re.DOTALL)


def days_in_names(files: Files, search: Search, store: Searchable) -> Iterator[date]:
    """Yields each day that may have files. It does not look into a day's folder.

    `search` is that for any day, which starts above the first field of the date.
    """
    parts = [part for part in DATE_IN_PATH.sub(_marked, files.pattern).split("/") if part]
    parts = [part for part in parts if part != "."][-len(search.rest) :]
    depth = 1 + max(place for place, part in enumerate(parts) if MARK in part)
    tokens = list(TOKEN.finditer("/".join(parts[:depth])))
    fields = [token["field"].replace("-", "") for token in tokens if token["field"]]
    names = re.compile("".join(map(_as_regex, tokens)))
    for match in store.glob(search.path, "/".join(search.rest[:depth])):
        if found := names.fullmatch(match.name):
            values = dict(zip(fields, found.groups(), strict=True))
            with suppress(ValueError):
                yield datetime.strptime("|".join(values.values()), "|".join(values)).date()


def _marked(placeholder: re.Match[str]) -> str:
    spelling = (placeholder[1] or "%F").replace("%F", "%Y-%m-%d")
    return re.sub("%-?.", lambda field: MARK + field[0], spelling)


def _as_regex(token: re.Match[str]) -> str:
    if token["field"]:
        return f"({FIELDS.get(token['field'], '[^/]+?')})"
    # The glob has already tested a set of characters.
    return "[^/]" if token["set"] else WILDCARDS.get(token[0], re.escape(token[0]))
