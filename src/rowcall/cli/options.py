"""What the commands share: options, logging, and exit codes for errors."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rowcall.core.model.results import ExitCode
from rowcall.errors import RowcallError, UsageError, trace
from rowcall.export import printable

if TYPE_CHECKING:
    from rowcall.arguments import When
    from rowcall.audit.store import Audit
    from rowcall.config.settings import Config

INTERRUPTED = 130


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


class ResultFormat(StrEnum):
    """The formats of `run` and `status`."""

    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    JUNIT = "junit"

    @property
    def is_document(self) -> bool:
        return self in (ResultFormat.MARKDOWN, ResultFormat.JUNIT)


ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", metavar="FILE", help="Default: $ROWCALL_CONFIG, else rowcall.yml."
    ),
]
Tables = Annotated[
    list[str] | None,
    typer.Argument(metavar="TABLE", help="Names or globs of checks. Default: all."),
]
OneTable = Annotated[str, typer.Argument(metavar="TABLE", help="A check's name.")]
DayOrUndated = Annotated[
    str | None,
    typer.Argument(metavar="DATE", help="Or undated. Leave out for a table counted whole."),
]
Owners = Annotated[
    list[str] | None,
    typer.Option("--owner", metavar="NAME", help="Only this owner's checks; repeatable."),
]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="Only the checks with this tag; repeatable."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what it would do; change nothing.")]
From = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first day.")]
To = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day, included.")]
By = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who decides it. Default: your login.")
]
Output = Annotated[Format, typer.Option("--format", help="How to print it.")]
ResultOutput = Annotated[ResultFormat, typer.Option("--format", help="How to print it.")]


@contextmanager
def opened(path: Path | None, *, to_count: bool = False) -> Iterator[tuple["Config", "Audit"]]:
    """Reads the file and opens its audit database.

    Without `to_count`, only the variables of the audit database and of the checks must be set.
    """
    from rowcall.audit.store import Audit
    from rowcall.config import load_config, load_for_audit

    config = load_config(path) if to_count else load_for_audit(path)
    with Audit(config) as audit:
        yield config, audit


def asking(
    config: "Config",
    names: list[str] | None = None,
    owners: list[str] | None = None,
    tags: list[str] | None = None,
) -> "When":
    """Gives the `When` that reads a command's dates, for the checks that it selects."""
    from rowcall.arguments import When
    from rowcall.clock import utc_now
    from rowcall.selection import Selection

    return When(config, utc_now(), Selection(names or (), owners or (), tags or ()))


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(self.format(record))


def split_at_commas(options: list[str] | None) -> list[str]:
    return [name.strip() for typed in options or () for name in typed.split(",") if name.strip()]


def complain(message: str) -> None:
    print("\n".join(map(printable, message.splitlines())), file=sys.stderr)


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Turns a command's errors into a message and an exit code, and its warnings into lines."""

    @wraps(function)
    def command(**arguments: object) -> None:
        log = logging.getLogger("rowcall")
        handler = _ToStderr(logging.WARNING)
        log.addHandler(handler)
        try:
            function(**arguments)
        except RowcallError as error:
            complain(str(error))
            is_usage = isinstance(error, UsageError)
            raise typer.Exit(ExitCode.USAGE if is_usage else ExitCode.ERROR) from None
        except KeyboardInterrupt:
            complain("Stopped. What was counted is stored; the next run takes up the rest.")
            raise typer.Exit(INTERRUPTED) from None
        except (typer.Exit, BrokenPipeError):
            raise
        except Exception as error:
            # Python's own exit code 1 would read as a failed check.
            complain(f"This is a bug in rowcall:\n{trace(error)}")
            raise typer.Exit(ExitCode.ERROR) from None
        finally:
            log.removeHandler(handler)

    return command
