"""What every store on a server shares: it lists by prefix, and fetches ranges of an object.

Each store asks for its listings itself, since fsspec's own searches take some failures for an empty
folder.
"""

import io
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from tempfile import mkstemp
from typing import Any, BinaryIO, NamedTuple, TypeVar

from rowcall.config.file_settings import split_scheme
from rowcall.connectors.connector import Connector
from rowcall.connectors.files.stores import KnownFiles, Match, Tree
from rowcall.errors import ConnectionDownError, CountError

T = TypeVar("T")
STREAMED_AT_ONCE = 8 * 2**20
BLOCK = 2**18
# A bucket has no folders, so some writers leave an empty object for each.
FOLDER_MARKS = ("/", "_$folder$")


class Page(NamedTuple):
    """A part of a listing, with whole keys."""

    folders: Iterable[str]
    files: Iterable[str]
    # What asks for the next page, if there is one.
    next_token: str | None


class Object(NamedTuple):
    size: int
    # Gives the bytes between two offsets, and fails once the object has been replaced.
    fetch: Callable[[int, int], bytes]


class Remote(Tree):
    is_remote = True

    def __init__(self, connector: Connector, client: Any, scratch: Path) -> None:
        self._connector = connector
        self._client = client
        self._scratch = scratch
        self._kept: dict[str, _KeptBlocks] = {}

    def _page(self, bucket: str, prefix: str, delimiter: str | None, token: str | None) -> Page:
        raise NotImplementedError

    def _object(self, path: str) -> Object:
        raise NotImplementedError

    def _explained(self, path: str, error: Exception, *, is_a_listing: bool) -> CountError:
        """Words a client's error with its remedy."""
        raise NotImplementedError

    def children(self, folder: str, start: str) -> Iterator[Match]:
        return self._listing(folder, start, "/")

    def whole(self, folder: str) -> Tree:
        return KnownFiles(folder, (found.name for found in self._listing(folder, "", None)))

    def open(self, path: str) -> BinaryIO:
        return io.BufferedReader(_Cursor(*self._opened(path)), STREAMED_AT_ONCE)

    def open_at_random(self, path: str) -> BinaryIO:
        if path not in self._kept:
            self._kept.setdefault(path, _KeptBlocks(*self._opened(path), self._scratch))
        kept = self._kept[path]
        return io.BufferedReader(_Cursor(kept.size, kept.read))

    def _listing(self, folder: str, start: str, delimiter: str | None) -> Iterator[Match]:
        bucket, prefix = bucket_and_key(f"{folder}/")
        token = None

        def next_page() -> Page:
            return self._page(bucket, prefix + start, delimiter, token)

        while True:
            page = self._ask(folder, next_page, is_a_listing=True)
            for key in page.folders:
                yield Match(key[len(prefix) :].removesuffix("/"), True)
            for key in page.files:
                if not key.endswith(FOLDER_MARKS):
                    yield Match(key[len(prefix) :], False)
            if not (token := page.next_token):
                return

    def _opened(self, path: str) -> Object:
        found = self._ask(path, lambda: self._object(path))

        def fetch(start: int, end: int) -> bytes:
            data = bytes(self._ask(path, lambda: found.fetch(start, end)))
            if len(data) != end - start:
                raise gone_or_replaced(path)
            return data

        return Object(found.size, fetch)

    def _ask(self, path: str, request: Callable[[], T], *, is_a_listing: bool = False) -> T:
        def ask() -> T:
            try:
                return request()
            except CountError:
                raise
            except Exception as error:
                raise self._explained(path, error, is_a_listing=is_a_listing) from None

        return self._connector.apart_from_sql(ask)

    def _down(self, why: str) -> ConnectionDownError:
        return cannot_read(self._connector.connection.name, why)


def bucket_and_key(path: str) -> tuple[str, str]:
    bucket, _, key = split_scheme(path)[1].partition("/")
    return bucket, key


def cannot_read(connection: str, why: str) -> ConnectionDownError:
    return ConnectionDownError(connection, f"Cannot read {connection}: {why}")


def gone_or_replaced(path: str) -> CountError:
    remedy = "run again once its writer is done, or restore it"
    return CountError(f"{path} is gone, or was replaced while it was read; {remedy}")


class _KeptBlocks:
    """Keeps on disk what has been fetched of an object, so that no byte is fetched twice."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes], scratch: Path) -> None:
        self.size = size
        self._fetch = fetch
        descriptor, self._copy = mkstemp(dir=scratch)
        os.close(descriptor)
        self._blocks: set[int] = set()
        self._lock = threading.Lock()

    def read(self, start: int, end: int) -> bytes:
        with self._lock, open(self._copy, "r+b") as copy:
            wanted = range(start // BLOCK, (end - 1) // BLOCK + 1)
            if lacking := [block for block in wanted if block not in self._blocks]:
                lacking += self._ahead_of(lacking)
                first = lacking[0] * BLOCK
                copy.seek(first)
                copy.write(self._fetch(first, min((lacking[-1] + 1) * BLOCK, self.size)))
                self._blocks.update(lacking)
            copy.seek(start)
            return copy.read(end - start)

    def _ahead_of(self, lacking: Sequence[int]) -> list[int]:
        """A column is read page by page, so this goes on for as far as the reading has come."""
        before = range(lacking[0] - 1, lacking[0] - 1 - STREAMED_AT_ONCE // BLOCK, -1)
        read = len(list(takewhile(self._blocks.__contains__, before)))
        after = range(lacking[-1] + 1, lacking[-1] + 1 + read)
        return list(takewhile(lambda block: block not in self._blocks, after))


class _Cursor(io.RawIOBase):
    """Makes a file of a function that gives the bytes between two offsets."""

    def __init__(self, size: int, read: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._read = read
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        end = min(self._offset + len(buffer), self._size)
        data = self._read(self._offset, end) if end > self._offset else b""
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)
