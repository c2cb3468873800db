"""Decides which of the rows that only the target has may be deleted."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import StrEnum
from functools import cached_property

import sqlalchemy as sa

from rowcall.connectors.connections import blaming
from rowcall.core.days import DAY
from rowcall.core.model.rules import EPOCH_DAYS
from rowcall.measure.counting import planner
from rowcall.measure.counting.count_queries import has
from rowcall.measure.history.extents import Extents
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Span
from rowcall.measure.sides.pair import Pair

FIRST_PLAUSIBLE_DAY = EPOCH_DAYS[1] + DAY


class Deletes(StrEnum):
    # All but those of rows that the source may have purged.
    SAFE = "safe"
    ALL = "all"
    NONE = "none"


class Spared(StrEnum):
    """Why a delete is left out. Each value ends a sentence about the rows."""

    BY_CHOICE = "since --deletes is none"
    PAST_RETENTION = "since they are past retention"
    OLDER = "since they are older than the source's oldest row"
    NO_SOURCE = "since the source has no rows"
    NO_FILE = "since the source has no file for their day"


@dataclass(frozen=True)
class OnlyCopies:
    """Tells the target's rows that may be all that is left of purged ones."""

    pair: Pair
    now: datetime

    def why(self, raw_date: object) -> Spared | None:
        """Says why a row with this value in its date column must stay, or None if it may go."""
        target = self.pair.target
        slot = target.slot_of(raw_date)
        if self.pair.check.rules.is_purged(slot.day, self.now):
            return Spared.PAST_RETENTION
        if slot.day in self.pair.source.relation.days_without_file:
            return Spared.NO_FILE
        if self._is_source_empty:
            return Spared.NO_SOURCE
        if slot.day is None:
            return None
        if self._oldest_day is None or slot.day < self._oldest_day:
            return Spared.OLDER
        assert target.dates
        when = target.dates.parse(raw_date)
        if slot.day == self._oldest_day and isinstance(when, datetime):
            oldest = self._oldest_time
            return Spared.OLDER if oldest and when < oldest else None
        return None

    @cached_property
    def _source(self) -> Dataset:
        """The source without its filters, since any row shows how far back it has kept rows."""
        return replace(self.pair.source.bare(), filters=[], not_deleted=())

    @cached_property
    def _is_source_empty(self) -> bool:
        with blaming(self.pair.check.source):
            return self._source.relation.is_empty or not has(self._source, None)

    @cached_property
    def _oldest_day(self) -> date | None:
        """The source's first day. Stray rows around 1970 do not count, as they would hide it."""
        source = self._source
        assert source.dates
        with blaming(self.pair.check.source):
            days = Extents(source, source.dates).within(FIRST_PLAUSIBLE_DAY, date.max)
        return days[0] if days else None

    @cached_property
    def _oldest_time(self) -> datetime | None:
        """The time of the source's oldest row, since a purge by age may end within a day."""
        source = self._source
        dates = source.dates
        day = self._oldest_day
        assert dates and day
        of_the_day = planner.perhaps_within(dates, [Span.of(dates.calendar, day, day)])
        value = sa.func.min(dates.value) if dates.is_ordered else dates.value
        sql = source.spelling.render(source.select(value, where=of_the_day))
        with blaming(self.pair.check.source):
            raws = (raw for (raw,) in source.stream(sql) if raw is not None)
            times = (dates.parse(raw) for raw in raws if dates.day_of(raw) == day)
            return min((when for when in times if isinstance(when, datetime)), default=None)
