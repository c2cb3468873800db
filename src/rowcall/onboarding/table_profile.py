"""What `rowcall init` finds out about one pair of tables."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from statistics import median

from rowcall.config.settings import Check, Side
from rowcall.connectors.connector import Connector
from rowcall.connectors.relations import TEMPORAL, Column, Kind, Relation
from rowcall.core.days import DAY, Calendar, days_between
from rowcall.core.judging.baseline import QUIET, WEEKS
from rowcall.core.model.rules import Rules
from rowcall.core.names import folded
from rowcall.errors import ConnectionDownError, CountError
from rowcall.measure.counting import count_queries
from rowcall.measure.counting.blind_spots import has_a_plausible_date
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Dates, day_spans
from rowcall.measure.sides.pair import Pair
from rowcall.measure.sides.shards import Shard
from rowcall.onboarding import names, samples
from rowcall.onboarding.current_rows import current_rows, layouts_of
from rowcall.onboarding.delete_marks import loader_drops_marked_rows, marks_every_row, marks_of
from rowcall.onboarding.loaders import Layout
from rowcall.onboarding.old_rows import OldRows, inspect_old_rows
from rowcall.onboarding.trial import Keys
from rowcall.onboarding.value_choice import Obstacle, ValueChoice, choose_values
from rowcall.selection import as_list

MAY_HOLD_DATES = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.TEXT, Kind.UNTYPED)


@dataclass(frozen=True)
class DateChoice:
    name: str
    # The source's date_format comes first, then the target's.
    formats: tuple[str | None, ...]
    # A lower rank is a better choice.
    rank: tuple[int, bool]


@dataclass
class TableProfile:
    table: str
    # The columns of both sides, folded.
    shared_columns: set[str]
    # The best date column comes first.
    choices: list[DateChoice] = field(default_factory=list)
    # Each side's deleted_column.
    source_marks: Sequence[str] = ()
    target_marks: Sequence[str] = ()
    updated_column: str | None = None
    # The source's primary key, if the target has its columns.
    key: tuple[str, ...] = ()
    # The loaders that have filled the target, and the settings that select only its current rows.
    layouts: Sequence[Layout] = ()
    current_rows: Keys = field(default_factory=dict)
    # Whether all of the above could be found.
    is_readable: bool = False
    old_rows: OldRows = field(default_factory=OldRows)
    # Monday is 0.
    quiet_weekdays: tuple[int, ...] = ()
    values: ValueChoice = field(default_factory=lambda: ValueChoice(Obstacle.UNREADABLE))

    @property
    def best_choice(self) -> DateChoice | None:
        return self.choices[0] if self.choices else None

    @property
    def date_column(self) -> str | None:
        return self.choices[0].name if self.choices else None

    @property
    def shares_a_mark(self) -> bool:
        return any(folded(mark) in self.shared_columns for mark in names.SOFT_DELETE_MARKS)

    @property
    def shares_a_loader_mark(self) -> bool:
        return any(folded(mark) in self.shared_columns for mark in names.LOADER_MARKS)

    @property
    def side_keys(self) -> tuple[Keys, Keys]:
        """What a check of this table needs to say under source, and under target."""
        formats = self.choices[0].formats if self.choices else (None, None)
        source: Keys = {"date_format": formats[0]} if formats[0] else {}
        target: Keys = {"date_format": formats[1]} if formats[1] else {}
        if self.source_marks:
            source["deleted_column"] = list(self.source_marks)
        if self.old_rows.retention:
            source["retention"] = f"{self.old_rows.retention.days}d"
        # The target would inherit the loaders' marks, also one that is only the source's copy.
        if self.target_marks or self.shares_a_loader_mark:
            target["deleted_column"] = list(self.target_marks) or None
        return source, target | self.current_rows


@dataclass(frozen=True)
class Table:
    connector: Connector
    relation: Relation

    def dataset(self, side: Side | None = None, date_column: str | None = None) -> Dataset:
        side = side or Side(role="", connection="")
        return Dataset.of([Shard(self.connector, self.relation)], side, date_column, Calendar())


def profile_table(name: str, source: Table, target: Table, last_day: date) -> TableProfile:
    """Finds the settings that suit a pair of tables, as far as it can be read."""
    found = profile_rows(name, source, target, last_day)
    if not found.is_readable:
        return found
    try:
        pair = _pair(found, source, target)
        if pair.source.dates:
            found.old_rows = _old_rows(pair, last_day)
            found.quiet_weekdays = _quiet_weekdays(pair.source, last_day, found.old_rows.retention)
        found.values = choose_values(pair, last_day)
    except ConnectionDownError:
        raise
    except CountError:
        pass  # `doctor` and `run` report it, with its remedy.
    return found


def profile_rows(name: str, source: Table, target: Table, last_day: date) -> TableProfile:
    """Finds only which rows of each side count, and how its dates are written."""
    ours = {folded(column.name) for column in source.relation.columns}
    theirs = {folded(column.name) for column in target.relation.columns}
    found = TableProfile(name, ours & theirs)
    try:
        key = source.relation.primary_key
        found.key = tuple(key) if all(map(target.relation.find, key)) else ()
        found.layouts = layouts_of(target.relation, source.relation)
        found.target_marks = marks_of(target.relation, source.relation, names.LOADER_MARKS)
        found.current_rows = current_rows(
            target.dataset(), source.relation, found.layouts, found.key
        )
        found.updated_column = _updated_column(source)
        found.choices = date_choices(source, target)
        found = _with_application_marks(found, source, target, last_day)
        found.is_readable = True
    except ConnectionDownError:
        raise
    except CountError:
        pass  # Counting it reports that, with its remedy.
    return found


def _with_application_marks(
    found: TableProfile, source: Table, target: Table, last_day: date
) -> TableProfile:
    """Adds the delete marks that are not the loader's, where the rows bear them out."""
    in_source = marks_of(source.relation, target.relation, names.SOFT_DELETE_MARKS)
    in_target = marks_of(target.relation, source.relation, names.APPLICATION_MARKS)
    if in_source and in_target:
        # They are likely one column under two names, and would take the same rows from both sides.
        return found
    if in_source:
        marked = replace(found, source_marks=in_source)
        if loader_drops_marked_rows(*_pair(marked, source, target).datasets, last_day):
            return marked
    if in_target:
        marked = replace(found, target_marks=[*found.target_marks, *in_target])
        if not marks_every_row(_pair(marked, source, target).target):
            return marked
    return found


