"""Splits the dashboard's long lists into pages."""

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
    has_more: bool

    @classmethod
    def of(cls, everything: Sequence[T], number: int) -> "Page[T]":
        return cls.starting(everything[skipped(number) :], number)

    @classmethod
    def starting(cls, rest: Sequence[T], number: int) -> "Page[T]":
        """Makes a page from the first items of `rest`. Any item left over means a next page."""
        return cls(rest[:SIZE], number, len(rest) > SIZE)


def skipped(number: int) -> int:
    """Counts the items on the pages before this one."""
    return (number - 1) * SIZE
