"""Finds the files that a side's `files` stands for."""

import glob
import re
from collections.abc import Iterator
from datetime import date
from fnmatch import fnmatchcase
from pathlib import PurePath, PurePosixPath
from typing import NamedTuple

from rowcall.config.file_settings import DATE_IN_PATH, Files, split_scheme
from rowcall.connectors.files.formats import Format, format_by_name
from rowcall.connectors.files.stores import Match, Searchable

# What Hive, Spark and others write in a partition's name for NULL.
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Stands for a field of the date, since no path can have it.
FIELD = "\0"
# The value of a folder such as date={date}. A last part such as date={date}.csv is a file.
DATED_PARTITION = re.compile(rf"=(?:[^/={FIELD}]*{FIELD})+(?:[^/=]*(?=/)|[^/=.]*$)")


class Search(NamedTuple):
    """The longest path that a pattern names without a wildcard, and the rest of the pattern."""

    path: str
    rest: tuple[str, ...]
    # Whether a folder that fits stands for the files in it. With `folder/*` it does not.
    takes_folders: bool

    @classmethod
    def of(cls, files: Files, day: date | None) -> "Search":
        """Gives the search for one day's files, or for those of any day."""
        return cls._for(files, for_day(files, day))

    @classmethod
    def of_undated(cls, files: Files) -> "Search | None":
        """Gives the search for the rows without a date, if the date names a partition."""
        marked = _with_fields_as(FIELD, files)
        pattern, partitions = DATED_PARTITION.subn(f"={NULL_PARTITION}", marked)
        return cls._for(files, pattern.replace(FIELD, "*")) if partitions else None

    @classmethod
    def _for(cls, files: Files, pattern: str) -> "Search":
        scheme, rest = split_scheme(pattern)
        parts = PurePath(rest).parts
        fixed = next((i for i, part in enumerate(parts) if glob.has_magic(part)), len(parts))
        start = parts[:fixed]
        path = scheme + "/".join(start) if scheme else str(files.folder.joinpath(*start))
        is_open = glob.has_magic(PurePath(DATE_IN_PATH.sub("x", files.pattern)).name)
        return cls(path, parts[fixed:], not is_open)

    def matching(self, store: Searchable) -> Iterator[str]:
        """Yields the files that match. A folder stands for its files, without writers' markers."""
        pattern = "/".join(self.rest)
        if not pattern:
            yield from list(_inside(store, self.path)) or _itself(store, self.path)
            return
        for name, is_folder in store.glob(self.path, pattern):
            path = f"{self.path}/{name}"
            if _is_writers_own(name, pattern):
                continue
            if not is_folder:
                yield path
            elif self.takes_folders or format_by_name(path) is Format.PARQUET:
                yield from _inside(store, path)


def _inside(store: Searchable, folder: str) -> Iterator[str]:
    for name, is_folder in store.glob(folder, "**"):
        if not is_folder and not _is_writers_own(name, "**"):
            yield f"{folder}/{name}"


def _itself(store: Searchable, path: str) -> list[str]:
    folder = next(folders_above(path), None)
    name = PurePath(path).name
    return [path] if folder and Match(name, False) in store.glob(folder, glob.escape(name)) else []


def folders_above(path: str) -> Iterator[str]:
    """Yields the folders that a path lies in, the nearest first, up to its bucket or its disk."""
    scheme, rest = split_scheme(path)
    if scheme:
        return (f"{scheme}{folder}" for folder in PurePosixPath(rest).parents[:-1])
    return map(str, PurePath(path).parents)


def for_day(files: Files, day: date | None) -> str:
    """Gives the glob for one day's files, or for those of any day."""
    if day:
        return DATE_IN_PATH.sub(lambda found: format(day, found[1] or ""), files.pattern)
    return _with_fields_as("*", files)


def _with_fields_as(text: str, files: Files) -> str:
    """Gives the pattern with a text in the place of the date, or of each field such as %Y."""
    return DATE_IN_PATH.sub(lambda found: re.sub(r"(%-?.)+", text, found[1] or text), files.pattern)


def _is_writers_own(name: str, pattern: str) -> bool:
    """Tells a writer's marker, such as _SUCCESS or _temporary/, from data.

    A name that the pattern asks for is data, and so is a partition such as _region=eu/.
    """
    asked = [part for part in PurePath(pattern).parts if part.startswith("_")]
    return any(
        part.startswith("_") and "=" not in part and not any(fnmatchcase(part, a) for a in asked)
        for part in PurePath(name).parts
    )
