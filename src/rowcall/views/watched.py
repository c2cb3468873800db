"""The checks of the file, as far as they are known without asking a source or a warehouse."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from rowcall.audit.checks import KnownCheck
from rowcall.config.settings import Check, Config, Pattern, Side

Known = Mapping[str, KnownCheck]


def stand_in(pattern: Pattern) -> Check:
    """The check that a pattern's own errors are stored under."""
    sides = {
        side.role: replace(side, date_column=(), files=None) for side in pattern.template.sides
    }
    return replace(
        pattern.template, name=pattern.name, source=sides["source"], target=sides["target"]
    )


def remembered(config: Config, known: Known) -> dict[str, Check]:
    """The checks of this file as far as they are known without asking any database."""
    checks = {check.name: check for check in config.checks}
    for pattern in config.patterns:
        for table in found_before(config, pattern, known):
            check = pattern.check_for(table)
            checks.setdefault(check.name, check)
        if pattern.name in known:
            checks.setdefault(pattern.name, stand_in(pattern))
    return checks


def found_before(config: Config, pattern: Pattern, known: Known) -> list[str]:
    is_taken = taken(config, pattern)
    return [
        check.found_as
        for check in known.values()
        if check.found_as
        and not check.removed_at
        and pattern.covers(check.found_as)
        and pattern.name_for(check.found_as) == check.name
        and not is_taken(check.found_as)
    ]


def taken(config: Config, pattern: Pattern) -> Callable[[str], bool]:
    """Tells whether a table is left to a check that is written out."""
    # Another shard, or another warehouse, is another pair of tables.
    connections = {(side.role, side.connection) for side in pattern.template.sides}
    own = {
        table_of(side)
        for check in config.checks
        if all((s.role, s.connection) in connections for s in check.sides if s.table)
        for side in check.sides
        if side.table
    }
    return lambda table: (
        bool(own) and any(table_of(s) in own for s in pattern.check_for(table).sides)
    )


def table_of(side: Side) -> tuple[str, str, str]:
    return side.role, side.connection, str(side.table).casefold()
