"""What is open or stands accepted, grouped by check and cause, so that one action can end it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from rowcall.audit import decisions, incidents, results
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config, Subject
from rowcall.core.incidents import Incident, cause_of
from rowcall.core.judging.accepting import is_its_own
from rowcall.core.model.results import HISTORY, Cause, Result, Slot, Verdict, spans
from rowcall.selection import Selection
from rowcall.views.watched import Watched, concerning, watched


@dataclass(frozen=True, kw_only=True)
class Group:
    table: str | None
    connection: str | None = None
    # None for a connection, and for a check that has left the file.
    check: Subject | None
    is_in_file: bool
    verdict: Verdict
    cause: str
    slots: Sequence[Slot]
    # The detail of its latest day.
    detail: str
    since: datetime
    muted_until: datetime | None = None
    # Whether the check has changed. Its days must then be counted again before any is accepted.
    is_redefined: bool = False

    @property
    def incidents(self) -> int:
        return max(1, len(self.slots))

    @property
    def spans(self) -> list[list[Slot]]:
        return spans(self.slots)

    @property
    def can_be_accepted(self) -> bool:
        return self.verdict is Verdict.FAILED and self.cause != Cause.LATE and not self.is_redefined


def open_groups(
    tx: Transaction, config: Config, selection: Selection, now: datetime
) -> list[Group]:
    """Gives the outages first, and then the groups that have grown last."""
    chosen = watched(tx, config, selection)
    by_name, mutes = {one.known.name: one for one in chosen}, decisions.mutes(tx, now)
    alike = defaultdict[tuple[object, ...], list[Incident]](list)
    for new in reversed(incidents.still_open(tx, concerning(chosen) if any(selection) else None)):
        # History gets a group of its own, since it takes a run of the due days to rerun it.
        alike[new.table, new.connection, new.cause, new.slot == HISTORY].append(new)
    groups = []
    for own in alike.values():
        own.sort(key=lambda incident: str(incident.slot))
        last, one = own[-1], by_name.get(own[-1].table or "")
        mute = mutes.get(last.table or "")
        groups.append(
            Group(
                table=one.check.name if one else last.table,
                connection=last.connection,
                check=one.check if one else None,
                is_in_file=bool(one) or last.connection in config.connections_in_use,
                verdict=last.verdict,
                cause=last.cause,
                slots=[incident.slot for incident in own if incident.slot],
                detail=last.detail,
                since=min(incident.opened_at for incident in own),
                muted_until=mute.until if mute else None,
                is_redefined=bool(one and one.is_redefined),
            )
        )
    return sorted(groups, key=lambda group: not group.connection)


def accepted_groups(tx: Transaction, config: Config, selection: Selection) -> list[Group]:
    chosen = (one for one in watched(tx, config, selection) if not one.is_redefined)
    by_name: dict[str, Watched] = {one.known.name: one for one in chosen}
    alike = defaultdict[tuple[str, str], list[Result]](list)
    for result in results.accepted(tx):
        if result.table in by_name and is_its_own(result):
            alike[result.table, cause_of(result)].append(result)
    groups = [
        Group(
            table=by_name[name].check.name,
            check=by_name[name].check,
            is_in_file=True,
            verdict=Verdict.ACCEPTED,
            cause=cause,
            slots=list(dict.fromkeys(result.slot for result in own)),
            detail=own[-1].detail,
            since=min(result.checked_at for result in own),
        )
        for (name, cause), own in alike.items()
    ]
    return sorted(groups, key=lambda group: str(group.slots[-1]), reverse=True)
