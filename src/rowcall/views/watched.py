"""The checks of the file, each with what the audit holds of it. No source is asked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypeVar

from rowcall.audit import checks, day_states, events, incidents, places
from rowcall.audit.checks import KnownCheck
from rowcall.audit.incidents import Concerned
from rowcall.audit.pager_alerts import PagerAlert
from rowcall.audit.store import Transaction
from rowcall.config.definition import define
from rowcall.config.settings import Check, Config, Pattern, Side, Subject
from rowcall.core.days import DaySet
from rowcall.core.incidents import Event, Incident
from rowcall.core.model.results import DATELESS, HISTORY, TOTAL, Slot
from rowcall.core.model.state import DayState, DayStates
from rowcall.core.verification import DaySummary, Verification, verify
from rowcall.errors import NotFoundError
from rowcall.selection import EVERY_CHECK, Selection, choose, matching

About = TypeVar("About", bound=Incident | Event)
Known = Mapping[str, KnownCheck]


@dataclass(frozen=True, slots=True)
class Watched:
    """A check as the file has it now, and its record, which may still bear its former name."""

    check: Subject
    known: KnownCheck
    # Whether the file has changed its definition since the last run.
    is_redefined: bool
    # The states of its whole table and its undated rows, where they apply.
    dateless: DayStates
    # The state of its history. It is kept out of `dateless`, since no gate reads it.
    history: DayState | None = None

    @property
    def days(self) -> DaySummary:
        if not self.check.has_days:
            return DaySummary()
        return self.known.days.redefined() if self.is_redefined else self.known.days

    @property
    def total(self) -> DayState | None:
        """The state of its table as a whole. None if that only tells of missing columns."""
        total = self.dateless.get(TOTAL)
        return None if total and total.is_of_columns_alone else total

    @property
    def lacks_columns_beside_days(self) -> bool:
        return TOTAL in self.dateless and not self.total

    @property
    def is_counted_whole(self) -> bool:
        """Whether it is counted as one table, and not by day.

        A pattern's table may lack the date column, and an empty table may be only in the source.
        Both show only once it has been counted.
        """
        total = self.total
        if total and total.was_whole and not self.known.days.was_counted_by_day:
            is_as_counted = bool(self.check.found_as) or not self.is_redefined
            return is_as_counted or not self.check.has_days
        return not self.check.has_days

    @property
    def is_only_expected(self) -> bool:
        """Whether a pattern would make it, but no run has found its table."""
        return bool(self.check.found_as) and not self.known.id

    @property
    def counted(self) -> DaySet:
        """The days that were attempted, but for the older ones that only history has led to."""
        covered = self.history and self.history.covered
        return self.days.attempted.between((covered and covered.counted_from) or date.min, date.max)

    def first_day(self, now: datetime) -> date:
        return self.check.rules.first_day(now) if self.check.has_days else date.max

    def is_open_day(self, slot: Slot, now: datetime) -> bool:
        """Tells whether this is the running day, which `max_lag` has counted at every run."""
        rules = self.check.rules
        return bool(rules.max_lag) and slot.day == rules.calendar.day_of(now)

    def verify(self, slot: Slot, state: DayState | None, now: datetime) -> Verification:
        is_over = slot.day is None or slot.day < self.check.rules.calendar.day_of(now)
        return verify(state, is_redefined=self.is_redefined, is_over=is_over, now=now)


@dataclass(frozen=True, slots=True, kw_only=True)
class Departed:
    """A check or a connection that has left the file while something of it was open."""

    table: str | None
    connection: str | None
    open_incidents: int
    unsent_alerts: int

    @property
    def name(self) -> str:
        return self.table or self.connection or ""


def watched(tx: Transaction, config: Config, selection: Selection = EVERY_CHECK) -> list[Watched]:
    """Gives the checks that were asked for, or all of them.

    A pattern is among them while it has an error of its own, or has yet to list its tables.
    """
    selection.refuse_unknown_labels(config)
    known = checks.known(tx)
    known_as = places.first_names(tx)
    subjects = in_file(config, known)
    for name in selection.names:
        if not matching(subjects, name) and (expected := config.check_named(name)):
            subjects[name] = expected
    # If a name fits nothing, all checks are read, so that the error can list them.
    fitting = [matching(subjects, name) for name in selection.names]
    wanted = {name for names in fitting for name in names} if fitting and all(fitting) else subjects
    records = {name: record_of(subjects[name], known, subjects) for name in wanted}
    dateless = day_states.at(
        tx, [record.id for record in records.values()], DATELESS, segments=False
    )
    found = {}
    for name, record in records.items():
        subject = subjects[name]
        live = {slot: state for slot, state in dateless[record.id].items() if state.current}
        if isinstance(subject, Check) or live or not record.id:
            is_redefined = record.definition not in (None, define(subject, known_as).fingerprint)
            history = live.pop(HISTORY, None)
            found[name] = Watched(subject, record, is_redefined, live, history)
    named = (found[name] for name in choose(found, selection.names))
    chosen = [check for check in named if selection.fits_labels_of(check.check)]
    selection.refuse_none(chosen)
    return chosen


def with_earlier_hops(tx: Transaction, config: Config, chosen: list[Watched]) -> list[Watched]:
    """Adds the hops that lead up to these, since a faithful copy of broken data is broken."""
    names = {check.check.name for check in chosen}
    hops = [check.check.hop for check in chosen if check.check.hop]
    needed = {name for hop in hops for name in hop.earlier} - names
    return [*watched(tx, config, Selection.of(*needed)), *chosen] if needed else chosen


def concerning(chosen: Sequence[Watched]) -> Concerned:
    connections = {name for check in chosen for name in check.check.connections}
    return Concerned([check.known.name for check in chosen], connections)


def the_check(tx: Transaction, config: Config, name: str) -> Watched:
    """Gives the check with this very name. A pattern would make one of any, so it must be known."""
    with suppress(NotFoundError):
        for check in watched(tx, config, Selection.of(name)):
            if check.check.name == name and not check.is_only_expected:
                return check
    raise NotFoundError(f"There is no check named {name}")


def per_check(things: Iterable[About]) -> Callable[[Watched], list[About]]:
    """Gives a function that picks a check's incidents or events, and those of its connections."""
    by_table: dict[str | None, list[About]] = defaultdict(list)
    by_connection: dict[str | None, list[About]] = defaultdict(list)
    for thing in things:
        if thing.table:
            by_table[thing.table].append(thing)
        else:
            by_connection[thing.connection].append(thing)
    return lambda check: [
        *by_table[check.known.name],
        *(thing for name in sorted(check.check.connections) for thing in by_connection[name]),
    ]


