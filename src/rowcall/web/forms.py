"""What a form on a page is about, and how that travels between the page and its action."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel

from rowcall.arguments import When, refuse_bad_range
from rowcall.core.days import MOST_DAYS, days_between
from rowcall.core.model.results import Slot, spans
from rowcall.errors import UsageError
from rowcall.export import link

THROUGH = ".."
DEFAULT_NAME = "the dashboard"


class Fields(BaseModel):
    """The fields of every action's form. Sent by GET they give a preview, and by POST they act."""

    check: str = ""
    connection: str = ""
    # Days, ranges of days and words such as `total`, with commas between them.
    day: str = ""
    cause: str = ""
    # The fingerprint of what the page showed; see `actions/shown.py`.
    shown: str | None = None
    until: str = ""
    note: str = ""
    by: str = ""

    @property
    def who(self) -> str:
        return self.by.strip() or DEFAULT_NAME

    @property
    def back(self) -> str:
        """The link to the page that the form has come from."""
        is_one_day = self.check and self.day and not self.cause and not {",", "."} & set(self.day)
        if is_one_day:
            return link("day", check=self.check, day=self.day)
        return "incidents" if self.cause or self.connection else link("check", name=self.check)

    def slots(self, when: When) -> list[Slot]:
        found: dict[Slot, None] = {}
        for part in filter(None, self.day.split(",")):
            ends = part.split(THROUGH)
            first = when.slot(ends[0])
            last = when.slot(ends[-1])
            if first.day and last.day:
                refuse_bad_range(first.day, last.day)
                found |= dict.fromkeys(map(Slot.of, days_between(first.day, last.day)))
            else:
                found[first] = None
            if len(found) > MOST_DAYS:
                raise UsageError(f"These are over the limit of {MOST_DAYS:,} days")
        return list(found)


def written(slots: Iterable[Slot]) -> str:
    """Writes slots as the field `day` has them."""
    ends = (dict.fromkeys((str(span[0]), str(span[-1]))) for span in spans(slots))
    return ",".join(map(THROUGH.join, ends))


async def _fields(request: Request) -> Fields:
    given = await request.form() if request.method == "POST" else request.query_params
    return Fields(**{name: value for name, value in given.items() if isinstance(value, str)})


Sent = Annotated[Fields, Depends(_fields)]
