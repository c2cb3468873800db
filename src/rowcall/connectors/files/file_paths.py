"""Finds the files that a side's `files` stands for."""

import glob
import re
from collections.abc import Iterator
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

from rowcall.config.settings import DATE_IN_PATH, Files


def for_day(files: Files, day: date | None) -> str:
    """Gives the glob for one day's files, or for those of any day."""
    if day:
        return DATE_IN_PATH.sub(lambda found: format(day, found[1] or ""), files.pattern)
    return DATE_IN_PATH.sub(lambda found: re.sub(r"(%-?.)+", "*", found[1] or "*"), files.pattern)


def matching(files: Files, day: date | None) -> Iterator[Path]:
    """Yields the files that match. A folder stands for its files, without writers' markers."""
    pattern = for_day(files, day)
    for name in glob.iglob(pattern, root_dir=files.folder, recursive=True):
        path = files.folder / name
        if _is_writers_own(name, pattern):
            continue
        if not path.is_dir():
            yield path
        elif not glob.has_magic(Path(DATE_IN_PATH.sub("", files.pattern)).name) or is_parquet(path):
            inside = glob.iglob("**", root_dir=path, recursive=True)
            data = (one for one in inside if not _is_writers_own(one, "**"))
            yield from filter(Path.is_file, map(path.joinpath, data))


def _is_writers_own(name: str, pattern: str) -> bool:
    """Tells a writer's marker, such as _SUCCESS or _temporary/, from data.

    A name that the pattern asks for is data, and so is a partition such as _region=eu/.
    """
    asked = [part for part in Path(pattern).parts if part.startswith("_")]
    return any(
        part.startswith("_") and "=" not in part and not any(fnmatchcase(part, a) for a in asked)
        for part in Path(name).parts
    )


def is_parquet(path: Path) -> bool:
    return any(suffix.lower() in (".parquet", ".parq", ".pq") for suffix in path.suffixes)
