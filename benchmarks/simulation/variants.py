"""The kinds of table: how each changes, how it is loaded, and how it is checked."""

from dataclasses import dataclass, fields
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from benchmarks.simulation.times import DAY, HOUR, SECOND, start_of


class Loader(NamedTuple):
    """A batch copies the source each night, this long after midnight. A stream lags by as much."""

    kind: str
    delay: timedelta

    def loaded_through(self, now):
        if self.kind == "stream":
            return now - self.delay
        return start_of((now - self.delay).date()) + self.delay

    def arrival_of(self, made_at):
        """Gives when it loads a change that was made at this time."""
        if self.kind == "stream":
            return made_at + self.delay
        last_load = self.loaded_through(made_at)
        return last_load if last_load == made_at else last_load + DAY


LOADERS = (
    *(Loader("batch", hours * HOUR) for hours in (0.5, 3, 5.5)),
    *(Loader("stream", lag) for lag in (20 * SECOND, HOUR, 5 * HOUR)),
)


class Method(StrEnum):
    KEYS = "key: id"
    VALUES = "compare: all"
    KEYLESS_VALUES = "compare: all, no primary key"
    COUNTS = "counts, beside a primary key"
    KEYLESS_COUNTS = "counts, no primary key"


KEYED_METHODS = (Method.KEYS, Method.VALUES)
KEYLESS_METHODS = (Method.KEYLESS_VALUES, Method.COUNTS, Method.KEYLESS_COUNTS)


class Form(StrEnum):
    """How a side keeps its rows."""

    TABLE = "table"
    CHANGE_LOG = "change log"
    CSV = "csv"
    PARQUET = "parquet"


FILE_FORMS = (Form.CSV, Form.PARQUET)


@dataclass
class Variant:
    method: Method
    loader: Loader
    rows_a_day: int
    lookback: int
    is_dated: bool
    # Whether days older than the lookback change, and are compared.
    has_history: bool
    has_version: bool
    has_sums: bool
    has_segments: bool
    allows_under_way: bool
    has_hot_rows: bool
    # Whether some updates leave `updated_at` alone.
    has_silent_updates: bool
    has_back_dating: bool
    # A filter that leaves out no row. People add it to change the check's definition.
    has_filter: bool = False
    # Whether a row may return to what it was, which no count can tell from standing still.
    has_returning_rows: bool = False
    source_form: Form = Form.TABLE
    target_form: Form = Form.TABLE

    @classmethod
    def draw(cls, methods, random):
        return cls(
            method=random.choice(methods),
            loader=random.choice(LOADERS),
            rows_a_day=random.choice((4, 8, 16)),
            lookback=random.choice((3, 3, 7)),
            is_dated=random.random() < 0.85,
            has_history=random.random() < 0.4,
            has_version=random.random() < 0.6,
            has_sums=random.random() < 0.4,
            has_segments=random.random() < 0.25,
            allows_under_way=random.random() < 0.2,
            has_hot_rows=random.random() < 0.35,
            has_silent_updates=random.random() < 0.3,
            has_back_dating=random.random() < 0.4,
        )

    def __str__(self):
        traits = [field.name for field in fields(self) if getattr(self, field.name) is True]
        loader = f"{self.loader.kind}, {self.loader.delay}"
        method = f"{self.source_form} to {self.target_form}; {self.method}"
        return f"{method}; {loader}; lookback {self.lookback}; {', '.join(traits)}"

    @property
    def has_key(self):
        return self.method in KEYED_METHODS

    @property
    def compares_values(self):
        return self.method in (Method.VALUES, Method.KEYLESS_VALUES)

    @property
    def only_counts(self):
        return self.method in (Method.COUNTS, Method.KEYLESS_COUNTS)

    def day_of(self, row):
        """A table that is counted whole has the one day None."""
        return row.created_at.date() if self.is_dated else None

    def segment_of(self, row):
        return row.status if self.has_segments else None

    def settings(self):
        """Gives the keys of its check in the file."""
        # Files have no primary key to look up.
        names_key = self.has_key if self.source_form in FILE_FORMS else self.method is Method.KEYS
        wanted = {
            "key": names_key and "id",
            "compare": self.compares_values and "all",
            "date_column": self.is_dated and "created_at",
            "lookback": self.is_dated and self.lookback,
            "sweep": self.is_dated and not self.has_history and "off",
            "updated_column": self.has_version and "updated_at",
            "sums": self.has_sums and ["amount"],
            "by": self.has_segments and ["status"],
            "allow_under_way": self.allows_under_way and "2 rows",
            "where": self.has_filter and "id > 0",
        }
        return {key: value for key, value in wanted.items() if value}

    def side_settings(self, form, folder):
        """Gives the keys of a side. With `{date}` in its path, old days would not be compared."""
        if form in FILE_FORMS:
            name = "{date}" if self.is_dated and not self.has_history else "*"
            return {"files": f"{folder}/{name}.{form}"}
        return {"latest_by": "lsn", "deleted_column": "deleted"} if form is Form.CHANGE_LOG else {}
