"""Which checks there are: those written out, and those that patterns find."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from rowcall.actions.request import Request
from rowcall.audit.schema import is_own_object
from rowcall.config.globs import matches
from rowcall.config.settings import PLACEHOLDER, Check, Config, Pattern, Side, Subject, TableName
from rowcall.connectors.connections import Connections, blaming
from rowcall.connectors.relations import Form
from rowcall.core.names import Names
from rowcall.errors import CountError
from rowcall.selection import choose, matching
from rowcall.views.watched import Known, found_before, table_of, taken


@dataclass
class Found:
    """The checks that were asked for. A pattern is among them if it has an error of its own."""

    checks: dict[str, Subject] = field(default_factory=dict)
    # By name: why it cannot be counted.
    errors: dict[str, CountError] = field(default_factory=dict)
    # The patterns that could list their tables.
    working: list[Pattern] = field(default_factory=list)
    # All that patterns found, asked for or not, and the names of those that the audit lacked.
    by_patterns: dict[str, Check] = field(default_factory=dict)
    new: set[str] = field(default_factory=set)
    # By connection, the tables of all the file's checks, asked for or not.
    tables: dict[str, list[TableName]] = field(default_factory=dict)
    # The patterns that could not list their tables, and whose earlier checks carry the error.
    blind: list[tuple[Pattern, CountError]] = field(default_factory=list)


def discover(
    config: Config,
    known: Known,
    connections: Connections,
    request: Request,
    refused: Collection[str] = (),
) -> Found:
    """Finds the checks that a request asks for. No `refused` connection is opened."""
    request.selection.refuse_unknown_labels(config)
    found = Found({check.name: check for check in config.checks})
    asked = request.selection.names
    if not asked or not all(name in found.checks for name in asked):
        for pattern in _patterns_for(config, known, request):
            _expand(config, pattern, known, connections, refused, found)
    found.by_patterns = {name: check for name, check in _checks_in(found).items() if check.found_as}
    found.new = found.by_patterns.keys() - known.keys()
    for side in (side for check in _checks_in(found).values() for side in check.sides):
        found.tables.setdefault(side.connection, []).extend(filter(None, [side.table]))
    names = _named(config, found, asked) if asked else found.checks
    chosen = {name: found.checks[name] for name in names if request.takes(found.checks[name])}
    request.selection.refuse_none(chosen)
    return replace(found, checks=chosen)


def _patterns_for(config: Config, known: Known, request: Request) -> Sequence[Pattern]:
    """Gives the patterns up to the last that is asked for, since an earlier one has first pick."""
    wanted = [
        number
        for number, pattern in enumerate(config.patterns, start=1)
        if request.takes(pattern)
        or any(
            request.takes(pattern.check_for(table))
            for table in found_before(config, pattern, known)
        )
    ]
    return config.patterns[: max(wanted, default=0)]


def _named(config: Config, found: Found, asked: Sequence[str]) -> list[str]:
    # What was asked for may be among the tables of a pattern that could not list them.
    in_error = [pattern for pattern in config.patterns if pattern.name in found.errors]
    unsure = [name for name in asked if "*" in name or not matching(found.checks, name)]
    sure = [name for name in asked if not in_error or matching(found.checks, name)]
    names = choose(found.checks, sure) if sure else []
    return names + [pattern.name for pattern in in_error if unsure]


def _checks_in(found: Found) -> dict[str, Check]:
    return {name: check for name, check in found.checks.items() if isinstance(check, Check)}


def _expand(
    config: Config,
    pattern: Pattern,
    known: Known,
    connections: Connections,
    refused: Collection[str],
    found: Found,
) -> None:
    """Adds a pattern's checks. If it cannot list its tables, those it had get the error."""
    before = found_before(config, pattern, known)
    earlier = _checks_in(found)
    try:
        if not pattern.connections.isdisjoint(refused):
            raise CountError("Its connection is at another place")
        listed = [_listed(side, connections) for side in pattern.sides]
        tables = _tables(config, pattern, before, listed, earlier)
        checks = [pattern.check_for(table) for table in tables]
        _refuse_name_clashes(checks, earlier)
    except CountError as error:
        affected: list[Subject] = [pattern.check_for(table) for table in before]
        if affected:
            found.blind.append((pattern, error))
        for subject in affected or [pattern]:
            if subject.name not in found.checks:
                found.checks[subject.name] = subject
                found.errors[subject.name] = error
        return
    for check in checks:
        found.checks.setdefault(check.name, check)
    if pattern.name in found.checks:
        return
    # One misspelt name of a list must not go unnoticed, nor stop the others.
    names = set(filter(pattern.covers, [*before, *listed[0], *listed[1]]))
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
        found.checks[pattern.name] = pattern
        words = f"No table matches {', '.join(unmatched)}; check it, and the schema"
        found.errors[pattern.name] = CountError(words)
    else:
        found.working.append(pattern)


