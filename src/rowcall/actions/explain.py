"""Finds which hours and rows of a day differ. The databases narrow it down; nothing is stored."""

import glob
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

from rowcall.actions.discovery import discover
from rowcall.actions.explanation import Explanation, Hour
from rowcall.actions.request import Request, refuse_bad_days
from rowcall.config.settings import Check, Config, Side
from rowcall.connectors.connections import Connections
from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.files import file_paths
from rowcall.errors import CountError, UsageError
from rowcall.measure import count_queries
from rowcall.measure.dates import Span, day_spans
from rowcall.measure.key_encoding import KeyEncoding, encodings_of
from rowcall.measure.keys import Fingerprints, Key, KeyReader
from rowcall.measure.pairing import Half, Pair, look_up, on_both_sides

HOUR = timedelta(hours=1)
BUDGET = timedelta(seconds=60)
LIMIT = 100
ROWS_PER_SLICE, FEWEST_SLICES, MOST_SLICES = 50, 61, 16_381
# The keys fetched at once, from both sides together. This bounds the memory.
KEYS_AT_ONCE = 200_000
# The rows of missing keys are in the source; those of extra and repeated keys in the target.
SIDE_OF_FINDING = (0, 1, 1)


@dataclass
class Explainer:
    config: Config
    table: str
    day: date | None
    limit: int = LIMIT
    budget: timedelta = BUDGET
    # It is called with the number of batches that are done, and the number of all.
    on_progress: Callable[[int, int], None] = lambda done, total: None

    def explain(self, connections: Connections, now: datetime) -> Explanation:
        refuse_bad_days(self.config, Request(start=self.day, end=self.day), now)
        check = self._check(connections)
        found = Explanation(table=check.name, business_date=self.day)
        days = [self.day] if self.day else []
        with self._within_budget(connections, found), ExitStack() as opened:

            def paired(check: Check) -> Pair:
                return self._comparable(opened.enter_context(look_up(check, days, connections)))

            pair = paired(check)
            keyed = _with_key(pair)
            if isinstance(keyed, str):
                found.note = keyed
            else:
                found.key = [column.name for column in keyed.source.key]
                # Of a CSV file, only the columns that the check names were read.
                pair = paired(keyed.check) if keyed is not pair and check.target.files else keyed
            self._compare(pair, found, connections)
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
        if pair.source.dates and not self.day:
            raise UsageError(f"{self.table} is counted by day; name the day to explain")
        return pair

    def _compare(self, pair: Pair, found: Explanation, connections: Connections) -> None:
        calendar = pair.check.rules.calendar
        span = day_spans(calendar, [self.day])[0] if self.day and pair.source.dates else None
        found.business_date = span.day if span else None
        _count(pair, span, found, connections)
        if not found.key:
            return
        readers = _readers(pair, span, max(found.source or 0, found.target or 0))
        try:
            self._compare_keys(pair, readers, found, connections)
        finally:
            for finding, side in zip(found.findings.values(), SIDE_OF_FINDING, strict=True):
                if finding.keys:
                    files = _files_sql(pair.check.sides[side], readers[side], self.day)
                    stored = [row for rows in finding.stored.values() for row in rows]
                    finding.sql = readers[side].sql_to_show(stored, files)

    def _compare_keys(
        self, pair: Pair, readers: Sequence[KeyReader], found: Explanation, connections: Connections
    ) -> None:
        """Compares fingerprints first, then fetches only the slices that differ, in batches."""

        def on_both(work: Callable[[KeyReader], Any]) -> tuple[Any, Any]:
            return on_both_sides(pair.check, connections, lambda side: work(readers[side]))

        batches: Sequence[list[int] | None] = [None]
        if readers[0].slices > 1:
            sizes = _differing_slices(*on_both(KeyReader.fingerprints), readers[0].encodings)
            batches = list(_batches(sizes))
        for finding in found.findings.values():
            finding.count = 0
        for done, slices in enumerate(batches):
            self.on_progress(done, len(batches))
            stored = on_both(partial(KeyReader.stored_keys, slices=slices, most=KEYS_AT_ONCE))
            if None in stored:
                found.partial = True
                found.note = (
                    "Too many keys are alike in the parts that can be hashed, so this answer is "
                    "partial; set key to integer, text or UUID columns."
                )
            else:
                self._add(found, readers, stored)

    def _add(
        self, found: Explanation, readers: Sequence[KeyReader], stored: Sequence[Counter[Row]]
    ) -> None:
        """Notes a batch's missing, extra and repeated keys. One that both repeat alike is none."""
        source, target = map(_plain_keys, readers, stored)
        found.missing.add([key for key, n in source.items() if target[key] < n], self.limit)
        found.extra.add([key for key in target if key not in source], self.limit)
        found.duplicated.add([k for k, n in target.items() if n > max(1, source[k])], self.limit)
        for finding, side in zip(found.findings.values(), SIDE_OF_FINDING, strict=True):
            if not all(finding.stored.values()):
                for row in stored[side]:
                    finding.stored.get(readers[side].plain(row), []).append(row)


