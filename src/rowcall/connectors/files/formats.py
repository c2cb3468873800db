"""Tells a file's format: by its name if that says it, or else by its first bytes."""

import codecs
import gzip
import re
import zlib
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from typing import BinaryIO

from rowcall.connectors.files.stores import Store

PACKED = (".gz", ".gzip")
FIRST_BYTES = 64
# A header may start with PAR1 too, but goes on with text.
START_OF_PARQUET = re.compile(rb"PAR1[^\t\n\r -~]")
START_OF_JSON = re.compile(rb'\s*\{\s*["}]')


class Format(Enum):
    CSV = "CSV"
    JSON_LINES = "JSON Lines"
    PARQUET = "Parquet"


BY_SUFFIX = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), Format.PARQUET),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), Format.JSON_LINES),
    **dict.fromkeys((".csv", ".tsv", ".txt"), Format.CSV),
}


def format_by_name(path: str) -> Format | None:
    suffixes = reversed(PurePath(path.lower()).suffixes)
    return next((BY_SUFFIX[suffix] for suffix in suffixes if suffix in BY_SUFFIX), None)


def format_of(store: Store, path: str) -> Format | None:
    """Gives None for a file that says nothing by its name and is empty, so that it fits any."""
    if named := format_by_name(path):
        return named
    start = b"?"
    # The reader of CSV says what is wrong with a packed file.
    with store.open_at_random(path) as stored, suppress(EOFError, zlib.error, gzip.BadGzipFile):
        start = unpacked(path, stored).read(FIRST_BYTES)
    if START_OF_PARQUET.match(start):
        return Format.PARQUET
    if START_OF_JSON.match(start.removeprefix(codecs.BOM_UTF8)):
        return Format.JSON_LINES
    return Format.CSV if start else None


def is_packed(path: str) -> bool:
    return path.lower().endswith(PACKED)


def unpacked(path: str, stored: BinaryIO) -> BinaryIO | gzip.GzipFile:
    return gzip.GzipFile(fileobj=stored) if is_packed(path) else stored
