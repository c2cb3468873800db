"""A pipeline logs its rows in, out and dropped."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import reduce
from operator import or_
from os import PathLike

from rowcall.actions.kept_loads import keep
from rowcall.actions.log import checked, store
from rowcall.arguments import RELATIVE, When, parse_day
from rowcall.clock import utc_now
from rowcall.config import load_for_audit
from rowcall.config.document import did_you_mean
from rowcall.config.settings import Config
from rowcall.core.model.loads import Load
from rowcall.errors import AuditError, RowcallError, UsageError
from rowcall.export import printable
from rowcall.redaction import Secrets
from rowcall.selection import Selection
from rowcall.views.loads import flag_of

LONGEST_ERROR = 500


@dataclass(slots=True)
class TrackedLoad:
    rows_in: int = 0
    rows_out: int = 0
    reasons: Counter[str] = field(default_factory=Counter)

    def drop(self, rows: int, reason: str) -> None:
        """Says why some of the rows that are in, but not out, were dropped."""
        self.reasons[reason] += rows


@contextmanager
def track_load(
    table: str,
    date: date | str,
    *,
    batch: str | int | None = None,
    config: str | PathLike[str] | None = None,
) -> Iterator[TrackedLoad]:
    """Prints and stores the run's line. Failing to store it is a warning, never an exception."""
    tracked = TrackedLoad()
    label = None if batch is None else str(batch)
    blank = Load(
        table=table, business_date=_day(table, date, config), batch=label, logged_at=utc_now()
    )
    blank = checked(blank)
    try:
        yield tracked
    except BaseException as error:
        is_success = isinstance(error, SystemExit) and not error.code
        with suppress(Exception):  # Nothing may hide the pipeline's own exception.
            _finish(blank, tracked, None if is_success else error, config)
        raise
    _finish(blank, tracked, None, config)


def _day(table: str, typed: date | str, path: str | PathLike[str] | None) -> date:
    """Reads a load's date. Only one such as `yesterday` opens the file, for its calendar."""
    if isinstance(typed, str) and RELATIVE.fullmatch(typed.strip()):
        return When(load_for_audit(path), utc_now(), Selection([table])).day(typed)
    return parse_day(typed)


def _finish(
    load: Load, tracked: TrackedLoad, error: BaseException | None, path: str | PathLike[str] | None
) -> None:
    mistake = None
    config = None
    with_counts = replace(
        load, rows_in=tracked.rows_in, rows_out=tracked.rows_out, reasons=tracked.reasons
    )
    try:
        load = checked(with_counts)
    except UsageError as bad_count:
        mistake = bad_count
        error = error or bad_count
    try:
        config = load_for_audit(path)
    except RowcallError as problem:
        _warn(f"this run is not stored: {problem}")
    words = None if error is None else _words(error, config)
    log_load(replace(load, error=words, logged_at=utc_now()), config)
    if mistake:
        raise mistake


def _words(error: BaseException, config: Config | None) -> str:
    """Gives a pipeline's exception as one line, masked since it may quote a database's URL."""
    connections = (config.audit, *config.connections.values()) if config else ()
    secrets = reduce(
        or_, (connection.secrets | connection.in_sql for connection in connections), Secrets()
    )
    words = secrets.hide(str(error))
    words = " ".join(words.split())[:LONGEST_ERROR]
    return f"{type(error).__name__}: {words}".removesuffix(": ")


def log_load(load: Load, config: Config | None) -> None:
    print(load.line, flush=True)
    if flag := flag_of(load, config):
        _warn(f"{load.table} {load.business_date} {flag}")
    if not config:
        return
    if not config.check_named(config.present_name(load.table)):
        names = [check.name for check in config.checks]
        if hint := did_you_mean(load.table, names):
            _warn(f"no check is named {load.table}.{hint}")
    try:
        store(config, load)
    except AuditError as problem:
        _warn(f"{_kept(config, load)}: {problem}")


def _kept(config: Config, load: Load) -> str:
    try:
        return f"this run is kept in {keep(config, load)}, and stored by a later command"
    except OSError as error:
        return f"this run is not stored, nor kept in {error.filename} ({error.strerror})"


def _warn(message: str) -> None:
    print(printable(f"rowcall: warning: {message}"), file=sys.stderr)
