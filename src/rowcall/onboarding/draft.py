"""Writes the first rowcall.yml, with what most tables share said once and the rest grouped."""

import io
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from rowcall.config.document import VARIABLE
from rowcall.config.settings import PLACEHOLDER, Connection
from rowcall.config.values import WEEKDAYS
from rowcall.export import printable, some
from rowcall.onboarding.matching import Matching
from rowcall.onboarding.names import SOFT_DELETE_MARKS
from rowcall.onboarding.table_profile import TableProfile
from rowcall.onboarding.value_choice import ValueChoice

HEAD = """\
# Written by `rowcall init`. `rowcall doctor` tries it out; `rowcall run` compares the last
# 7 days, and up to 1,000,000 older rows of each table (5,000,000 with `compare: off`).

# Days are cut at midnight UTC. For another zone, set it here, and give each connection the zone
# of its timestamps that carry none, as in `stored_in: UTC`.
# timezone: America/New_York
"""
TAIL = """\
# For a table that is too large to compare every value, a total still finds a wrong amount:
#  - {table: events, compare: off, sums: [amount]}

# For `rowcall serve`. Results are kept in rowcall.db beside this file.
# schedule: "0 2 * * *"
# alerts:
#   - url: ${ALERT_URL}
"""


class Setting(NamedTuple):
    """One key of the file, with the comments that stand beside it and above it."""

    key: str
    value: object
    beside: str = ""
    above: str = ""


@dataclass(frozen=True)
class Draft:
    """What `init` found out about two databases, ready to be written as a configuration."""

    # Each connection comes with its URL as it was typed, less the password.
    connections: Sequence[tuple[Connection, str]]
    matching: Matching
    profiles: Sequence[TableProfile]
    exclude: Sequence[str]

    def text(self) -> str:
        dates = self._usual_date_columns()
        sections = {
            "connections": _block([self._connection(*pair) for pair in self.connections]),
            "defaults": _block(self._defaults(dates)),
            "checks": [_block(check) for check in self._checks(dates)],
        }
        return "\n".join([HEAD, *(_dump(_block([Setting(*s)])) for s in sections.items()), TAIL])

    def _connection(self, connection: Connection, url: str) -> Setting:
        keys = [Setting("url", _literal(url))]
        if connection.url.password:
            keys.append(Setting("password", f"${{{password_variable(connection.name)}}}"))
        if connection.schema:
            keys.append(Setting("schema", _literal(connection.schema)))
        return Setting(connection.name, _block(keys))

    def _usual_date_columns(self) -> list[str]:
        """Lists the tables' best date columns, by the kind of name and then by how common it is."""
        best = [one.choices[0] for one in self.profiles if one.choices]
        uses = Counter((c.rank[0], c.name.casefold()) for c in best if not any(c.formats))
        spelling = {choice.name.casefold(): choice.name for choice in best}
        return [spelling[name] for _, name in sorted(uses, key=lambda k: (k[0], -uses[k], k[1]))]

    def _defaults(self, dates: list[str]) -> list[Setting]:
        keys = [Setting("grace", "6h", "how long after a day's end its load may still arrive")]
        keys.append(Setting("key", "auto", "compare the source's primary key, where it has one"))
        keys.append(Setting("compare", "all", "and the value of each of the source's columns"))
        if updated := Counter(one.updated_column for one in self.profiles if one.updated_column):
            note = "When a row last changed. It gives a later change its own time to arrive."
            names = sorted(updated, key=lambda name: (-updated[name], name))
            keys.append(Setting("updated_column", [_literal(name) for name in names], above=note))
        if self.matching.template != PLACEHOLDER:
            keys.append(Setting("target", {"table": _as_name(self.matching.template)}))
        if dates:
            note = "The first that both sides have. A table with none is counted whole."
            keys.append(Setting("date_column", [_literal(name) for name in dates], above=note))
        if marks := [m for m in SOFT_DELETE_MARKS if any(m in one.marks for one in self.profiles)]:
            note = "Where a table has one of these, the rows that it marks are left out."
            keys.append(Setting("deleted_column", marks, above=note))
        return keys

    def _checks(self, dates: list[str]) -> list[list[Setting]]:
        """Makes a check for each group of tables with the same exceptions, and one for the rest.

        The rest have no values compared, since a table that comes later may be of any size.
        """
        groups = defaultdict(list)
        for one in self.profiles:
            groups[repr(self._exceptions(one, dates))].append(one)
        checks = []
        for _, group in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
            names = sorted(one.table for one in group)
            # Unlike a pattern, a single table's check claims a warehouse table of any name.
            if self.matching.follows_template(names[0]):
                tables = Setting("tables", [_as_pattern(name) for name in names])
            else:
                tables = Setting("table", _as_name(names[0]))
            checks.append([tables, *self._exceptions(group[0], dates)])
        rest = [Setting("tables", "*", "every other table, new ones too")]
        if self.exclude:
            rest.append(Setting("exclude", list(self.exclude), "bookkeeping of other tools"))
        rest.append(Setting("compare", "off", "it may be huge; for its values, list it above"))
        return [*checks, rest]

    def _exceptions(self, one: TableProfile, dates: list[str]) -> list[Setting]:
        """Gives the settings that a table needs because the defaults do not suit it."""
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
        keys = []
        formats: Sequence[str | None] = (None, None)
        if best and usual not in as_good:
            keys.append(Setting("date_column", _literal(best.name)))
            formats = best.formats
        elif not best and (usual or (dates and not follows)):
            note = "none that can be read as a date; counted whole"
            keys.append(Setting("date_column", None, note))
        if one.copies_deleted_rows:
            note = "the warehouse keeps deleted rows, without the mark"
            keys.append(Setting("deleted_column", None, note))
        if len(one.quiet_weekdays) == len(WEEKDAYS):
            keys.append(Setting("allow_empty", True, "so quiet that a day without rows is normal"))
        elif one.quiet_weekdays:
            weekdays = [WEEKDAYS[number][:3] for number in one.quiet_weekdays]
            keys.append(Setting("holidays", weekdays, "no rows on these days is normal"))
        target = self.matching.template if follows else self.matching.pairs[one.table]
        return keys + _value_keys(one.values) + self._side_keys(target, formats)

    def _side_keys(self, target: str, formats: Sequence[str | None]) -> list[Setting]:
        sides = {
            role: {"date_format": date_format} if date_format else {}
            for role, date_format in zip(("source", "target"), formats, strict=True)
        }
        if target != self.matching.template:
            sides["target"] = {"table": _as_name(target), **sides["target"]}
        return [Setting(role, keys) for role, keys in sides.items() if keys]


