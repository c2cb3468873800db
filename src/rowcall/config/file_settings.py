"""What the configuration says about a side's files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

DATE_IN_PATH = re.compile(r"\{date(?::([^}]*))?\}")
# Each way to spell the scheme of a bucket, with the one that rowcall uses. Most are Hadoop's.
SCHEMES = {
    **dict.fromkeys(("s3", "s3a", "s3n"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gs"),
    **dict.fromkeys(("az", "abfs", "abfss", "wasb", "wasbs"), "az"),
}


def split_scheme(path: str) -> tuple[str, str]:
    """Gives the start of a path in a bucket, such as s3://, and its rest. A local one has none."""
    scheme, separator, rest = path.partition("://")
    return (scheme + separator, rest) if separator else ("", path)


def with_plain_scheme(path: str) -> str:
    scheme, separator, rest = path.partition("://")
    return f"{SCHEMES.get(scheme.lower(), scheme)}://{rest}" if separator else path


def real_path(path: str) -> str:
    """Follows the links in a path. A bucket has none."""
    return path if "://" in path else os.path.realpath(path)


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
    # The bucket's server or account, or the catalog, if the file names one.
    server: str | None = None
    # Whether `typed` is no path, but the name of an Iceberg table in a catalog.
    is_in_a_catalog: bool = False
    # Whether the user vouches that they are no part of a lake table.
    are_plain: bool = False
    # Whether the user vouches that an Iceberg folder's last version was committed.
    assumes_committed: bool = False

    @property
    def pattern(self) -> str:
        return os.path.expanduser(self.typed)

    @property
    def has_date(self) -> bool:
        return bool(DATE_IN_PATH.search(self.pattern))

    @property
    def bucket(self) -> str | None:
        """Its bucket with the scheme, as in s3://exports."""
        scheme, rest = split_scheme(self.typed)
        return scheme + rest.partition("/")[0] if scheme else None

    @property
    def location(self) -> str:
        """The pattern with the folder that it starts from."""
        return (
            self.typed if self.bucket or self.is_in_a_catalog else str(self.folder / self.pattern)
        )
