"""Writes the keys that `explain` finds for a program to read."""

import json
import logging
import re
from collections.abc import Sequence
from typing import TextIO

from rowcall.actions.explanation import Explanation, Finding
from rowcall.export import printable

log = logging.getLogger(__name__)
# Keys such as +4917, -1.5 and -Nx_7 can call no function and name no sheet, so they stay exact.
FORMULA = re.compile(r"\s*([=@]|[-+].*[^\w.: -])", re.DOTALL)
ESCAPED = (
    "Some keys have an apostrophe before them, since a spreadsheet would run them as formulas; "
    "--format json gives them as they are."
)


class KeyStream:
    """Writes every key as soon as it is found: as CSV, or as one JSON object a line."""

    def __init__(self, out: TextIO, *, as_json: bool = False) -> None:
        self._out, self._as_json = out, as_json
        self._has_header = self._has_escaped = False

    def write(self, found: Explanation, findings: Sequence[Finding]) -> None:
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
                print(json.dumps(record, default=str), file=self._out)
            else:
                columns = ", ".join(values.column for values in one.values) or None
                self._line([one.kind, *one.key, one.slot.day, columns, one.in_target])
        self._out.flush()

    def cut(self, why: str) -> None:
        """Ends a CSV file that lacks some keys with a row that says so."""
        self._line(["cut", why])
        self._out.flush()

    def _line(self, values: Sequence[object]) -> None:
        print(",".join(map(self._cell, values)), file=self._out)

    def _cell(self, value: object) -> str:
        """Leaves NULL empty and quotes empty text, which Python's writer would spell alike."""
        if value is None:
            return ""
        text = printable(str(value)) if self._out.isatty() else str(value)
        if FORMULA.match(text):
            text = f"'{text}"
            if not self._has_escaped:
                log.warning(ESCAPED)
            self._has_escaped = True
        needs_quotes = not text or text != text.strip() or re.search('[",\r\n]', text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text
