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
        members = {f"j{place}": self._member(place) for place in range(len(self.keys))}
        named = ", ".join(f"{member} AS {name}" for name, member in members.items())
        rows = f"SELECT json, {named} FROM (SELECT json, {self._found('json')} AS found {objects})"
        as_json = [f"j{i}" for i, key in enumerate(self.keys) if not self._comes_as_text(key)]
        if not as_json:
            return rows
        is_in_doubt = may_have_changed("json", as_json)
        again = f"CASE WHEN {is_in_doubt} THEN {self._found(protected('json'))} END"
        exact = ", ".join(
            f"CASE WHEN found IS NULL THEN {name} ELSE {restored(member)} END AS {name}"
            for name, member in members.items()
        )
        return f"SELECT {exact} FROM (SELECT *, {again} AS found FROM ({rows}))"

    def _found(self, line: str) -> str:
        """Gives all values at once, as a struct if it is strict, and else as a list."""
        spelling = self.job.spelling
        if self.is_strict:
            types = {key: "VARCHAR" if self._comes_as_text(key) else "JSON" for key in self.keys}
            return f"json_transform_strict({line}, {spelling.text_literal(json.dumps(types))})"
        pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in self.keys]
        return f"json_extract({line}, [{spelling.text_list(pointers)}])"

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
