"""Finds which hours and rows of some days differ. The databases narrow it down to those."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import reduce

from rowcall.actions.discovery import discover
from rowcall.actions.explanation import Day, Explanation, Finding, Hour
from rowcall.actions.findings import Sorter
from rowcall.actions.request import Request, refuse_bad_days
from rowcall.arguments import When
from rowcall.config.settings import Check, Config
from rowcall.connectors.connections import Connections
from rowcall.core.days import days_between
from rowcall.core.model.column_words import names_in_words
from rowcall.core.model.differences import Changes
from rowcall.core.model.movement import Sides
from rowcall.core.model.results import HISTORY, TOTAL, UNDATED, UNSPLIT, ColumnDifference, Slot
from rowcall.errors import CountError, UsageError
from rowcall.measure.counting import count_queries
from rowcall.measure.counting.blind_spots import where_undated_rows_are
from rowcall.measure.counting.reading import Part, Reading
from rowcall.measure.counting.sharing import SharedDatasets
from rowcall.measure.counting.unreadable import unreadable_slots
from rowcall.measure.diff.faults import Faults
from rowcall.measure.diff.rows_sql import rows_sql
from rowcall.measure.diff.search import search
from rowcall.measure.diff.slices import Sliced, groups, slices_for
from rowcall.measure.diff.unequal_keys import UnequalKey
from rowcall.measure.equality.long_texts import LongTexts
from rowcall.measure.pairing.keys import with_makeshift_key
from rowcall.measure.pairing.values import comparing
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Span
from rowcall.measure.sides.lookup import Half, look_up
from rowcall.measure.sides.pair import Pair
from rowcall.selection import Selection

HOUR = timedelta(hours=1)
BUDGET = timedelta(seconds=60)
LIMIT = 100
# The most keys that are looked for under other dates, since each look may scan a table. There is no
# limit when all keys are written out.
MOST_LOOKED_FOR = 10_000
TOO_MANY_ALIKE = (
    "Too many rows have the same key, so this answer is partial; "
    "set key to the columns that identify a row."
)
NOT_LOOKED_FOR = (
    f"Only {MOST_LOOKED_FOR:,} of the missing and extra keys were looked for under other dates; "
    "a list of all keys looks for every one."
)
PAST_RETENTION = (
    "Past retention, the rows that only the target has may be the only copy of purged ones; "
    "keep them."
)
# Groups of days, each with the number of slices that its rows are cut into.
Sizes = Sequence[tuple[list[Slot], int]]


class NotComparableError(CountError):
    """A side lacks the table, or some of the rows that are asked for cannot be read."""


@dataclass
class Explainer:
    config: Config
    table: str
    slot: Slot
    limit: int = LIMIT
    budget: timedelta | None = BUDGET
    # It is called with the number of unequal slices that are done, and the number of all.
    on_progress: Callable[[int, int], None] = lambda done, total: None
    # A range begins on the slot's day. Without a last day, it ends on the last that is closed.
    is_range: bool = False
    last_day: date | None = None
    # It is called with every batch of keys, whatever the limit. Its first call has no keys, and
    # comes as soon as the key's columns are known.
    on_found: Callable[[Explanation, Sequence[Finding]], None] | None = None
    # The remedy that is shown when the budget has cut the answer short.
    for_the_rest: str = "raise --budget for all of it"

    @classmethod
    def asked(
        cls, when: When, slot: date | str | None, start: date | str | None, end: date | str | None
    ) -> "Explainer":
        """Makes one for the check that `when` is about, from a day, a word or a range."""
        if slot and (start or end):
            raise UsageError("Give either a date, or --from and --to")
        first, last = when.asked(None, start, end)
        own = Slot.of(first) if first else when.slot(slot)
        return cls(when.config, when.selection.names[0], own, is_range=bool(first), last_day=last)

    def explain(self, connections: Connections, now: datetime) -> Explanation:
        check, days = self.check_and_days(connections, now, verb="explain")
        found = Explanation(table=check.name, scope=self.slot.scope, business_date=self.slot.day)
        reading = Reading(connections, SharedDatasets(()), lambda: now)
        with (
            self._within_budget(connections, found),
            look_up(with_some_key(check), days, connections) as looked_up,
        ):
            pair = comparable(looked_up, self.table, self.slot, days, verb="explain")
            self._compare(reading, row_by_row(pair), days, found)
        return found

    def check_and_days(
        self, connections: Connections, now: datetime, *, verb: str
    ) -> tuple[Check, list[date]]:
        """Finds the check and the days that are asked for. A refusal names the command's `verb`."""
        first = self.slot.day
        last = self.last_day if self.is_range else first
        refuse_bad_days(self.config, Request(start=first, end=last), now)
        if self.slot == HISTORY:
            raise UsageError(f"History is {verb}ed by its days; name one, or use --from and --to")
        check = self.check(connections)
        if first is None:
            return check, []
        last_closed = check.rules.calendar.last_closed(now)
        return check, days_between(first, last or max(first, last_closed))

    @property
    def selection(self) -> Selection:
        is_a_name = any(check.name == self.table for check in self.config.checks)
        return Selection.of(self.table) if is_a_name else Selection([self.table])

    def check(self, connections: Connections) -> Check:
        discovered = discover(self.config, {}, connections, Request(selection=self.selection))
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
        if self.budget is None:
            yield
            return
        timer = threading.Timer(self.budget.total_seconds(), connections.cancel)
        timer.daemon = True
        timer.start()
        try:
            yield
        except CountError:
            if not connections.cancelled:
                raise
            found.partial = True
            found.notes.append(
                f"The time budget of {self.budget.total_seconds():g}s ran out, so this answer is "
                f"partial; {self.for_the_rest}."
            )
        finally:
            timer.cancel()

    def _compare(
        self, reading: Reading, pair: Pair, days: Sequence[date], found: Explanation
    ) -> None:
        part = Part.of(pair, days, undated=not days)
        slots = list(part.slots.values())
        found.scope, found.business_date = slots[0]
        if len(slots) > 1 or slots == [UNDATED]:
            sizes = _count_days(reading, pair, part, found)
        else:
            _count_hours(reading, pair, next(iter(part.spans), None), found)
            sizes = [(slots, slices_for(max(found.source or 0, found.target or 0), 1))]
        if any(pair.check.rules.is_purged(day, reading.clock()) for day in days):
            found.notes.append(PAST_RETENTION)
        if names := pair.missing_columns:
            found.notes.append(f"The target lacks {names_in_words(names)}.")
        for name, types in pair.incomparable_columns.items():
            found.notes.append(f"The column {name} cannot be compared, as it is {types}.")
        if not pair.source.key:
            found.notes.append(_sentence(pair.lacks_key or ""))
            if not pair.has_an_aggregate:
                found.notes.append("To see which rows differ, set key or compare on the check.")
            return
        found.lists_rows = pair.source.key.is_makeshift
        values = pair.source.values
        found.compares_values = bool(values and len(values.fields) > values.key_parts)
        found.key = key_names(pair)
        try:
            self._compare_keys(reading, pair, part, sizes, found)
        finally:
            self._add_sql(pair, part, found)

    def _compare_keys(
        self, reading: Reading, pair: Pair, part: Part, sizes: Sizes, found: Explanation
    ) -> None:
        """Counts each group of days by slice, and fetches the slices that differ in batches."""
        lookups = math.inf if self.on_found else MOST_LOOKED_FOR
        long_texts = LongTexts()
        pair = pair.each(lambda dataset: keeping(long_texts, dataset))
        sorter = Sorter(pair, set(part.slots.values()), lookups, long_texts)
        faults = Faults(pair)
        # Under a budget the first keys should come early, even if the rest then costs more passes.
        enough = MOST_LOOKED_FOR if self.budget else math.inf
        for slots, slices in sizes:
            sliced = Sliced.count(reading, pair, part.only(slots), slices)
            unequal = len(sliced.unequal())
            done = 0
            self._add(found, [])
            self.on_progress(done, unequal)
            for batch, keys in search(sliced, enough=lambda _: enough):
                done += len(batch)
                self.on_progress(done, unequal)
                if keys is None:
                    found.partial = True
                    found.notes.append(TOO_MANY_ALIKE)
                    continue
                for findings in sorter.batches(keys):
                    self._add(found, findings)
                found.columns = _columns(faults, keys)
                if sorter.lookups < 0:
                    found.notes.append(NOT_LOOKED_FOR)

    def _add(self, found: Explanation, findings: Sequence[Finding]) -> None:
        found.add(findings, self.limit)
        for finding in findings:
            days = {finding.slot.day, finding.in_target and finding.in_target.day}
            for day in days & found.days.keys():
                assert day
                found.days[day].keys[finding.kind] += 1
        if self.on_found:
            self.on_found(found, findings)

    def _add_sql(self, pair: Pair, part: Part, found: Explanation) -> None:
        days = [span.day for span in part.spans]
        span = Span.of(pair.check.rules.calendar, days[0], days[-1]) if days else None
        for kind, keys in found.findings.items():
            stored = list(dict.fromkeys(row for finding in keys.listed for row in finding.stored))
            if stored:
                slots = {finding.in_target or finding.slot for finding in keys.listed}
                bounds = span if slots <= set(part.slots.values()) else None
                keys.sql = self.config.as_typed(rows_sql(pair.datasets[kind.side], bounds, stored))