def _plain_keys(reader: KeyReader, stored: Counter[Row]) -> Counter[Key]:
    keys: Counter[Key] = Counter()
    for row, times in stored.items():
        keys[reader.plain(row)] += times
    return keys


def _count(pair: Pair, span: Span | None, found: Explanation, connections: Connections) -> None:
    """Fills in the day's rows, and its rows by hour if every row on both sides has a time."""
    starts = (
        []
        if span is None
        else [span.start + HOUR * n for n in range(-((span.start - span.end) // HOUR))]
    )
    hours = [Span(span.day, start, min(start + HOUR, span.end)) for start in starts] if span else []

    def count(side: int) -> tuple[int, list[int] | None]:
        dataset = pair.datasets[side]
        by_hour = count_queries.rows_by_time(dataset, hours)
        dates = dataset.dates
        if dates and dates.is_ordered and dates.has_times:
            return sum(by_hour), by_hour
        rows = count_queries.rows_by_span(dataset, [span] if span else [])[0]
        return rows, by_hour if dates and dates.has_times and sum(by_hour) == rows else None

    (found.source, source), (found.target, target) = on_both_sides(pair.check, connections, count)
    if source is not None and target is not None:
        zone = pair.check.rules.calendar.zone
        found.hours = [
            Hour(h.start.astimezone(zone), *rows)
            for h, *rows in zip(hours, source, target, strict=True)
        ]


def _with_key(pair: Pair) -> Pair | str:
    """Gives the pair with its own key or the source's primary key, or else says why it has none."""
    if pair.source.key and len(pair.source.key) == len(pair.target.key):
        return pair
    names = pair.source.relation.primary_key
    remedy = "To see which rows differ, set key on the check, with as many columns on each side."
    if not names:
        return f"The source has no primary key. {remedy}"
    if not all(map(pair.target.relation.find, names)):
        return f"The target lacks the source's primary key, {', '.join(names)}. {remedy}"
    source, target = (dataset.with_key(names) for dataset in pair.datasets)
    ours, theirs = (replace(side, key=tuple(names)) for side in pair.check.sides)
    return Pair(replace(pair.check, source=ours, target=theirs), source, target)


def _readers(pair: Pair, span: Span | None, rows: int) -> list[KeyReader]:
    encodings = encodings_of(*pair.datasets)
    can_hash = any(encoding.can_be_hashed for encoding in encodings) and (
        encodings == [KeyEncoding.INTEGER] or all(one.spelling.can_hash for one in pair.datasets)
    )
    slices = min(max(rows // ROWS_PER_SLICE | 1, FEWEST_SLICES), MOST_SLICES) if can_hash else 1
    return [KeyReader(dataset, span, encodings, slices) for dataset in pair.datasets]


def _differing_slices(
    source: Fingerprints, target: Fingerprints, encodings: Iterable[KeyEncoding]
) -> dict[int, int]:
    """Gives the slices to fetch, with their rows on both sides. Unequal counts come first."""
    # A fingerprint that leaves out a column of the key proves nothing.
    is_proof = all(encoding.can_be_hashed for encoding in encodings)
    both = {n: (source.get(n, (0, 0)), target.get(n, (0, 0))) for n in source.keys() | target}
    ordered = sorted(both.items(), key=lambda item: item[1][0][0] == item[1][1][0])
    return {number: a[0] + b[0] for number, (a, b) in ordered if a != b or not is_proof}


def _batches(sizes: dict[int, int]) -> Iterator[list[int]]:
    batch: list[int] = []
    rows = 0
    for number, size in sizes.items():
        if batch and rows + size > KEYS_AT_ONCE:
            yield batch
            batch, rows = [], 0
        batch.append(number)
        rows += size
    if batch:
        yield batch


def _files_sql(side: Side, reader: KeyReader, day: date | None) -> str | None:
    """Writes the SQL that reads the user's own files, since a temporary copy was counted."""
    if not side.files:
        return None
    paths = sorted(set(file_paths.matching(side.files, day)))
    names = reader.dataset.spelling.text_list([glob.escape(str(path)) for path in paths])
    function = "read_parquet" if any(map(file_paths.is_parquet, paths)) else "read_csv"
    return f"{function}([{names}], union_by_name = true)"
