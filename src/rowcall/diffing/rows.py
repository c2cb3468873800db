"""Compares all rows of one pair of tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from rowcall.actions.explain import keeping, key_names, row_by_row
from rowcall.actions.explanation import Explanation, Kind
from rowcall.actions.findings import Sorter
from rowcall.core.model.column_words import changes_in_words, rows_in_words
from rowcall.core.model.differences import Changes
from rowcall.core.model.measurements import Counted
from rowcall.core.model.results import TOTAL, UNSPLIT, Verdict
from rowcall.core.model.rules import Rules
from rowcall.diffing.report import TableDiff
from rowcall.diffing.totals import compare_totals
from rowcall.measure.counting.reading import Part, Reading
from rowcall.measure.counting.single_rows import Fetched
from rowcall.measure.diff.faults import Faults
from rowcall.measure.diff.fetching import TooManyAlikeError
from rowcall.measure.diff.rereading import arriving
from rowcall.measure.diff.row_search import MOST_CELLS_HELD
from rowcall.measure.diff.search import search
from rowcall.measure.diff.slices import Slice, Sliced, coarsely_sliced, slices_for
from rowcall.measure.diff.unequal_keys import UnequalKey, matcher_of
from rowcall.measure.equality.long_texts import LongTexts
from rowcall.measure.sides.pair import Pair

WORDS = {
    Kind.MISSING: "missing from the target",
    Kind.EXTRA: "only in the target",
    Kind.DUPLICATED: "repeated in the target",
}


def compare_rows(reading: Reading, pair: Pair, limit: int) -> TableDiff:
    """Compares every row of a pair, whatever its date, and lists `limit` keys of each kind."""
    whole = pair.each(lambda dataset: replace(dataset, dates=None))
    by_row = row_by_row(whole)
    if not by_row.source.key:
        return compare_totals(reading, pair)
    long_texts = LongTexts()
    by_row = by_row.each(lambda dataset: keeping(long_texts, dataset))
    tally = _Tally(by_row, long_texts, limit)
    found = tally.found
    found.source, found.target = _search(reading, whole, by_row, tally)
    changes = tally.changes()
    found.columns = changes.columns
    return TableDiff(
        table=pair.check.name,
        verdict=Verdict.FAILED if tally.rows_differing else Verdict.OK,
        detail=_in_words(found, changes),
        source=found.source,
        target=found.target,
        key=() if found.lists_rows else found.key,
        rows_differing=tally.rows_differing,
        columns=changes.columns,
        rows=found,
    )


def _search(reading: Reading, pair: Pair, by_row: Pair, tally: "_Tally") -> tuple[int, int]:
    """Tallies the keys that differ, and gives each side's rows.

    Where Python has to hash the rows, slices cost much, so a plain count comes first.
    """
    part = Part.of(pair, [])
    tally.add([])
    in_slices = coarsely_sliced(by_row, part)
    if in_slices.source.slices:
        sliced = Sliced.read(reading, in_slices, part).narrowed()
    else:
        counted = reading.count(pair, part)
        if not counted.differs(TOTAL, Rules()):
            return _rows_of(counted)
        sliced = Sliced.count(reading, by_row, part, slices_for(counted.most_rows(TOTAL), 1))
    for keys in _lasting_differences(sliced):
        tally.add(keys)
    return _rows_of(sliced.counted)


def _rows_of(counted: Counted) -> tuple[int, int]:
    source, target = counted.sides(TOTAL)
    return source.rows, target.rows


def _lasting_differences(sliced: Sliced) -> Iterator[Sequence[UnequalKey]]:
    """Gives the keys that differ, less those that arrive while it waits.

    It waits only if all of them can be held.
    """
    room = sliced.most_rows if sliced.reading.patience.seconds else 0
    held: list[UnequalKey] = []
    batches = (_whole(batch.keys) for batch in search(sliced))
    for keys in batches:
        held += keys
        if len(held) > room:
            yield from chain([held], batches)
            return
    arrived = arriving(sliced, held)
    lasting = []
    for key in held:
        if Slice(TOTAL, key.locator) in arrived:
            sliced.clear(key)
        else:
            lasting.append(key)
    yield lasting


def _whole(keys: Sequence[UnequalKey] | None) -> Sequence[UnequalKey]:
    if keys is None:
        raise TooManyAlikeError
    return keys


class _Tally:
    """Counts the keys that differ by kind, lists the first, and notes how their columns differ."""

    def __init__(self, pair: Pair, long_texts: LongTexts, limit: int) -> None:
        key = pair.source.key
        assert key
        self.found = Explanation(
            table=pair.check.name,
            scope=TOTAL.scope,
            business_date=None,
            key=key_names(pair),
            lists_rows=key.is_makeshift,
        )
        self._pair = pair
        self._limit = limit
        self._sorter = Sorter(pair, {TOTAL}, 0, long_texts)
        self._faults = Faults(pair)
        self._differing = 0
        # Without a key: some of the rows that only the source has, and that only the target has.
        self._strays = Counter[Fetched](), Counter[Fetched]()

    def add(self, keys: Sequence[UnequalKey]) -> None:
        for findings in self._sorter.batches(keys):
            self.found.add(findings, self._limit)
        for key in keys:
            if self.found.lists_rows:
                self._hold(key)
                continue
            self._differing += max(1, sum(change.times for change in key.changes))
            for change in key.changes:
                self._faults.add_pair(UNSPLIT, change)

    def _hold(self, stray: UnequalKey) -> None:
        for held, own in zip(self._strays, (stray.source, stray.target), strict=True):
            if own.rows and len(held) * len(stray.plain) < MOST_CELLS_HELD:
                held[own.rows[0]] += own.number

    @property
    def rows_differing(self) -> int:
        """Without a key, a changed row is one that only the source has and one that it lacks."""
        counts = (keys.count or 0 for keys in self.found.findings.values())
        return max(counts) if self.found.lists_rows else self._differing

    def changes(self) -> Changes:
        matcher = matcher_of(self._pair)
        for change in matcher.likely_changes(*self._strays) if matcher else ():
            self._faults.add_pair(UNSPLIT, change)
        return Changes.of_all(self._faults.by_segment().values())


def _in_words(found: Explanation, changes: Changes) -> str:
    counts = {kind: found.findings[kind].count for kind in WORDS}
    clauses = [
        f"{rows_in_words(number)} {WORDS[kind]}" for kind, number in counts.items() if number
    ]
    if changes.rows:
        among = "among them, " if found.lists_rows else ""
        clauses.append(among + changes_in_words(changes, at_least=False))
    if found.lists_rows and counts[Kind.MISSING] and counts[Kind.EXTRA]:
        clauses.append("without a key, a changed row is both missing and extra")
    words = "; ".join(clauses) or f"Both sides have the same {rows_in_words(found.source or 0)}"
    return f"{words}."