def comparable(
    pair: Pair | Half, name: str, slot: Slot, days: Sequence[date], *, verb: str
) -> Pair:
    """Gives the pair if both sides can be read, and it has such rows as `slot` asks for."""
    if isinstance(pair, Half):
        raise NotComparableError(f"{name} exists only in the {pair.side.role}")
    if pair.source.dates and slot == TOTAL:
        raise UsageError(f"{name} is counted by day; name the day to {verb}")
    if not pair.source.dates and slot == UNDATED:
        raise UsageError(f"{name} is counted whole, so it has no undated rows")
    asked = Part.of(pair, days, undated=not days).slots.values()
    for why in filter(None, map(unreadable_slots(pair).get, asked)):
        raise NotComparableError(why)
    return pair


def key_names(pair: Pair) -> list[str]:
    """Names the columns that identify a row: the key's, or without one all that are compared."""
    source = pair.source
    assert source.key
    fields = source.compared if source.values and source.key.is_makeshift else source.key.parts
    return [field.column.name for field in fields]


def keeping(long_texts: LongTexts, dataset: Dataset) -> Dataset:
    """Has a side put the whole of each long text there, so that it can be shown."""
    if not dataset.values:
        return dataset
    fields = [replace(field, long_texts=long_texts) for field in dataset.values.fields]
    return replace(dataset, values=replace(dataset.values, fields=fields))


