"""A file system through which DuckDB reads any store's files, under names of rowcall's choice.

It needs none of DuckDB's extensions, which would have to be downloaded.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from typing import Any, BinaryIO, NamedTuple, TypeVar

from fsspec import AbstractFileSystem

from rowcall.connectors.files.stores import Store
from rowcall.driver_errors import first_line
from rowcall.errors import CountError

T = TypeVar("T")
PROTOCOL = "rowcall"


class _Offer(NamedTuple):
    store: Store
    # Each file's path in the store, by its name here.
    paths: Mapping[str, str]


class Gateway(AbstractFileSystem):  # type: ignore[misc]
    """Serves one statement at a time, so `failure` is that of the statement at hand."""

    protocol = PROTOCOL
    cachable = False

    def __init__(self) -> None:
        super().__init__()
        # DuckDB passes on only the text of an error.
        self.failure: CountError | None = None
        self._offers: dict[str, _Offer] = {}
        self._numbers = count()

    @contextmanager
    def offering(self, store: Store, paths: Mapping[str, str]) -> Iterator[str]:
        """Gives a folder in which DuckDB finds these files. The folder with /** means them all."""
        number = str(next(self._numbers))
        self._offers[number] = _Offer(store, paths)
        try:
            yield f"{PROTOCOL}://{number}"
        finally:
            del self._offers[number]

    def glob(self, path: str, **_: Any) -> list[str]:
        number, offer, name = self._split(path)
        names = offer.paths if name == "**" else [name]
        return [f"{number}/{found}" for found in names]

    def open(self, path: str, *_: Any, **__: Any) -> "_File":
        _number, offer, name = self._split(path)
        return _File(self, self.noting(lambda: offer.store.open_at_random(offer.paths[name])))

    def size(self, path: str) -> int:
        with self.open(path).inner as file:
            return file.seek(0, os.SEEK_END)

    def modified(self, path: str) -> datetime:
        """No name is used twice, so to DuckDB's cache no file ever changes."""
        return datetime(2000, 1, 1)

    def noting(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except CountError as error:
            self.failure = error
            raise

    def explain(self, error: Exception) -> CountError | None:
        """Gives what lies behind DuckDB's error, if that is about one of these files."""
        named = re.search(rf"{PROTOCOL}://\d+/[^'\"]+", first_line(error))
        if self.failure or not named:
            return self.failure
        _, offer, name = self._split(named[0])
        path = offer.paths.get(name)
        return CountError(f"{path} is no whole Parquet file; write it again") if path else None

    def _split(self, path: str) -> tuple[str, _Offer, str]:
        number, _, name = path.removeprefix(f"{PROTOCOL}://").partition("/")
        return number, self._offers[number], name


class _File:
    def __init__(self, gateway: Gateway, inner: BinaryIO) -> None:
        self._gateway = gateway
        self.inner = inner
        self.seek = inner.seek
        self.tell = inner.tell
        self.close = inner.close

    def read(self, size: int) -> bytes:
        return self._gateway.noting(lambda: self.inner.read(size))
