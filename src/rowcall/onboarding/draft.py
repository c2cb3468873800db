"""The text of a first rowcall.yml: short, with the usual said once and the exceptions grouped."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rowcall.config.settings import PLACEHOLDER, Connection
from rowcall.config.values import WEEKDAYS
from rowcall.onboarding.matching import Matching
from rowcall.onboarding.names import SOFT_DELETE_MARKS
from rowcall.onboarding.table_profile import TableProfile

WIDTH = 100
HEAD = """\
# Written by `rowcall init`. `rowcall doctor` tries it out; `rowcall run` counts the last 7 days.

# Days are cut at midnight UTC. For another zone, set it here, and give each connection the zone
# of its timestamps that carry none, as in `stored_in: UTC`.
# timezone: America/New_York
"""
TAIL = """\
# Counts miss a lost row that a repeated one hides, and a wrong amount. For a table that matters:
#  - {table: orders, key: id, sums: [amount]}

# For `rowcall serve`. Results are kept in rowcall.db beside this file.
# schedule: "0 2 * * *"
# alerts:
#   - url: ${ALERT_URL}
"""


@dataclass(frozen=True)
class Draft:
    # With each, its URL as typed, without the password.
    connections: Sequence[tuple[Connection, str]]
    matching: Matching
    profiles: Sequence[TableProfile]
    exclude: Sequence[str]

    def text(self) -> str:
        dates = self._usual_date_columns()
        parts = self._connections(), self._defaults(dates), self._checks(dates)
        return "\n".join([HEAD, *("\n".join(lines) + "\n" for lines in parts), TAIL])

    def _connections(self) -> list[str]:
        lines = ["connections:"]
        for connection, url in self.connections:
            lines += [f"  {connection.name}:", f"    url: {_scalar(url)}"]
            if connection.url.password:
                lines.append(f"    password: ${{{password_variable(connection.name)}}}")
            if connection.schema:
                lines.append(f"    schema: {_scalar(connection.schema)}")
        return lines

    def _usual_date_columns(self) -> list[str]:
        best = [one.choices[0] for one in self.profiles if one.choices]
        uses = Counter((c.rank[0], c.name.casefold()) for c in best if not any(c.formats))
        spelling = {choice.name.casefold(): choice.name for choice in best}
        return [spelling[name] for _, name in sorted(uses, key=lambda k: (k[0], -uses[k], k[1]))]

    def _defaults(self, dates: list[str]) -> list[str]:
        lines = ["defaults:", "  grace: 6h  # how long after a day's end its load may still arrive"]
        if self.matching.template != PLACEHOLDER:
            lines.append(f"  target: {{table: {_scalar(_as_name(self.matching.template))}}}")
        if dates:
            lines.append("  # The first that both sides have. A table with none is counted whole.")
            lines.append(_list("  date_column: ", dates))
        marks = [m for m in SOFT_DELETE_MARKS if any(m in one.marks for one in self.profiles)]
        if marks:
            lines.append("  # Where a table has one of these, the rows that it marks are left out.")
            lines.append(_list("  deleted_column: ", marks))
        return lines

    def _checks(self, dates: list[str]) -> list[str]:
        groups = defaultdict(list)
        for one in self.profiles:
            groups[tuple(self._exceptions(one, dates))].append(one.table)
        groups.pop((), None)
        lines = ["checks:"]
        for keys, tables in sorted(groups.items()):
            # A check of its own claims its warehouse table too, whatever that is named.
            if self.matching.follows_template(tables[0]):
                lines.append(_list("  - tables: ", map(_as_pattern, sorted(tables))))
                lines += [f"    {key}" for key in keys]
            else:
                lines += [f"  - table: {_scalar(_as_name(tables[0]))}", *(f"    {k}" for k in keys)]
        lines.append(f'  - tables: "*"  # every {"other " * bool(groups)}table, new ones too')
        if self.exclude:
            lines.append(_list("    exclude: ", self.exclude) + "  # bookkeeping of other tools")
        return lines

    def _exceptions(self, one: TableProfile, dates: list[str]) -> list[str]:
        follows = self.matching.follows_template(one.table)
        best = next(iter(one.choices), None)
        usual = next(
            (name.casefold() for name in dates if name.casefold() in one.shared_columns), None
        )
        as_good = {
            c.name.casefold()
            for c in one.choices
            if best and c.rank == best.rank and not any(c.formats)
        }
        keys: list[str] = []
        formats: Sequence[str | None] = (None, None)
        if best and usual not in as_good:
            keys.append(f"date_column: {_scalar(best.name)}")
            formats = best.formats
        elif not best and (usual or (dates and not follows)):
            keys.append("date_column: null  # none that can be read as a date; counted whole")
        if one.copies_deleted_rows:
            keys.append(
                "deleted_column: null  # the warehouse keeps deleted rows, without the mark"
            )
        if len(one.quiet_weekdays) == len(WEEKDAYS):
            keys.append("allow_empty: true  # so quiet that a day without rows is normal")
        elif one.quiet_weekdays:
            weekdays = ", ".join(WEEKDAYS[number][:3] for number in one.quiet_weekdays)
            keys.append(f"holidays: [{weekdays}]  # no rows on these days is normal")
        target = self.matching.template if follows else self.matching.pairs[one.table]
        return keys + self._side_keys(target, formats)

    def _side_keys(self, target: str, formats: Sequence[str | None]) -> list[str]:
        sides = {
            role: [f"date_format: {date_format}"] if date_format else []
            for role, date_format in zip(("source", "target"), formats, strict=True)
        }
        if target != self.matching.template:
            sides["target"].insert(0, f"table: {_scalar(_as_name(target))}")
        return [f"{role}: {{{', '.join(keys)}}}" for role, keys in sides.items() if keys]


def password_variable(role: str) -> str:
    return f"{role.upper()}_PASSWORD"


def _as_name(table: str) -> str:
    return '"' + table.replace('"', '""') + '"' if re.search(r'[."]|^\s|\s$', table) else table


def _as_pattern(table: str) -> str:
    return _as_name(re.sub(r"[*?\[]", r"[\g<0>]", table))


def _scalar(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_]([\w@/.+-]|:(?=.))*", text) and text.lower() != "null":
        return text
    return json.dumps(text.replace("${", "$${"), ensure_ascii=False)


def _list(lead: str, items: Iterable[str]) -> str:
    lines = [f"{lead}["]
    for item in map(_scalar, items):
        if len(lines[-1]) + len(item) + 1 > WIDTH:
            lines[-1] = lines[-1].rstrip()
            lines.append(" " * (len(lead) + 1))
        lines[-1] += f"{item}, "
    return "\n".join(lines).removesuffix(", ") + "]"
