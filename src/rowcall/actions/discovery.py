"""Which checks there are: those written out, and those that patterns find."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rowcall.arguments import choose, matching
from rowcall.audit.schema import is_own_object
from rowcall.config.settings import PLACEHOLDER, Check, Config, Pattern, Side, matches
from rowcall.connectors.connections import Connections, blaming
from rowcall.connectors.relations import Form
from rowcall.errors import CountError
from rowcall.views.watched import Known, found_before, stand_in, table_of, taken


@dataclass
class Found:
    checks: dict[str, Check] = field(default_factory=dict)
    # By check's name: why it cannot be counted. A pattern can stand here under its own name.
    errors: dict[str, CountError] = field(default_factory=dict)
    # The stand-ins of patterns that could list their tables.
    working: list[Check] = field(default_factory=list)
    # All that patterns found, asked for or not.
    by_patterns: list[Check] = field(default_factory=list)


def discover(config: Config, known: Known, connections: Connections, asked: Sequence[str]) -> Found:
    """`asked` has names or globs of checks; without any, all are wanted."""
    found = Found({check.name: check for check in config.checks})
    if not asked or not all(name in found.checks for name in asked):
        for pattern in config.patterns:
            _expand(config, pattern, known, connections, found)
    found.by_patterns = [check for check in found.checks.values() if check.found_as]
    if not asked:
        return found
    # What was asked for may be among the tables of a pattern that could not list them.
    blind = [pattern for pattern in config.patterns if pattern.name in found.errors]
    unsure = [name for name in asked if "*" in name or not matching(found.checks, name)]
    sure = [name for name in asked if not blind or matching(found.checks, name)]
    names = choose(found.checks, sure) if sure else []
    names += [pattern.name for pattern in blind if unsure]
    return replace(found, checks={name: found.checks[name] for name in names})


def _expand(
    config: Config, pattern: Pattern, known: Known, connections: Connections, found: Found
) -> None:
    before = found_before(config, pattern, known)
    try:
        listed = [_listed(side, pattern, connections) for side in pattern.template.sides]
        tables = _tables(config, pattern, before, listed, found.checks)
        checks = [pattern.check_for(table) for table in tables]
        _refuse_name_clashes(checks, found.checks)
    except CountError as error:
        for check in [pattern.check_for(table) for table in before] or [stand_in(pattern)]:
            if check.name not in found.checks:
                found.checks[check.name], found.errors[check.name] = check, error
        return
    for check in checks:
        found.checks.setdefault(check.name, check)
    if pattern.name in found.checks:
        return
    # One misspelt name of a list must not go unnoticed, nor stop the others.
    names = {*before, *listed[0], *listed[1]}
    unmatched = [
        entry
        for entry in pattern.tables
        if not (
            entry in names
            or matches(entry, pattern.exclude)
            or any(matches(n, [entry]) for n in names)
        )
    ]
    if unmatched:
        found.checks[pattern.name] = stand_in(pattern)
        words = f"No table matches {', '.join(unmatched)}; check it, and the schema"
        found.errors[pattern.name] = CountError(words)
    else:
        found.working.append(stand_in(pattern))


def _tables(
    config: Config,
    pattern: Pattern,
    before: list[str],
    sides: Sequence[Mapping[str, Form]],
    earlier: Mapping[str, Check],
) -> list[str]:
    template, (source, target) = pattern.template, sides
    if not (source or target or before):
        raise CountError(f"No table matches {', '.join(pattern.tables)}; check it, and the schema")
    # The spelling in history comes first, so that a check keeps its identity.
    names = list(before)
    for listed in (source, target):
        exact = {name for name in names if name in listed}
        unpaired = [name.casefold() for name in names if name not in exact]
        for name in sorted(listed.keys() - exact):
            if name.casefold() in unpaired:
                unpaired.remove(name.casefold())
            else:
                names.append(name)
    forms = [{name.casefold(): form for name, form in side.items()} for side in (source, target)]

    is_for_views = not any(Form.TABLE in side.values() for side in sides)
    paired = {table_of(check.target) for check in earlier.values() if check.found_as}

    def is_wanted(name: str) -> bool:
        # The copy that an earlier pattern knows under a template is no stray table.
        if name.casefold() not in forms[0] and table_of(template.target.for_table(name)) in paired:
            return name in before
        # A view on one side only is somebody's convenience, not a table that failed to arrive.
        seen = [side[name.casefold()] for side in forms if name.casefold() in side]
        return seen != [Form.VIEW] or is_for_views or name in before or name in pattern.tables

    is_taken = taken(config, pattern)
    return sorted(name for name in names if is_wanted(name) and not is_taken(name))


def _listed(side: Side, pattern: Pattern, connections: Connections) -> dict[str, Form]:
    """The side's tables, under the names that fill its template."""
    if side.table is None:
        return {}
    prefix, _, suffix = side.table.name.partition(PLACEHOLDER)
    with blaming(side):
        entries = connections.catalog(side.connection).entries(side.table.schema)
    named: dict[str, Form] = {}
    for name, entry in entries.items():
        table = name[len(prefix) : len(name) - len(suffix)]
        fits = table and f"{prefix}{table}{suffix}".casefold() == name.casefold()
        if (
            fits
            and pattern.covers(table)
            and entry.form is not Form.PART
            and not is_own_object(name)
        ):
            named[table] = entry.form
    return named


def _refuse_name_clashes(checks: list[Check], earlier: Mapping[str, Check]) -> None:
    """An earlier check may take the same table; other tables may not hide under its name."""
    for check in checks:
        other = earlier.get(check.name)
        if other and not _stands_for(other, check):
            raise CountError(
                f"Two checks of different tables are named {check.name}; "
                "exclude the table, or name the pattern like eu.{table}"
            )


def _stands_for(earlier: Check, check: Check) -> bool:
    if earlier.found_as:
        same_source = table_of(earlier.source) == table_of(check.source)
        return same_source and _home(earlier.target) == _home(check.target)
    # A written check may reach the table through a query or files, but not from elsewhere.
    pairs = list(zip(earlier.sides, check.sides, strict=True))
    is_other_table = all(
        a.table and b.table and a.table.name.casefold() != b.table.name.casefold() for a, b in pairs
    )
    return not is_other_table and any(a.connection == b.connection for a, b in pairs)


def _home(side: Side) -> tuple[str, str | None]:
    return side.connection, side.table.schema if side.table else None
