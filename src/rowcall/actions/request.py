"""What a run is asked to count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from rowcall.arguments import latest_today, refuse_bad_range
from rowcall.audit.runs import Trigger
from rowcall.config.settings import Config
from rowcall.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Request:
    tables: Sequence[str] = ()
    start: date | None = None
    end: date | None = None
    strict: bool = False
    announce: bool = True
    # Whether a person says that the same data is now at the places in the file.
    moved: bool = False
    trigger: Trigger = Trigger.MANUAL
    scheduled_for: datetime | None = None
    # Exactly these days of these checks, in place of `tables` and the dates.
    recount: Mapping[str, Sequence[date]] | None = None

    @property
    def all_checks(self) -> bool:
        return not self.tables and self.recount is None

    def __str__(self) -> str:
        names = " ".join(self.tables or self.recount or ["all checks"])
        if self.start is None:
            return f"{names}, due days"
        if self.start == self.end:
            return f"{names}, {self.start}"
        return f"{names}, {self.start} to {self.end or 'the last closed day'}"


def refuse_bad_days(config: Config, request: Request, now: datetime) -> None:
    if request.start is None:
        return
    today = latest_today(config, now)
    for day in (request.start, request.end):
        if day and day > today:
            raise UsageError(f"{day} is in the future; today's business date is {today}")
    refuse_bad_range(request.start, request.end or today)
