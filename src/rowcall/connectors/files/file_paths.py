"""Which files a side's `files` stands for."""

import glob
import re
from collections.abc import Iterator
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

from rowcall.config.settings import DATE_IN_PATH, Files


def for_day(files: Files, day: date | None) -> str:
    """The glob of one day, or of any."""
    if day:
        return DATE_IN_PATH.sub(lambda found: format(day, found[1] or ""), files.pattern)
    return DATE_IN_PATH.sub(lambda found: re.sub(r"(%-?.)+", "*", found[1] or "*"), files.pattern)


def matching(files: Files, day: date | None) -> Iterator[Path]:
    """A folder stands for the files in it. Names that start with _ or . are writers' markers."""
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
    """_SUCCESS or _temporary/, unless the pattern asks for it. _region=eu/ is a partition."""
    asked = [part for part in Path(pattern).parts if part.startswith("_")]
    return any(
        part.startswith("_") and "=" not in part and not any(fnmatchcase(part, a) for a in asked)
        for part in Path(name).parts
    )


def is_parquet(path: Path) -> bool:
    return any(suffix.lower() in (".parquet", ".parq", ".pq") for suffix in path.suffixes)
