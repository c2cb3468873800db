"""Finds which hours and rows of a day differ. The databases narrow it down; nothing is stored."""

import glob
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from rowcall.actions.discovery import discover
from rowcall.actions.explanation import Explanation, Hour
from rowcall.actions.request import Request, refuse_bad_days
from rowcall.config.settings import Check, Config, Side
from rowcall.connectors.connections import Connections
from rowcall.connectors.files import file_paths
from rowcall.core.results import HISTORY, TOTAL, UNDATED, Slot
from rowcall.errors import CountError, UsageError
from rowcall.measure import count_queries
from rowcall.measure.blind_spots import where_undated_rows_are
from rowcall.measure.dataset import Dataset
from rowcall.measure.dates import Span
from rowcall.measure.pairing import Half, Pair, look_up
from rowcall.measure.reading import Part, Reading
from rowcall.measure.rows_sql import rows_sql
from rowcall.measure.sharing import SharedDatasets
from rowcall.measure.slices import Sliced, UnequalKey, slices_for

HOUR = timedelta(hours=1)
BUDGET = timedelta(seconds=60)
LIMIT = 100
# The rows of missing keys are in the source; those of extra and repeated keys in the target.
SIDE_OF_FINDING = (0, 1, 1)


@dataclass
class Explainer:
    config: Config
    table: str
    slot: Slot
    limit: int = LIMIT
    budget: timedelta = BUDGET
    # It is called with the number of batches that are done, and the number of all.
    on_progress: Callable[[int, int], None] = lambda done, total: None

    def explain(self, connections: Connections, now: datetime) -> Explanation:
        day = self.slot.day
        refuse_bad_days(self.config, Request(start=day, end=day), now)
        if self.slot == HISTORY:
            raise UsageError("History is explained a day at a time; name one that its result gives")
        check = self._check(connections)
        found = Explanation(table=check.name, scope=self.slot.scope, business_date=day)
        reading = Reading(connections, SharedDatasets(()), lambda: now)
        with (
            self._within_budget(connections, found),
            look_up(_with_some_key(check), [day] if day else [], connections) as looked_up,
        ):
            # Only the keys are compared, whatever their segments and totals.
            pair = self._comparable(looked_up).each(lambda one: replace(one, by=(), sums=()))
            self._compare(reading, pair, found)
        return found

    def _check(self, connections: Connections) -> Check:
        discovered = discover(self.config, {}, connections, [self.table])
        if len(discovered.checks) > 1:
            raise UsageError(f"{self.table} matches {len(discovered.checks)} checks; name one")
        ((name, check),) = discovered.checks.items()
        if name in discovered.errors:
            raise discovered.errors[name]
        assert isinstance(check, Check), "a pattern is found only with an error"
        connections.expect([check])
        return check

    @contextmanager
    def _within_budget(self, connections: Connections, found: Explanation) -> Iterator[None]:
        """Cancels the queries when the budget runs out, and keeps what was found as partial."""
        timer = threading.Timer(self.budget.total_seconds(), connections.cancel)
        timer.daemon = True
        timer.start()
        try:
            yield
        except CountError:
            if not connections.cancelled:
                raise
            found.partial = True
            found.note = (
                f"The time budget of {self.budget.total_seconds():g}s ran out, so this answer is "
                "partial; raise --budget for all of it."
            )
        finally:
            timer.cancel()

    def _comparable(self, pair: Pair | Half) -> Pair:
        if isinstance(pair, Half):
            raise CountError(f"{self.table} exists only in the {pair.side.role}")
        for why in pair.unreadable_days.values():
            raise CountError(why)
        if pair.source.dates and self.slot == TOTAL:
            raise UsageError(f"{self.table} is counted by day; name the day to explain")
        if not pair.source.dates and self.slot == UNDATED:
            raise UsageError(f"{self.table} is counted whole, so it has no undated rows")
        return pair

    def _compare(self, reading: Reading, pair: Pair, found: Explanation) -> None:
        day = self.slot.day
        part = Part.of(pair, [day] if day else [], undated=day is None)
        (slot,), span = part.slots.values(), next(iter(part.spans), None)
        found.scope, found.business_date = slot
        if slot == UNDATED:
            sides = reading.count(pair.each(Dataset.bare), part).sides(slot)
            found.source, found.target = (side.rows for side in sides)
            where = sides.surplus < 0 and where_undated_rows_are(reading, pair)
            found.note = _sentence(where) if where else None
        else:
            _count(reading, pair, span, found)
        if not pair.source.key:
            remedy = "To see which rows differ, set key on the check."
            found.note = " ".join(
                filter(None, [found.note, _sentence(pair.lacks_key or ""), remedy])
            )
            return
        found.key = pair.source.key.names
        slices = slices_for(max(found.source or 0, found.target or 0), 1)
        try:
            self._compare_keys(Sliced.count(reading, pair, part, slices), found)
        finally:
            for finding, side in zip(found.findings.values(), SIDE_OF_FINDING, strict=True):
                if finding.keys:
                    files = _files_sql(pair.check.sides[side], pair.datasets[side], day)
                    stored = [row for rows in finding.stored.values() for row in rows]
                    sql = rows_sql(pair.datasets[side], span, stored, files)
                    finding.sql = self.config.as_typed(sql)

    def _compare_keys(self, sliced: Sliced, found: Explanation) -> None:
        """Fetches the slices that differ, in batches."""
        batches = list(sliced.batches(iter(sliced.unequal())))
        for finding in found.findings.values():
            finding.count = 0
        for done, batch in enumerate(batches):
            self.on_progress(done, len(batches))
            if (keys := sliced.fetch(batch)) is None:
                found.partial = True
                found.note = (
                    "Too many rows have the same key, so this answer is partial; "
                    "set key to the columns that identify a row."
                )
            else:
                self._add(found, keys)

    def _add(self, found: Explanation, keys: Sequence[UnequalKey]) -> None:
        """Notes a batch's missing, extra and repeated keys. One that both repeat alike is none."""
        kinds = (
            [key for key in keys if key.target.number < key.source.number],
            [key for key in keys if not key.source.number],
            [key for key in keys if key.target.number > max(1, key.source.number)],
        )
        for finding, side, own in zip(found.findings.values(), SIDE_OF_FINDING, kinds, strict=True):
            rows = {key.plain: (key.source, key.target)[side].rows for key in own}
            stored = {
                plain: list(dict.fromkeys(r.key for r in some)) for plain, some in rows.items()
            }
            finding.add(stored, self.limit)