def in_file(config: Config, known: Known) -> dict[str, Subject]:
    """Gives by name the file's checks and patterns, and the tables that those have found before."""
    subjects: dict[str, Subject] = {check.name: check for check in config.checks}
    for pattern in config.patterns:
        for check in map(pattern.check_for, found_before(config, pattern, known)):
            subjects.setdefault(check.name, check)
        subjects.setdefault(pattern.name, pattern)
    return subjects


def former_record(
    subject: Subject, known: Known, subjects: Mapping[str, Subject]
) -> KnownCheck | None:
    """Finds the record that `renamed_from` points at, unless a check still has that name."""
    former = subject.renamed_from
    return known.get(former) if former and former not in subjects else None


def record_of(subject: Subject, known: Known, subjects: Mapping[str, Subject]) -> KnownCheck:
    record = known.get(subject.name) or former_record(subject, known, subjects)
    return record or KnownCheck(name=subject.name)


def presence(config: Config, known: Known) -> Callable[[Incident | Event | PagerAlert], bool]:
    """Gives a test of whether an incident, an event or an alert is about something in the file."""
    subjects = in_file(config, known)
    connections = config.connections_in_use
    names = {record_of(subject, known, subjects).name for subject in subjects.values()}
    return lambda about: about.table in names or about.connection in connections


def departed(tx: Transaction, config: Config, present: Sequence[Watched] = ()) -> list[Departed]:
    """Finds the checks and connections that have left the file while something of them is open.

    `present` only saves time: if all that is open is about these checks, no others are read.
    """
    names = {check.known.name for check in present}
    still_open = [incident for incident in incidents.still_open(tx) if incident.table not in names]
    unsent = [alert.event for alert in events.unsent(tx) if alert.event.table not in names]
    if not still_open and not unsent:
        return []
    is_in_file = presence(config, checks.known(tx))

    def by_subject(things: Iterable[Incident | Event]) -> Counter[tuple[str | None, str | None]]:
        return Counter((thing.table, thing.connection) for thing in things if not is_in_file(thing))

    opened = by_subject(still_open)
    owed = by_subject(unsent)
    return [
        Departed(
            table=key[0], connection=key[1], open_incidents=opened[key], unsent_alerts=owed[key]
        )
        for key in opened + owed
    ]


def found_before(config: Config, pattern: Pattern, known: Known) -> list[str]:
    """Lists the tables that this pattern has found in earlier runs, and still covers."""
    is_taken = taken(config, pattern)
    tables = []
    for record in known.values():
        table = record.found_as
        if not table or record.forgotten_at or not pattern.covers(table):
            continue
        check = pattern.check_for(table)
        if record.name in (check.name, check.renamed_from) and not is_taken(table):
            tables.append(table)
    return list(dict.fromkeys(tables))


def taken(config: Config, pattern: Pattern) -> Callable[[str], bool]:
    """Gives a test of whether a pattern leaves a table to a check that is written out."""
    # A written check takes a table only on the pattern's own connections. On another shard or
    # warehouse, the same name is another table.
    connections = {(side.role, side.connection) for side in pattern.sides}
    own = {
        table_of(side)
        for check in config.checks
        if all((side.role, side.connection) in connections for side in check.sides if side.table)
        for side in check.sides
        if side.table
    }
    return lambda table: bool(own and own & set(map(table_of, pattern.check_for(table).sides)))


def table_of(side: Side) -> tuple[str, str, str]:
    return side.role, side.connection, str(side.table).casefold()