def _pair(found: TableProfile, source: Table, target: Table) -> Pair:
    """Sets both tables side by side, as a run with `compare: all` would read them."""
    source_keys, target_keys = found.side_keys
    source_side = _side("source", source_keys, found.key)
    target_side = _side("target", target_keys, found.key)
    return Pair(
        Check(name=found.table, source=source_side, target=target_side, rules=Rules()),
        source.dataset(source_side, found.date_column),
        target.dataset(target_side, found.date_column),
    )


def _side(role: str, keys: Keys, key: tuple[str, ...]) -> Side:
    return Side(
        role=role,
        connection=role,
        date_format=keys.get("date_format"),
        where=(keys["where"],) if "where" in keys else (),
        deleted_column=tuple(keys.get("deleted_column") or ()),
        latest_by=tuple(as_list(keys.get("latest_by"))),
        versions_of=key,
        compares_all=True,
    )


def _updated_column(source: Table) -> str | None:
    for column in source.relation.columns:
        with suppress(LookupError):
            if names.says_when_updated(column.name) and _format(source, column) is None:
                return column.name
    return None


def date_choices(source: Table, target: Table) -> list[DateChoice]:
    """Finds the date columns with the best kind of name, so that few have to be sampled."""
    ranked = [(names.event_rank(column.name), column) for column in source.relation.columns]
    candidates = sorted(
        ((rank, column) for rank, column in ranked if rank is not None),
        key=lambda pair: (pair[0], not pair[1].indexed, pair[1].nullable),
    )
    choices: list[DateChoice] = []
    for rank, column in candidates:
        if choices and rank > choices[0].rank[0]:
            break
        with suppress(LookupError):
            copy = source.relation.partner(column, target.relation)
            formats = _format(source, column), _format(target, copy, is_a_copy=True)
            if _can_date_rows(source, column, formats[0]):
                choices.append(DateChoice(column.name, formats, (rank, not column.indexed)))
    return choices


def _can_date_rows(source: Table, column: Column, date_format: str | None) -> bool:
    """Tells whether a run would take this date column: not if all of it is NULL, or in 1970."""
    dataset = source.dataset(Side(role="", connection="", date_format=date_format), column.name)
    assert dataset.dates
    return has_a_plausible_date(dataset, dataset.dates) or not count_queries.has(dataset, None)


def _format(table: Table, column: Column | None, *, is_a_copy: bool = False) -> str | None:
    """Gives the column's date_format, or None if it needs none.

    Raises LookupError if the column holds no dates. A source's column of numbers or text is only
    sampled if its name or type sounds like a time; its copy always is.
    """
    if column and column.kind in TEMPORAL:
        return None
    if not column or column.kind not in MAY_HOLD_DATES:
        raise LookupError
    if not is_a_copy and not any(map(names.sounds_like_a_time, (column.name, column.type_name))):
        raise LookupError
    values = samples.sample(table.dataset(), column)
    if not values and column.kind in (Kind.TEXT, Kind.UNTYPED):
        return None
    dates = Dates(table.connector.spelling, column, None, None, Calendar())
    date_format = samples.fitting_formats(dates, values)[0]
    # A source's column is never taken for epoch_days, since many ordinary numbers are of that size.
    if date_format == "epoch_days" and not is_a_copy:
        raise LookupError
    return date_format


def _old_rows(pair: Pair, last_day: date) -> OldRows:
    """Inspects the oldest rows. If the engine refuses that, the other settings are still found."""
    try:
        return inspect_old_rows(pair.source, pair.target, last_day + DAY)
    except ConnectionDownError:
        raise
    except CountError:
        return OldRows()


def _quiet_weekdays(
    source: Dataset, last_day: date, retention: timedelta | None
) -> tuple[int, ...]:
    """Finds the weekdays on which no rows are normal, which runs would need four weeks to learn."""
    # Days that the source has purged were not quiet.
    period = min(7 * WEEKS * DAY, retention or timedelta.max)
    days = days_between(last_day + DAY - period, last_day)
    counts = count_queries.rows_by_span(source, day_spans(Calendar(), days))
    first = next((index for index, count in enumerate(counts) if count), 0)
    since_first_row = list(zip(days, counts, strict=True))[first:]
    by_weekday = [
        [count for day, count in since_first_row if day.weekday() == weekday]
        for weekday in range(7)
    ]
    if all(median(own) < QUIET for own in by_weekday if own):
        return tuple(range(7))
    return tuple(
        weekday
        for weekday, own in enumerate(by_weekday)
        if own.count(0) > 1 and median(own) < QUIET
    )
