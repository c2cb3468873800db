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
SPECIAL = re.compile('[",\r\n]')
ESCAPED = (
    "Some keys have an apostrophe before them, since a spreadsheet would run them as formulas; "
    "--format json gives them as they are."
)


class KeyStream:
    """Writes every key as soon as it is found: as CSV, or as one JSON object a line."""

    def __init__(self, out: TextIO, *, as_json: bool = False, show_values: bool = True) -> None:
        self._out = out
        self._as_json = as_json
        self._show_values = show_values
        self._is_on_a_terminal = out.isatty()
        self._has_header = False
        self.has_escaped = False

    def write(self, found: Explanation, findings: Sequence[Finding]) -> None:
        if self._as_json:
            self._write_lines([self._json_line(found.key, finding) for finding in findings])
            return
        if not self._has_header:
            self._write_lines([self._csv_line(_header(found.key))])
            self._has_header = True
        self._write_lines([self._csv_line(_csv_row(finding)) for finding in findings])

    def cut(self, why: str) -> None:
        """Ends a file that lacks some keys with a line that says so."""
        if self._as_json:
            self._write_lines([json.dumps({"kind": "cut", "note": why}) + "\n"])
        else:
            self._write_lines([self._csv_line(["cut", why])])

    def _write_lines(self, lines: Sequence[str]) -> None:
        self._out.write("".join(lines))
        self._out.flush()

    def _json_line(self, key_names: Sequence[str], finding: Finding) -> str:
        key = dict(zip(key_names, finding.key, strict=True))
        record = finding.as_record(show_values=self._show_values)
        return json.dumps({"kind": finding.kind} | record | {"key": key}, default=str) + "\n"

    def _csv_line(self, values: Sequence[object]) -> str:
        return ",".join(map(self._cell, values)) + "\n"

    def _cell(self, value: object) -> str:
        """Leaves NULL empty and quotes empty text, which Python's writer would spell alike."""
        if value is None:
            return ""
        text = printable(str(value)) if self._is_on_a_terminal else str(value)
        if FORMULA.match(text):
            text = f"'{text}"
            if not self.has_escaped:
                log.warning(ESCAPED)
            self.has_escaped = True
        needs_quotes = not text or text != text.strip() or SPECIAL.search(text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def _header(key_names: Sequence[str]) -> list[str]:
    own = ("kind", "business_date", "columns", "target_date")
    taken = {name.casefold() for name in key_names}
    kind, *rest = (f"rowcall_{name}" if name in taken else name for name in own)
    return [kind, *key_names, *rest]


def _csv_row(finding: Finding) -> list[object]:
    columns = ", ".join([values.column for values in finding.values]) or None
    return [finding.kind, *finding.key, finding.slot.day, columns, finding.in_target]
