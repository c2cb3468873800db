"""Counts a check that `init` is about to write, as a run would, and stores nothing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from rowcall.config import mistakes
from rowcall.config.buckets import Buckets
from rowcall.config.checks import resolve_checks
from rowcall.config.connection import Connection
from rowcall.config.document import Document
from rowcall.config.settings import Check
from rowcall.connectors.connections import Connections
from rowcall.core.days import DAY, Calendar, days_between
from rowcall.core.model.differences import Changes
from rowcall.core.model.measurements import Counted
from rowcall.core.model.rules import SWEEP_ROWS_WITH_VALUES, Rules
from rowcall.errors import ConfigError, CountError, UsageError
from rowcall.export import some
from rowcall.measure.counting.count_queries import has
from rowcall.measure.counting.reading import Part, Reading, for_first_count
from rowcall.measure.counting.sharing import SharedDatasets
from rowcall.measure.diff.suspects import look_again
from rowcall.measure.sides.lookup import Half, look_up
from rowcall.measure.sides.pair import Pair

GRACE_HOURS = 6
# The keys of a check or of a stage, as they are typed.
Keys = dict[str, Any]


class Outcome(NamedTuple):
    source: int
    target: int
    # The days that were counted, as words to follow the numbers: " up to 2024-03-03".
    period: str
    differs: bool
    repeats: bool
    columns: list[str]

    def __str__(self) -> str:
        rows = "row" if self.source == 1 else "rows"
        counts = f"{self.source:,} {rows} against {self.target:,}{self.period}"
        if self.columns:
            return f"{counts}, with other values in {some(self.columns)}"
        if self.repeats:
            return f"{counts}, with keys that repeat"
        if self.differs and self.source == self.target:
            return f"{counts}, but not the same ones"
        return counts


@dataclass(frozen=True)
class Trials:
    connections: Connections
    settings: Mapping[str, Connection]
    now: datetime

    @property
    def last_day(self) -> date:
        """The last day whose load has had its grace."""
        return Calendar().last_closed(self.now - timedelta(hours=GRACE_HOURS))

    @contextmanager
    def pair(self, entry: Keys) -> Iterator[Pair]:
        """Looks up a check under the defaults that `init` writes; of a chain, its last hop."""
        try:
            check = resolved([entry], self.settings, Buckets())[-1]
        except UsageError as error:
            raise CountError(str(error)) from None
        with look_up(check, [], self.connections) as found:
            if isinstance(found, Half):
                raise CountError("One of the tables is not there")
            yield found

    def outcome(self, entry: Keys, *, with_history: bool = False) -> Outcome:
        """Counts the days of a night, and with `with_history` all older ones of a small table."""
        with self.pair(entry) as pair:
            rules = pair.check.rules
            first = self.last_day - (rules.lookback - 1) * DAY
            first = max(first, rules.last_purged_day(self.now) + DAY)
            parts = [Part.of(pair, days_between(first, self.last_day), undated=True)]
            period = f" from {first} to {self.last_day}" if pair.source.dates else ""
            if with_history and pair.source.dates and _is_small(pair):
                parts.append(Part.of_stretches(pair, [(date.min, first - DAY)]))
                period = f" up to {self.last_day}"
            counts = [self._count(pair, part) for part in parts]
        slots = [(counted, slot) for counted in counts for slot in counted.slots]
        found = [differences for counted in counts for differences in counted.differences.values()]
        changes = Changes.of_all(
            own for differences in found for own in differences.changes.values()
        )
        return Outcome(
            source=sum(counted.sides(slot).source.rows for counted, slot in slots),
            target=sum(counted.sides(slot).target.rows for counted, slot in slots),
            period=period,
            differs=any(counted.differs(slot, rules) for counted, slot in slots),
            repeats=any(counted.has_repeats(slot) for counted, slot in slots),
            columns=list(dict.fromkeys(difference.column for difference in changes.columns)),
        )

    def _count(self, pair: Pair, part: Part) -> Counted:
        reading = Reading(self.connections, SharedDatasets(()), lambda: self.now)
        return look_again(reading, pair, part, reading.count(for_first_count(pair), part), {})


def resolved(
    entries: Sequence[Keys], settings: Mapping[str, Connection], buckets: Buckets
) -> list[Check]:
    """Gives the checks of these entries, under the defaults that `init` writes."""
    defaults = {"key": "auto", "compare": "all"}
    document = Document(Path("init"), {"defaults": defaults, "checks": entries})
    try:
        keys = mistakes.validate(document)
        checks, _ = resolve_checks(document, keys, settings, buckets, Rules())
    except ConfigError as error:
        raise UsageError(str(error).partition(": ")[2]) from None
    return checks


def _is_small(pair: Pair) -> bool:
    return not any(
        side.connector.connection.bills_by_bytes or has(side, None, SWEEP_ROWS_WITH_VALUES + 1)
        for side in pair.datasets
    )


def typed_name(*parts: str | None) -> str:
    """Writes a table's name, with quotes where a part would be split at a dot or trimmed."""
    return ".".join(_typed_part(part) for part in parts if part)


def _typed_part(part: str) -> str:
    needs_quotes = "." in part or '"' in part or part != part.strip()
    return '"' + part.replace('"', '""') + '"' if needs_quotes else part