def _tables(
    config: Config,
    pattern: Pattern,
    before: list[str],
    sides: Sequence[Mapping[str, Form]],
    earlier: Mapping[str, Check],
) -> list[str]:
    """Pairs both sides' listings, and gives the names of the tables that get a check."""
    covered = {
        name: spellings
        for spellings in _spellings(before, *sides)
        if spellings[0] in before
        or not any(matches(spelling, pattern.exclude) for spelling in spellings)
        for name in islice(filter(pattern.covers, spellings), 1)
    }
    if not covered:
        raise CountError(f"No table matches {', '.join(pattern.tables)}; check it, and the schema")
    forms = {
        name: [next(filter(None, map(side.get, spellings)), None) for side in sides]
        for name, spellings in covered.items()
    }
    is_for_views = not any(Form.TABLE in own for own in forms.values())
    paired = {table_of(check.target) for check in earlier.values() if check.found_as}
    is_taken = taken(config, pattern)

    def is_wanted(name: str) -> bool:
        # A table that is only in the target is no stray if an earlier pattern pairs it with a
        # source table of another name.
        if not forms[name][0] and table_of(pattern.template.target.for_table(name)) in paired:
            return False
        # A view on one side only is somebody's convenience, not a table that failed to arrive.
        is_a_lone_view = list(filter(None, forms[name])) == [Form.VIEW]
        is_passed_over = is_a_lone_view and not is_for_views and name not in pattern.tables
        return not is_passed_over and not any(map(is_taken, covered[name]))

    return sorted(name for name in covered if name in before or is_wanted(name))


def _spellings(*listings: Collection[str]) -> list[list[str]]:
    """Groups the names that stand for one table.

    Each group keeps the order of the listings. The names from earlier runs are listed first, so
    that a check keeps its name.
    """
    groups: dict[str, list[str]] = {}
    for listing in listings:
        known = Names(groups)
        own = Names(listing)
        for name in sorted(listing):
            alike = [first for first in known.closest(name) if name in own.closest(first)]
            for first in alike or [name]:
                groups.setdefault(first, []).append(name)
    return list(groups.values())


def _listed(side: Side, connections: Connections) -> dict[str, Form]:
    """Lists the tables of a side's shards, under the names that fill its template."""
    named: dict[str, Form] = {}
    for shard in side.shards:
        if shard.table is None:
            continue
        prefix, _, suffix = shard.table.name.partition(PLACEHOLDER)
        with blaming(shard):
            entries = connections.catalog(shard.connection).entries(shard.table.schema)
        for name, entry in entries.items():
            table = name[len(prefix) : len(name) - len(suffix)]
            fits = table and f"{prefix}{table}{suffix}".casefold() == name.casefold()
            if fits and entry.form is not Form.PART and not is_own_object(name):
                named[table] = entry.form
    return named


def _refuse_name_clashes(checks: list[Check], earlier: Mapping[str, Check]) -> None:
    """Raises a CountError if an earlier check has one of these names, but counts another table."""
    for check in checks:
        other = earlier.get(check.name)
        if other and not _stands_for(other, check):
            raise CountError(
                f"Two checks of different tables are named {check.name}; "
                "exclude the table, or name the pattern like eu.{table}"
            )


def _stands_for(earlier: Check, check: Check) -> bool:
    """Tells whether an earlier check of the same name counts the same table."""
    if earlier.found_as:
        same_source = table_of(earlier.source) == table_of(check.source)
        return same_source and _home(earlier.target) == _home(check.target)
    # A written check may reach the table through a query or files, but not from elsewhere.
    pairs = list(zip(earlier.sides, check.sides, strict=True))
    is_other_table = all(
        ours.table and theirs.table and ours.table.name.casefold() != theirs.table.name.casefold()
        for ours, theirs in pairs
    )
    shares_a_connection = any(ours.connection == theirs.connection for ours, theirs in pairs)
    return shares_a_connection and not is_other_table


def _home(side: Side) -> tuple[str, str | None]:
    return side.connection, side.table.schema if side.table else None