def _columns(faults: Faults, keys: Sequence[UnequalKey]) -> Sequence[ColumnDifference]:
    """Adds a batch's changed rows, and gives how the columns differ so far."""
    for change in (change for key in keys for change in key.changes):
        faults.add_pair(UNSPLIT, change)
    return Changes.of_all(faults.by_segment().values()).columns


def row_by_row(pair: Pair) -> Pair:
    """Compares the columns of segments and totals as values, which names the rows behind them."""
    has_values = bool(pair.source.values)
    partners = [*pair.compared_columns, *pair.segment_and_sum_columns]
    pair = pair.each(lambda dataset: replace(dataset, by=(), sums=()))
    if not pair.source.key:
        return with_makeshift_key(comparing(pair, partners)) if has_values else pair
    return comparing(pair, partners) if partners else pair


def with_some_key(check: Check) -> Check:
    """Gives a check that has no key the source's primary key."""
    source, target = (
        side if side.has_key else replace(side, has_auto_key=True) for side in check.sides
    )
    return replace(check, source=source, target=target)


def _sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."


def _count_days(reading: Reading, pair: Pair, part: Part, found: Explanation) -> Sizes:
    """Fills in the rows of a range by day, or the undated ones, and says where those may be."""
    counted = reading.count(pair.each(Dataset.bare), part)
    found.days = {day: Day(day, *counted.rows_on(day)) for day in counted.days}
    found.last_date = max(counted.days, default=None)
    sides = reduce(Sides.plus, map(counted.sides, counted.slots))
    found.source, found.target = (side.rows for side in sides)
    if not counted.days and sides.surplus < 0 and (where := where_undated_rows_are(reading, pair)):
        found.notes.append(_sentence(where))
    return list(groups(counted, {slot: counted.most_rows(slot) for slot in counted.slots}))


def _count_hours(reading: Reading, pair: Pair, span: Span | None, found: Explanation) -> None:
    """Fills in the day's rows, and its rows by hour if every row on both sides has a time."""
    hours = _hours_of(span) if span else []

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
            Hour(hour.start.astimezone(zone), *rows)
            for hour, *rows in zip(hours, source, target, strict=True)
        ]


def _hours_of(span: Span) -> list[Span]:
    """Cuts a day into hours. The last is shorter where the clocks change by part of an hour."""
    starts = (span.start + HOUR * n for n in range(math.ceil((span.end - span.start) / HOUR)))
    return [Span(span.day, start, min(start + HOUR, span.end)) for start in starts]
