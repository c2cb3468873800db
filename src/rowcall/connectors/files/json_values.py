"""SQL that takes the values of some keys out of lines of JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from rowcall.connectors.files.job import Job
from rowcall.connectors.files.json_fractions import may_have_changed, protected, restored
from rowcall.core.names import is_among


@dataclass(frozen=True)
class Values:
    job: Job
    keys: Sequence[str]
    # Whether a line must have each key exactly once.
    is_strict: bool

    def select(self, day: str, lines: str) -> str:
        """Selects each value's text as p0, p1 and on, and as s0 and on whether it is a string."""
        objects = f"FROM {lines} WHERE starts_with(json, '{{') OR error('no object')"
        if not self.keys:
            return f"SELECT {day} {objects}"
        items = [day]
        for place, key in enumerate(self.keys):
            value = f"j{place}"
            if self._comes_as_text(key):
                items.append(f"{value} AS p{place}, true AS s{place}")
            else:
                items.append(f"{_text(value)} AS p{place}, starts_with({value}, '\"') AS s{place}")
        return f"SELECT {', '.join(items)} FROM ({self._with_all_digits(objects)})"

    def _comes_as_text(self, key: str) -> bool:
        """That is quicker than as JSON, and a date needs neither its type nor a long fraction."""
        return self.is_strict and is_among(key, self.job.side.date_column)

    def _with_all_digits(self, objects: str) -> str:
        """Selects j0, j1 and on. A line is parsed again if a fraction may have lost digits."""
        found = self._as_struct("json") if self.is_strict else self._as_list("json")
        named = ", ".join(f"{self._member(place)} AS j{place}" for place in range(len(self.keys)))
        rows = f"SELECT json, {named} FROM (SELECT json, {found} AS found {objects})"
        as_json = [f"j{i}" for i, key in enumerate(self.keys) if not self._comes_as_text(key)]
        if not as_json:
            return rows
        # The list is restored as a whole, since each step of each column's SQL would take memory.
        value = restored("CAST(it AS VARCHAR)")
        parsed = f"list_transform({self._as_list(protected('json'))}, lambda it: {value})"
        again = f"CASE WHEN {may_have_changed('json', as_json)} THEN {parsed} END"
        exact = []
        for place, key in enumerate(self.keys):
            whole = f"again[{place + 1}]"
            whole = _text(whole) if self._comes_as_text(key) else whole
            exact.append(f"CASE WHEN again IS NULL THEN j{place} ELSE {whole} END AS j{place}")
        return f"SELECT {', '.join(exact)} FROM (SELECT *, {again} AS again FROM ({rows}))"

    def _as_struct(self, line: str) -> str:
        """Gives all values at once, and refuses a line that lacks a key or has one twice."""
        types = {key: "VARCHAR" if self._comes_as_text(key) else "JSON" for key in self.keys}
        return f"json_transform_strict({line}, {self.job.spelling.text_literal(json.dumps(types))})"

    def _as_list(self, line: str) -> str:
        pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in self.keys]
        return f"json_extract({line}, [{self.job.spelling.text_list(pointers)}])"

    def _member(self, place: int) -> str:
        index = self.job.spelling.text_literal(self.keys[place]) if self.is_strict else place + 1
        return f"CAST(found[{index}] AS VARCHAR)"


def _text(value: str) -> str:
    """Gives a value of JSON as text. A string without escapes need not be parsed for that."""
    return (
        f"CASE WHEN NOT starts_with({value}, '\"') THEN nullif({value}, 'null') "
        f"WHEN contains({value}, '\\') THEN json_extract_string({value}, '$') "
        f"ELSE substring({value}, 2, length({value}) - 2) END"
    )
