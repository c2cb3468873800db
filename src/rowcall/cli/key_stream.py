"""Writes the keys that `explain` finds for a program to read."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rowcall.cli.options import complain
from rowcall.export import Record, printable

if TYPE_CHECKING:
    from rowcall.actions.explanation import Explanation, Finding

# Keys such as +4917, -1.5 and -Nx_7 can call no function and name no sheet, so they stay exact.
FORMULA = re.compile(r"\s*([=@]|[-+].*[^\w.: -])", re.DOTALL)
ESCAPED = (
    "Some keys have an apostrophe before them, since a spreadsheet would run them as formulas; "
    "--format json gives them as they are."
)


def listed_keys(found: "Explanation") -> Iterator[Record]:
    """Gives the keys up to the limit. A list that is cut ends in a record that says so."""
    for kind, keys in found.findings.items():
        yield from ({"kind": kind, "key": one.plain_key} for one in keys.listed)
    for kind, keys in found.findings.items():
        if keys.unlisted:
            words = f"{keys.unlisted:,} more {kind} keys are not listed; --all gives every one."
            complain(words)
            yield {"kind": "cut", "key": words}


class KeyStream:
    """Writes every key as soon as it is found: as CSV, or as one JSON object a line."""

    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._has_header = self._has_escaped = False

    def write(self, found: "Explanation", findings: Sequence["Finding"]) -> None:
        if not self._as_json and not self._has_header:
            own = ("kind", "business_date", "columns", "target_date")
            taken = {name.casefold() for name in found.key}
            kind, *rest = (f"rowcall_{name}" if name in taken else name for name in own)
            self._line([kind, *found.key, *rest])
            self._has_header = True
        for one in findings:
            if self._as_json:
                key = dict(zip(found.key, one.key, strict=True))
                record = {"kind": one.kind} | one.as_record(show_values=True) | {"key": key}
                print(json.dumps(record, default=str))
            else:
                columns = ", ".join(values.column for values in one.values) or None
                self._line([one.kind, *one.key, one.slot.day, columns, one.in_target])
        sys.stdout.flush()

    def _line(self, values: Sequence[object]) -> None:
        print(",".join(map(self._cell, values)))

    def _cell(self, value: object) -> str:
        """Leaves NULL empty and quotes empty text, which Python's writer would spell alike."""
        if value is None:
            return ""
        text = printable(str(value)) if sys.stdout.isatty() else str(value)
        if FORMULA.match(text):
            text = f"'{text}"
            if not self._has_escaped:
                complain(ESCAPED)
            self._has_escaped = True
        needs_quotes = not text or text != text.strip() or re.search('[",\r\n]', text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text
