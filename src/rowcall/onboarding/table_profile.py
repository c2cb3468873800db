"""What `rowcall init` finds out about one pair of tables."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from statistics import median

from rowcall.config.settings import Check, Side
from rowcall.connectors.connector import Connector
from rowcall.connectors.relations import TEMPORAL, Column, Kind, Relation
from rowcall.core.days import DAY, Calendar, days_between
from rowcall.core.judging.baseline import QUIET, WEEKS
from rowcall.core.model.rules import Rules
from rowcall.core.names import folded, is_among
from rowcall.errors import ConnectionDownError, CountError
from rowcall.measure import count_queries
from rowcall.measure.dataset import Dataset
from rowcall.measure.dates import Dates, day_spans
from rowcall.measure.pair import Pair
from rowcall.measure.shards import Shard
from rowcall.onboarding import names, samples
from rowcall.onboarding.current_rows import current_rows, layouts_of
from rowcall.onboarding.loaders import Layout
from rowcall.onboarding.trial import Keys
from rowcall.onboarding.value_choice import Obstacle, ValueChoice, choose_values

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
    marks: set[str] = field(default_factory=set)
    # The source has a soft-delete mark that the warehouse lacks, and the warehouse keeps such rows.
    copies_deleted_rows: bool = False
    updated_column: str | None = None
    # The source's primary key, if the target has its columns.
    key: tuple[str, ...] = ()
    # The loaders that have filled the target, and the settings that select only its current rows.
    layouts: Sequence[Layout] = ()
    current_rows: Keys = field(default_factory=dict)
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
    def shared_keys(self) -> Keys:
        """What a check of this table alone needs to say for both sides."""
        marks = [mark for mark in names.SOFT_DELETE_MARKS if mark in self.marks]
        deleted = marks if marks and not self.copies_deleted_rows else None
        return {"date_column": self.date_column, "deleted_column": deleted}

    @property
    def side_keys(self) -> tuple[Keys, Keys]:
        formats = self.choices[0].formats if self.choices else (None, None)
        source, target = ({"date_format": one} if one else {} for one in formats)
        return source, target | self.current_rows


@dataclass(frozen=True)
class Table:
    connector: Connector
    relation: Relation

    def dataset(self, side: Side | None = None, date_column: str | None = None) -> Dataset:
        side = side or Side(role="", connection="")
        return Dataset.of([Shard(self.connector, self.relation)], side, date_column, Calendar())

    @property
    def marks(self) -> list[str]:
        present = [column.name for column in self.relation.columns]
        return [mark for mark in names.SOFT_DELETE_MARKS if is_among(mark, present)]


def profile_table(name: str, source: Table, target: Table, last_day: date) -> TableProfile:
    """Finds the settings that suit a pair of tables, as far as it can be read."""
    shared = [{folded(c.name) for c in table.relation.columns} for table in (source, target)]
    found = TableProfile(name, shared[0] & shared[1], marks={*source.marks, *target.marks})
    try:
        key = source.relation.primary_key
        found.key = tuple(key) if all(map(target.relation.find, key)) else ()
        found.layouts = layouts_of(target.relation, source.relation)
        found.current_rows = current_rows(target.dataset(), found.layouts, found.key)
        found.updated_column = _updated_column(source)
        found.choices = _date_choices(source, target)
        choice = found.best_choice
        days = days_between(last_day - (7 * WEEKS - 1) * DAY, last_day)
        only_source_marks = bool(source.marks and not target.marks and not found.current_rows)
        if choice or only_source_marks:
            live = _daily_counts(source, choice, 0, days, source.marks)
            found.quiet_weekdays = _quiet_weekdays(days, live) if choice else ()
        if only_source_marks:
            copied = _daily_counts(target, choice, 1, days, [])
            everything = _daily_counts(source, choice, 0, days, [])
            found.copies_deleted_rows = _agreement(everything, copied) > _agreement(live, copied)
        found.values = choose_values(_pair(found, source, target), last_day)
    except ConnectionDownError:
        raise
    except CountError:
        pass  # `doctor` and `run` report it, with its remedy.
    return found


def _pair(found: TableProfile, *tables: Table) -> Pair:
    """Sets both tables side by side, as a run with `compare: all` would read them."""
    choice = found.best_choice
    sides = [
        Side(
            role=table.connector.connection.name,
            connection=table.connector.connection.name,
            date_format=choice.formats[index] if choice else None,
            deleted_column=() if found.copies_deleted_rows else tuple(table.marks),
            compares_all=True,
        )
        for index, table in enumerate(tables)
    ]
    source, target = (
        table.dataset(side, found.date_column) for table, side in zip(tables, sides, strict=True)
    )
    check = Check(name=found.table, source=sides[0], target=sides[1], rules=Rules())
    return Pair(check, source, target)


def _updated_column(source: Table) -> str | None:
    for column in source.relation.columns:
        with suppress(LookupError):
            if names.says_when_updated(column.name) and _format(source, column) is None:
                return column.name
    return None


def _date_choices(source: Table, target: Table) -> list[DateChoice]:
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
            choices.append(DateChoice(column.name, formats, (rank, not column.indexed)))
    return choices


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


def _daily_counts(
    table: Table, choice: DateChoice | None, side: int, days: list[date], marks: list[str]
) -> list[int]:
    date_format = choice.formats[side] if choice else None
    keys = Side(role="", connection="", date_format=date_format, deleted_column=tuple(marks))
    dataset = table.dataset(keys, choice.name if choice else None)
    return count_queries.rows_by_span(dataset, day_spans(Calendar(), days))


def _agreement(source: list[int], target: list[int]) -> tuple[int, int]:
    """Scores how well two counts agree. Equal days come first, so one lost day cannot decide."""
    pairs = list(zip(source, target, strict=True))
    return sum(a == b for a, b in pairs), -sum(abs(a - b) for a, b in pairs)


def _quiet_weekdays(days: list[date], counts: list[int]) -> tuple[int, ...]:
    """Finds the weekdays on which no rows are normal, which runs would need four weeks to learn."""
    first = next((index for index, count in enumerate(counts) if count), 0)
    lived = list(zip(days, counts, strict=True))[first:]
    by_weekday = [[count for day, count in lived if day.weekday() == n] for n in range(7)]
    if all(median(own) < QUIET for own in by_weekday if own):
        return tuple(range(7))
    return tuple(n for n, own in enumerate(by_weekday) if own.count(0) > 1 and median(own) < QUIET)
