"""What the configuration says about a side's files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

DATE_IN_PATH = re.compile(r"\{date(?::([^}]*))?\}")
S3 = "s3://"


def real_path(path: str) -> str:
    """Follows the links in a path. A bucket has none."""
    return path if path.startswith(S3) else os.path.realpath(path)


@dataclass(frozen=True, kw_only=True)
class CsvOptions:
    """How to read CSV files. What is None is worked out from the file itself."""

    delimiter: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    skip_footer: int | None = None
    header: bool | None = None
    # Empty if the file quotes nothing.
    quote: str = '"'
    # What stands before a quote inside a quoted value, if it is not a second quote.
    escape: str | None = None
    null_values: tuple[str, ...] = ()
    decimal_mark: str | None = None


@dataclass(frozen=True)
class Files:
    folder: Path
    # As the file has it, with any ~ still in it.
    typed: str
    csv: CsvOptions
    # The host and port of the bucket's server, if the file names one.
    server: str | None = None

    @property
    def pattern(self) -> str:
        return os.path.expanduser(self.typed)

    @property
    def has_date(self) -> bool:
        return bool(DATE_IN_PATH.search(self.pattern))

    @property
    def bucket(self) -> str | None:
        return self.typed.removeprefix(S3).partition("/")[0] if self.typed.startswith(S3) else None

    @property
    def location(self) -> str:
        """The pattern with the folder that it starts from."""
        return self.typed if self.bucket else str(self.folder / self.pattern)
