"""Splits the dashboard's long lists into pages, each of which says how long its list is."""

from collections.abc import Sequence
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
        """Cuts out one page, or the last if the list has shrunk since the link was made."""
        number = min(number, max(1, -(-len(everything) // SIZE)))
        rows = rows_of(number)
        return cls(everything[rows.start : rows.stop], number, len(everything))

    @property
    def rows(self) -> range:
        return range(rows_of(self.number).start, min(self.total, rows_of(self.number).stop))


def rows_of(number: int) -> range:
    return range((number - 1) * SIZE, number * SIZE)
