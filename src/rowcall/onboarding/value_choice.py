"""Decides whether `rowcall init` has a table's values compared, and of which columns."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

import sqlalchemy as sa

from rowcall.config.settings import Check
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.core.days import DAY, days_between
from rowcall.core.model.rules import SWEEP_ROWS_WITH_VALUES
from rowcall.export import printable, some
from rowcall.measure.counting import count_queries, planner
from rowcall.measure.equality.times import Moment
from rowcall.measure.pairing import pair_of
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import day_spans
from rowcall.measure.sides.pair import Pair, Partners
from rowcall.onboarding import samples


class Obstacle(StrEnum):
    """Why a table's values are not compared, in words that follow "since"."""

    TOO_LARGE = f"a night would read over {SWEEP_ROWS_WITH_VALUES:,} rows"
    BILLED = "every column that is read is billed"
    NO_COLUMNS = "no column can be compared"
    UNREADABLE = "init could not read the rows"


@dataclass(frozen=True)
class ValueChoice:
    obstacle: Obstacle | None = None
    # The columns that are left out, since their two types cannot be compared.
    incomparable: Sequence[Partners] = ()
    # The source's columns that the target lacks. They are not left out, so they fail.
    missing: Sequence[str] = ()

    @property
    def keys(self) -> dict[str, object]:
        """What the file needs beside the default `compare: all`."""
        if self.obstacle:
            return {"compare": "off"}
        return {"ignore_columns": list(self.ignore_columns)} if self.incomparable else {}

    @property
    def reason(self) -> str:
        """Why the file needs those `keys`, as the comment beside them."""
        if self.obstacle:
            return self.obstacle.value
        types = dict.fromkeys(
            f"{ours.type_name} with {theirs.type_name}" for ours, theirs in self.incomparable
        )
        return printable(f"cannot compare {some(list(types))}")

    @property
    def ignore_columns(self) -> tuple[str, ...]:
        return tuple(glob.escape(ours.name) for ours, _ in self.incomparable)


def choose_values(pair: Pair, last_day: date) -> ValueChoice:
    """Chooses what to compare. The pair's check has `compare: all`, and it has no measures yet."""
    if any(dataset.connector.connection.bills_by_bytes for dataset in pair.datasets):
        return ValueChoice(Obstacle.BILLED)
    own = pair.own_columns
    partners = map(pair.partner_of, own)
    shared = [(ours, theirs) for ours, theirs in zip(own, partners, strict=True) if theirs]
    incomparable = [both for both in shared if not _are_comparable(pair, both)]
    if incomparable == shared:
        return ValueChoice(Obstacle.NO_COLUMNS)
    nightly = days_between(last_day - (pair.check.rules.lookback - 1) * DAY, last_day)
    if any(_is_too_large(dataset, nightly) for dataset in pair.datasets):
        return ValueChoice(Obstacle.TOO_LARGE)
    choice = ValueChoice(incomparable=incomparable)
    as_run = pair_of(_ignoring(pair.check, choice.ignore_columns), *pair.datasets)
    return replace(choice, missing=as_run.missing_columns)


def _are_comparable(pair: Pair, partners: Partners) -> bool:
    """Tells whether two columns can be compared.

    Times that the target keeps as numbers are sampled: a side has one date_format, but a loader may
    give each time column a unit of its own.
    """
    fields = pair.fields(partners)
    date_format = pair.check.target.date_format
    if not date_format or not isinstance(fields.target, Moment):
        return fields.are_comparable
    _, copy = partners
    numbers = [value for value in samples.sample(pair.target, copy) if isinstance(value, int)]
    return not numbers or date_format in samples.fitting_formats(fields.target.dates, numbers)


def _is_too_large(dataset: Dataset, days: list[date]) -> bool:
    """Counts the rows that a night reads, and stops at the first that is one too many."""
    return count_queries.has(dataset, _read_nightly(dataset, days), SWEEP_ROWS_WITH_VALUES + 1)


def _read_nightly(dataset: Dataset, days: list[date]) -> Expression | None:
    """Gives the test for the rows of these days and those without a date, or None for all rows."""
    dates = dataset.dates
    if not dates:
        return None
    spans = day_spans(dates.calendar, days)
    if not dates.is_ordered:
        return planner.perhaps_within(dates, spans)
    tests = planner.within(dates, spans), dates.undated
    return sa.or_(*(test for test in tests if test is not None))


def _ignoring(check: Check, columns: tuple[str, ...]) -> Check:
    return replace(check, source=replace(check.source, ignore_columns=columns))