def _value_keys(values: ValueChoice) -> list[Setting]:
    if values.obstacle:
        return [Setting("compare", "off", values.obstacle.value)]
    if not values.incomparable:
        return []
    types = dict.fromkeys(f"{a.type_name} with {b.type_name}" for a, b in values.incomparable)
    names = [_literal(name) for name in values.ignore_columns]
    return [Setting("ignore_columns", names, printable(f"cannot compare {some(list(types))}"))]


def password_variable(role: str) -> str:
    return f"{role.upper()}_PASSWORD"


def _literal(text: str) -> str:
    """Makes text load back as it is, even with a ${VARIABLE} or a control character in it."""
    text = VARIABLE.sub(r"$\g<0>", text)
    # Left to choose the quotes, ruamel.yaml writes some of these in a form that it misreads.
    is_risky = not text.isprintable() or text.startswith((":", "?"))
    return DoubleQuotedScalarString(text) if is_risky else text


def _as_name(table: str) -> str:
    """Quotes a table's name as SQL does, where it would otherwise be split at a dot or trimmed."""
    needs_quotes = re.search(r'[."]|^\s|\s$', table)
    return _literal('"' + table.replace('"', '""') + '"' if needs_quotes else table)


def _as_pattern(table: str) -> str:
    """Makes a glob that matches only this table."""
    return _as_name(re.sub(r"[*?\[]", r"[\g<0>]", table))


def _block(settings: list[Setting]) -> CommentedMap:
    """Makes a mapping with a key on each line. Plain lists and dicts within it stay inline."""
    block = CommentedMap((setting.key, setting.value) for setting in settings)
    block.fa.set_block_style()
    for key, _, beside, above in settings:
        if beside:
            block.yaml_add_eol_comment(beside, key, column=0)
        if above:
            block.yaml_set_comment_before_after_key(key, above, indent=2)
    return block


class _WholeValues(RoundTripEmitter):
    """Breaks lines only between a list's items, since a name folded in two is hard to read."""

    best_width: int

    def process_scalar(self) -> None:
        width, self.best_width = self.best_width, sys.maxsize
        super().process_scalar()
        self.best_width = width


def _dump(section: CommentedMap) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.Emitter, yaml.width, yaml.default_flow_style = _WholeValues, 80, None
    yaml.indent(mapping=2, sequence=4, offset=2)
    # A bare `date_column:` would look like an oversight, so None is spelt out.
    yaml.representer.add_representer(type(None), SafeRepresenter.represent_none)
    yaml.dump(section, text)
    return text.getvalue().replace(" \n", "\n")
