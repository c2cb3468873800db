"""Writes the first rowcall.yml, with what most tables share said once and the rest grouped."""

import glob
import json
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rowcall.config.connection import Connection
from rowcall.config.settings import PLACEHOLDER
from rowcall.config.values import WEEKDAYS
from rowcall.core.names import folded
from rowcall.export import printable, some
from rowcall.onboarding.chains import Chain, Stage
from rowcall.onboarding.matching import Matching
from rowcall.onboarding.names import LOADER_MARKS
from rowcall.onboarding.table_profile import TableProfile
from rowcall.onboarding.trial import GRACE_HOURS, typed_name
from rowcall.onboarding.value_choice import Obstacle, ValueChoice
from rowcall.onboarding.yaml_text import Setting, block, dump, literal

HEAD = """\
# Written by `rowcall init`. `rowcall doctor` tries it out; `rowcall run` compares the last
# 7 days, and up to 1,000,000 older rows of each table (5,000,000 with `compare: off`).

# Days are cut at midnight UTC. For another zone, set it here, and give each connection the zone
# of its timestamps that carry none, as in `stored_in: UTC`.
# timezone: America/New_York
"""
SCHEDULE = f"""\
# When `rowcall serve` or your cron runs: as `grace` ends, so that a missed load fails that morning.
schedule: "0 {GRACE_HOURS} * * *"
"""
TAIL = """\
# For a table that is too large to compare every value, a total still finds a wrong amount:
#  - {table: events, compare: off, sums: [amount]}

# Results are kept in rowcall.db beside this file. To be told of a failure:
# alerts:
#   - url: ${ALERT_URL}
"""
# What stands beside a stage's keys.
NOTES = {
    "columns": "passed on under another name, or as a date",
    "ignore_columns": "not passed on as they are",
    "count": "the rows that each row stands for",
    "latest_by": "it keeps every version of a row",
    "retention": "it purges older rows, which the target keeps",
}


@dataclass(frozen=True)
class Draft:
    """What `init` found out about two databases, ready to be written as a configuration."""

    # Each connection comes with its URL as it was typed, less the password.
    connections: Sequence[tuple[Connection, str]]
    matching: Matching
    profiles: Sequence[TableProfile]
    exclude: Sequence[str]
    chains: Sequence[Chain]
    unchecked_schemas: Sequence[str]

    def text(self) -> str:
        dates = self._usual_date_columns()
        connections = block([self._connection(*pair) for pair in self.connections])
        profiles = {profile.table: profile for profile in self.profiles}
        checks = [
            _chain_text(chain, _quiet_keys(profiles.get(chain.name))) for chain in self.chains
        ]
        for check in self._checks(dates):
            checks.append(dump("checks", [block(check)]).removeprefix("checks:\n"))
        if self.unchecked_schemas:
            checks.append(_unchecked_text(self.unchecked_schemas))
        defaults = dump("defaults", block(self._defaults(dates)))
        sections = dump("connections", connections), defaults, "".join(["checks:\n", *checks])
        return "\n".join([HEAD, SCHEDULE, *sections, TAIL])

    def _connection(self, connection: Connection, url: str) -> Setting:
        keys = [Setting("url", literal(url))]
        if connection.url.password:
            keys.append(Setting("password", f"${{{password_variable(connection.name)}}}"))
        if connection.schema:
            keys.append(Setting("schema", literal(connection.schema)))
        return Setting(connection.name, block(keys))

    def _usual_date_columns(self) -> list[str]:
        """Lists the tables' best date columns, by the kind of name and then by how common it is."""
        best = [profile.choices[0] for profile in self.profiles if profile.choices]
        uses = Counter(
            (choice.rank[0], folded(choice.name)) for choice in best if not any(choice.formats)
        )
        spelling = {folded(choice.name): choice.name for choice in best}
        in_order = sorted((rank, -tables, name) for (rank, name), tables in uses.items())
        return [spelling[name] for _, _, name in in_order]

    def _defaults(self, dates: list[str]) -> list[Setting]:
        grace = f"{GRACE_HOURS}h"
        keys = [
            Setting("grace", grace, "how long after a day's end its load may still arrive"),
            Setting("key", "auto", "compare the source's primary key, where it has one"),
            Setting("compare", "all", "and the value of each of the source's columns"),
        ]
        updated = Counter(filter(None, (profile.updated_column for profile in self.profiles)))
        if updated:
            note = "When a row last changed. It gives a later change its own time to arrive."
            names = sorted(updated, key=lambda name: (-updated[name], name))
            keys.append(Setting("updated_column", [literal(name) for name in names], above=note))
        if dates:
            note = "The first that both sides have. A table with none is counted whole."
            keys.append(Setting("date_column", [literal(name) for name in dates], above=note))
        if target := self._target_defaults():
            keys.append(Setting("target", block(target)))
        return keys

    def _target_defaults(self) -> list[Setting]:
        keys = []
        if self.matching.template != PLACEHOLDER:
            keys.append(Setting("table", literal(typed_name(self.matching.template))))
        in_use = {mark for profile in self.profiles for mark in profile.target_marks}
        if marks := [mark for mark in LOADER_MARKS if mark in in_use]:
            keys.append(Setting("deleted_column", marks, "rows that the loader has marked as gone"))
        return keys

    def _checks(self, dates: list[str]) -> list[list[Setting]]:
        """Makes a check for each group of tables with the same exceptions, and one for the rest."""
        groups = defaultdict(list)
        chained = {chain.name for chain in self.chains}
        for profile in self.profiles:
            if profile.table not in chained:
                groups[repr(self._exceptions(profile, dates))].append(profile)
        checks = []
        for _, group in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
            names = sorted(profile.table for profile in group)
            # Unlike a pattern, a single table's check claims a warehouse table of any name.
            if self.matching.follows_template(names[0]):
                tables = Setting("tables", [literal(_as_pattern(name)) for name in names])
            else:
                tables = Setting("table", literal(typed_name(names[0])))
            checks.append([tables, *self._exceptions(group[0], dates)])
        if not self.matching.is_a_mirror:
            return checks
        rest = [Setting("tables", "*", "every other table, new ones too")]
        if self.exclude:
            rest.append(Setting("exclude", literal(list(self.exclude)), "made by other tools"))
        if any(connection.bills_by_bytes for connection, _ in self.connections):
            rest += _value_keys(ValueChoice(Obstacle.BILLED))
        return [*checks, rest]

    def _exceptions(self, profile: TableProfile, dates: list[str]) -> list[Setting]:
        """Gives the settings that a table needs because the defaults do not suit it."""
        follows = self.matching.follows_template(profile.table)
        best = profile.best_choice
        usual = next((name for name in map(folded, dates) if name in profile.shared_columns), None)
        as_good = {
            folded(choice.name)
            for choice in profile.choices
            if best and choice.rank == best.rank and not any(choice.formats)
        }
        keys = []
        source, target = profile.side_keys
        if {*profile.target_marks} <= {*LOADER_MARKS} and not profile.shares_a_loader_mark:
            target.pop("deleted_column", None)
        # A format and a retention are found for the best column, and may not suit another.
        if best and (any(best.formats) or profile.old_rows.retention):
            as_good &= {folded(best.name)}
        if best and usual not in as_good:
            keys.append(Setting("date_column", literal(best.name)))
        elif not best and (usual or (dates and not follows)):
            note = "none that can be read as a date; counted whole"
            keys.append(Setting("date_column", None, note))
        copy = self.matching.template if follows else self.matching.pairs[profile.table]
        table = {"table": typed_name(copy)} if copy != self.matching.template else {}
        own = {"source": source, "target": table | target}
        keys += [*_quiet_keys(profile), *_value_keys(profile.values)]
        return keys + [Setting(role, literal(keys)) for role, keys in own.items() if keys]


