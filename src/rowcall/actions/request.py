"""What a run is asked to count."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from rowcall.arguments import latest_today, refuse_bad_range
from rowcall.audit.runs import Trigger
from rowcall.config.settings import Config, Subject
from rowcall.core.schedule import Timetable
from rowcall.errors import UsageError
from rowcall.selection import EVERY_CHECK, Selection


@dataclass(frozen=True, kw_only=True)
class Request:
    selection: Selection = EVERY_CHECK
    start: date | None = None
    end: date | None = None
    strict: bool = False
    announce: bool = True
    # Whether a person says that the same data is now at the places in the file.
    moved: bool = False
    trigger: Trigger = Trigger.MANUAL
    scheduled_for: datetime | None = None
    # The checks that are due at `scheduled_for`: those with these timetables, and those whose mute
    # ends then.
    timetables: Collection[Timetable] = ()
    unmuted: Collection[str] = ()
    # Exactly these days of these checks, in place of the selection and the dates.
    recount: Mapping[str, Sequence[date]] | None = None

    @property
    def all_checks(self) -> bool:
        """Whether it covers every check, apart from those that are scheduled for another time."""
        is_scheduled = bool(self.timetables) or not self.unmuted
        return not any(self.selection) and self.recount is None and is_scheduled

    def takes(self, subject: Subject) -> bool:
        """Tells whether a check has the labels and the time that are asked for."""
        is_its_time = subject.rules.timetable in self.timetables or subject.name in self.unmuted
        return (is_its_time or not self.scheduled_for) and self.selection.fits_labels_of(subject)

    def __str__(self) -> str:
        names = str(self.selection) or " ".join(self.recount or ())
        schedules = sorted(f"checks at {timetable.schedule.text}" for timetable in self.timetables)
        names = names or ", ".join([*schedules, *sorted(self.unmuted)]) or "all checks"
        if self.recount and any(self.selection):
            return f"{names}, {sum(map(len, self.recount.values())):,} days"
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
