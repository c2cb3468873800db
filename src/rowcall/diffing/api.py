"""`rowcall diff` from Python."""

from datetime import timedelta
from os import PathLike, fspath
from pathlib import Path

from rowcall.diffing.comparison import compare
from rowcall.diffing.report import DiffReport
from rowcall.diffing.request import LIMIT, DiffRequest
from rowcall.selection import Names, as_list

__all__ = ["DiffReport", "diff"]

Place = str | PathLike[str] | None


def diff(
    source: Place = None,
    target: Place = None,
    *,
    tables: Names = None,
    exclude: Names = None,
    key: Names = None,
    ignore: Names = None,
    where: str | None = None,
    limit: int = LIMIT,
    settle: timedelta = timedelta(0),
    strict: bool = False,
    repair: Place = None,
    deletes: str = "safe",
    source_schema: str | None = None,
    target_schema: str | None = None,
    config: Place = None,
) -> DiffReport:
    """Does what `rowcall diff` does. A table that differs is a result, not an exception."""
    request = DiffRequest(
        source=fspath(source) if source else None,
        target=fspath(target) if target else None,
        config=Path(config) if config else None,
        source_schema=source_schema,
        target_schema=target_schema,
        tables=as_list(tables),
        exclude=as_list(exclude),
        key=as_list(key),
        ignore=as_list(ignore),
        where=where,
        limit=limit,
        settle=settle,
        strict=strict,
        repair=Path(repair) if repair else None,
        deletes=deletes,
    )
    return compare(request)