def _with_some_key(check: Check) -> Check:
    """Gives a check that has no key the source's primary key."""
    source, target = (
        side if side.has_key else replace(side, has_auto_key=True) for side in check.sides
    )
    return replace(check, source=source, target=target)


def _sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."


def _count(reading: Reading, pair: Pair, span: Span | None, found: Explanation) -> None:
    """Fills in the day's rows, and its rows by hour if every row on both sides has a time."""
    starts = (
        []
        if span is None
        else [span.start + HOUR * n for n in range(-((span.start - span.end) // HOUR))]
    )
    hours = [Span(span.day, start, min(start + HOUR, span.end)) for start in starts] if span else []

    def count(dataset: Dataset) -> tuple[int, list[int] | None]:
        by_hour = count_queries.rows_by_time(dataset, hours)
        dates = dataset.dates
        if dates and dates.is_ordered and dates.has_times:
            return sum(by_hour), by_hour
        rows = count_queries.rows_by_span(dataset, [span] if span else [])[0]
        return rows, by_hour if dates and dates.has_times and sum(by_hour) == rows else None

    (found.source, source), (found.target, target) = reading.on_both(pair, count)
    if source is not None and target is not None:
        zone = pair.check.rules.calendar.zone
        found.hours = [
            Hour(h.start.astimezone(zone), *rows)
            for h, *rows in zip(hours, source, target, strict=True)
        ]


def _files_sql(side: Side, dataset: Dataset, day: date | None) -> str | None:
    """Writes the SQL that reads the user's own files, since a temporary copy was counted."""
    if not side.files:
        return None
    paths = sorted(set(file_paths.matching(side.files, day)))
    names = dataset.spelling.text_list([glob.escape(str(path)) for path in paths])
    function = "read_parquet" if any(map(file_paths.is_parquet, paths)) else "read_csv"
    return f"{function}([{names}], union_by_name = true)"