def _quiet_keys(profile: TableProfile | None) -> list[Setting]:
    """Gives the settings that allow empty days. A chain that starts at a model has no profile."""
    if not profile:
        return [Setting("allow_empty", True, "a model that filters may have no rows on a day")]
    if not profile.quiet_weekdays:
        return []
    if len(profile.quiet_weekdays) == len(WEEKDAYS):
        return [Setting("allow_empty", True, "so quiet that a day without rows is normal")]
    weekdays = [WEEKDAYS[number][:3] for number in profile.quiet_weekdays]
    return [Setting("holidays", weekdays, "no rows on these days is normal")]


def _value_keys(values: ValueChoice) -> list[Setting]:
    return [Setting(key, literal(value), values.reason) for key, value in values.keys.items()]


def password_variable(role: str) -> str:
    return f"{role.upper()}_PASSWORD"


def _as_pattern(table: str) -> str:
    """Makes a glob that matches only this table."""
    return typed_name(glob.escape(table))


def _unchecked_text(schemas: Sequence[str]) -> str:
    """Writes a comment that names these schemas, and shows the check for the first."""
    words = f"Not checked: the source's schemas {some(schemas, 20)}. Each needs a check like this:"
    example = f"- {{tables: {json.dumps(literal(typed_name(schemas[0], '*')))}}}"
    lines = [*textwrap.wrap(printable(words), 90), example]
    return "".join(f"  # {line}\n" for line in lines)


def _chain_text(chain: Chain, more: Sequence[Setting]) -> str:
    """Writes a chain as one entry of `checks`, with its doubtful stages as comments at the end."""

    def entry(stages: Sequence[Stage], *, is_a_comment: bool = False) -> list[str]:
        blocks = []
        for before, stage in zip([None, *stages], stages, strict=False):
            keys = {"name": stage.name}
            if stage.parent and (is_a_comment or stage.parent is not before):
                keys["after"] = stage.parent.name
            own = [
                Setting(key, literal(value), NOTES.get(key, ""))
                for key, value in (keys | stage.keys).items()
            ]
            blocks.append(block(own))
        keys = {"name": chain.name, **chain.keys}
        settings = [*(Setting(key, literal(value)) for key, value in keys.items()), *more]
        return dump("checks", [block([*settings, Setting("stages", blocks)])]).split("\n")[1:-1]

    lines = entry(list(chain.in_order()))
    for stage in chain.doubtful:
        own = entry([stage], is_a_comment=True)
        indent = " " * 6
        words = textwrap.wrap(printable(f"Not checked: {stage.name}. {stage.doubt}"), 90)
        keys = (line.removeprefix(indent) for line in own[own.index("    stages:") + 1 :])
        lines += [f"{indent}# {line}" for line in (*words, *keys)]
    return "\n".join([*lines, ""])
