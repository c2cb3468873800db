"""Splits the dashboard's long lists into pages, each of which says how long its list is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Query

T = TypeVar("T")
SIZE = 50
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    total: int

    @classmethod
    def of(cls, everything: Sequence[T], number: int) -> "Page[T]":
        return cls.read(lambda rows: everything[rows.start : rows.stop], number, len(everything))

    @classmethod
    def read(cls, fetch: Callable[[range], Sequence[T]], number: int, total: int) -> "Page[T]":
        """Fetches one page, or the last if the list has shrunk since the link was made."""
        last_page = max(1, math.ceil(total / SIZE))
        number = min(number, last_page)
        return cls(fetch(rows_of(number)), number, total)

    @property
    def rows(self) -> range:
        return range(rows_of(self.number).start, min(self.total, rows_of(self.number).stop))


def rows_of(number: int) -> range:
    return range((number - 1) * SIZE, number * SIZE)
