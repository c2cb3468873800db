"""Reads one side's keys for one day: a fingerprint per slice, then the keys of some slices."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import reduce
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa

from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column
from rowcall.errors import CountError
from rowcall.measure import planner
from rowcall.measure.count_queries import as_text, span_finder
from rowcall.measure.dataset import Dataset
from rowcall.measure.dates import Span
from rowcall.measure.key_encoding import KeyEncoding, holds_bytes

T = TypeVar("T")
Key = tuple[int | str | None, ...]
# Each slice has its number of rows, and the sum of their keys' hashes.
Fingerprints = dict[int, tuple[int, int]]
# NULL gets a hash of its own, since a load may turn it into -1 or 'NULL'.
NULL_HASH = 1_234_567_891
ROWS_AT_ONCE = 5000
NO_LIMIT = 10**15


class _TooMany(CountError):
    """There are more keys than may be held. It is a CountError, so that it stops the query."""


@dataclass(frozen=True)
class KeyReader:
    dataset: Dataset
    # A table that is counted whole has no span.
    span: Span | None
    encodings: Sequence[KeyEncoding]
    # There is only one slice where either engine cannot hash.
    slices: int

    def fingerprints(self) -> Fingerprints:
        """Counts the rows of each slice, and adds up the hashes of their keys."""

        def add_up(rows: Iterator[Row]) -> Fingerprints:
            found: Fingerprints = defaultdict(lambda: (0, 0))
            for number, count, total in rows:
                before = found[int(number)]
                found[int(number)] = before[0] + int(count), before[1] + int(total)
            return found

        hashed = self._rows([self._hash()], None)
        if not self._is_one_integer and self.dataset.spelling.repeats_expressions:
            # A limit keeps the subquery from being merged, which would compute each MD5 twice.
            hashed = hashed.limit(sa.literal_column(str(NO_LIMIT)))
        *raw_date, value = hashed.subquery("rowcall_rows").c
        number = value % sa.literal_column(str(self.slices))
        statement = sa.select(*raw_date, number, sa.func.count(), sa.func.sum(value))
        return self._read(statement.group_by(*raw_date, number), add_up)

    def stored_keys(self, slices: Collection[int] | None, most: int) -> Counter[Row] | None:
        """Fetches the keys of these slices, or of all, as stored. Gives None if over `most`."""

        def count(rows: Iterator[Row]) -> Counter[Row]:
            found: Counter[Row] = Counter()
            while some := list(islice(rows, ROWS_AT_ONCE)):
                found.update(map(tuple, some))
                if len(found) > most:
                    raise _TooMany("Too many keys")
            return found

        values = [
            self._text(column, encoding)
            if _is_read_as_hex(column, encoding)
            else self.dataset.spelling.exact(column)
            for column, encoding in self._parts
        ]
        where = None if slices is None else (self._hash() % self.slices).in_(sorted(slices))
        try:
            return self._read(self._rows(values, where), count)
        except _TooMany:
            return None

    def plain(self, stored: Row) -> Key:
        """Gives a stored key as both sides spell it."""
        parts = zip(self.encodings, stored, strict=True)
        return tuple(encoding.plain(value, self.dataset.dates) for encoding, value in parts)

    @property
    def _is_one_integer(self) -> bool:
        return list(self.encodings) == [KeyEncoding.INTEGER]

    @property
    def _parts(self) -> list[tuple[Column, KeyEncoding]]:
        return list(zip(self.dataset.key, self.encodings, strict=True))

    def _hash(self) -> Expression:
        """Hashes those columns of the key that every engine spells alike."""
        spelling = self.dataset.spelling
        if self._is_one_integer:
            return sa.func.coalesce(spelling.hash_of_integer(self.dataset.key[0]), NULL_HASH)
        texts = [self._text(*part) for part in self._parts if part[1].can_be_hashed]
        if len(texts) > 1:
            # Escaped, so that no value can pass for a NULL or for the end of a part.
            texts = [
                sa.func.coalesce(sa.func.replace(text, "|", "|1"), "|0", type_=sa.String)
                for text in texts
            ]
        joined = reduce(lambda a, b: a + "|2" + b, texts)
        return sa.func.coalesce(spelling.hash_of(joined), NULL_HASH)

    def _text(self, column: Column, encoding: KeyEncoding) -> Expression:
        spelling = self.dataset.spelling
        if _is_read_as_hex(column, encoding):
            return sa.func.lower(spelling.hex_of(column))
        text = spelling.key_text(column)
        return (
            sa.func.lower(sa.func.replace(text, "-", "")) if encoding is KeyEncoding.UUID else text
        )

    def _rows(self, values: list[Expression], where: Expression | None) -> sa.Select[Any]:
        """Selects the day's rows. Where Python parses the dates, each starts with its raw date."""
        dataset, dates, tests = self.dataset, self.dataset.dates, [where]
        if dates and self.span and dates.is_ordered:
            tests.append(planner.between(dates, *dates.bounds(self.span)))
        elif dates and self.span:
            outside = planner.surely_outside(dates, [self.span])
            tests.append(None if outside is None else ~outside)
            values = [dates.value, *values]
        labelled = [value.label(dataset.alias(str(i))) for i, value in enumerate(values)]
        return dataset.select(*labelled).where(*(test for test in tests if test is not None))

    def _read(self, statement: sa.Select[Any], consume: Callable[[Iterator[Row]], T]) -> T:
        dataset, dates, span = self.dataset, self.dataset.dates, self.span
        if dataset.relation.is_empty:
            return consume(iter(()))
        sql = dataset.spelling.render(statement)
        if not dates or not span or dates.is_ordered:
            return dataset.connector.stream(sql, consume)
        find = span_finder([span], dates.calendar)

        def of_the_day(rows: Iterator[Row]) -> Iterator[Row]:
            parsed = ((dates.parse(row[0]), row[1:]) for row in rows if row[0] is not None)
            return (rest for when, rest in parsed if when and find(when) is not None)

        return dataset.connector.stream(sql, lambda rows: consume(of_the_day(rows)))

    def sql_to_show(self, stored: Sequence[Row], files_sql: str | None) -> str:
        """Writes a statement that a person can paste to see the rows with these keys."""
        dataset, spelling, dates = self.dataset, self.dataset.spelling, self.dataset.dates
        names = [spelling.quote(column.name) for column in dataset.key]
        literals = [list(map(self._literal, dataset.key, self.encodings, key)) for key in stored]
        if len(names) == 1 and ["NULL"] not in literals:
            tests = [f"{names[0]} IN ({', '.join(literal for (literal,) in literals)})"]
        else:
            pairs = (zip(names, row, strict=True) for row in literals)
            rows = (
                " AND ".join(f"{n} {'IS' if v == 'NULL' else '='} {v}" for n, v in row)
                for row in pairs
            )
            tests = ["(" + "\n    OR ".join(f"({row})" for row in rows) + ")"]
        if dates and self.span and dates.is_ordered and not dataset.relation.day_column:
            (low, high), name = dates.bounds(self.span), spelling.quote(dates.column.name)
            tests.append(f"{name} >= {low} AND {name} < {high}")
        elif dates and (guard := spelling.partition_filter(dates.column)) is not None:
            tests.append(f"({spelling.sql_of(guard)})")
        if dataset.filters:
            statement = spelling.render(sa.select(1).where(*dataset.filters))
            tests.append(f"({statement.partition('WHERE ')[2]})")
        where = "\n  AND ".join(tests)
        return f"SELECT * FROM {files_sql or dataset.relation.sql}\nWHERE {where};"

    def _literal(self, column: Column, encoding: KeyEncoding, value: object) -> str:
        spelling, text = self.dataset.spelling, as_text(value)
        if text is None:
            return "NULL"
        if _is_read_as_hex(column, encoding):
            return spelling.bytes_literal(text)
        if isinstance(value, date):
            return spelling.time_literal(value, column)
        return text if isinstance(value, int | Decimal) else spelling.text_literal(text)


def _is_read_as_hex(column: Column, encoding: KeyEncoding) -> bool:
    return encoding in (KeyEncoding.UUID, KeyEncoding.BYTES) and holds_bytes(column)
