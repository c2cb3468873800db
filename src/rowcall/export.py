"""Formats records as JSON and CSV, and makes text from users' data safe to show."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from textwrap import indent
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlencode

Record = Mapping[str, Any]
# This matches terminal escapes, line breaks, marks that reorder text, and lone surrogates.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Replaces control characters by their escapes, so that data cannot drive a terminal."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def signed(delta: int) -> str:
    return f"{delta:+,}" if delta else "0"


def counted(number: int, noun: str) -> str:
    """Writes a number with its noun, as in "1 day" and "1,200 rows"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def link(page: str, /, **parameters: object) -> str:
    """Makes a relative link to a dashboard page. Names go in the query, where any text is safe."""
    query = urlencode({key: value for key, value in parameters.items() if value}, errors="replace")
    return f"{page}?{query}" if query else page


def day_words(day: date, now: date, month: str = "%b") -> str:
    """Writes a day as May 3, and with its year if that is not this one."""
    words = f"{day:{month}} {day.day}"
    return words if day.year == now.year else f"{words}, {day.year}"


def spoken(duration: timedelta) -> str:
    """Writes a duration in at most two units, such as 45s, 2h 5m or 3d."""
    minutes = round(duration.total_seconds() / 60)
    if minutes < 60:
        return f"{minutes}m" if minutes else f"{duration.total_seconds():.0f}s"
    hours = round(minutes / 60)
    if hours < 24:
        return f"{minutes // 60}h {minutes % 60}m".removesuffix(" 0m")
    return f"{hours // 24}d {hours % 24}h".removesuffix(" 0h")


def to_json(document: object) -> str:
    return json.dumps(document, default=_plain, indent=2)


def json_parts(beside: Record, name: str, records: Iterable[Record]) -> Iterator[str]:
    """Writes `beside` with the records as a list under `name`, one at a time to save memory."""
    yield to_json({**beside, name: []}).removesuffix("]\n}")
    end = "]"
    for number, record in enumerate(records):
        comma = "," if number else ""
        yield f"{comma}\n{indent(to_json(record), '    ')}"
        end = "\n  ]"
    yield f"{end}\n}}\n"


def csv_lines(fields: Sequence[str], records: Iterable[Record]) -> Iterator[str]:
    # A writer returns what its file's `write` returns, which here is the line.
    writer = csv.writer(SimpleNamespace(write=str), lineterminator="\n")
    yield writer.writerow(map(_cell, fields))
    yield from (writer.writerow([_cell(record[field]) for field in fields]) for record in records)


def _plain(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def _cell(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, Mapping | list | tuple):
        value = json.dumps(value, default=_plain, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    # A leading apostrophe keeps a spreadsheet from running such text as a formula.
    is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    text = printable(value)
    return f"'{text}" if is_formula else text


def some(names: Sequence[str], most: int = 3) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed
