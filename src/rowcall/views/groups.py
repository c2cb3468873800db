"""What is open or stands accepted, grouped by check and cause, so that one action can end it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
    # For each check that it concerns, when its mute ends; None if it has none.
    mutes: Mapping[str, datetime | None] = field(default_factory=dict)
    # Whether the check has changed. Its days must then be counted again before any is accepted.
    is_redefined: bool = False

    @property
    def incidents(self) -> int:
        return max(1, len(self.slots))

    @property
    def ends_of_mutes(self) -> list[datetime]:
        return sorted(filter(None, self.mutes.values()))

    @property
    def is_muted(self) -> bool:
        return bool(self.mutes) and all(self.mutes.values())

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
    by_name = {check.known.name: check for check in chosen}
    muted_until = {name: mute.until for name, mute in decisions.mutes(tx, now).items()}
    alike = defaultdict[tuple[object, ...], list[Incident]](list)
    for new in reversed(incidents.still_open(tx, concerning(chosen) if any(selection) else None)):
        # History gets a group of its own, since it takes a run of the due days to rerun it.
        alike[new.table, new.connection, new.cause, new.slot == HISTORY].append(new)
    groups = []
    for own in alike.values():
        own.sort(key=lambda incident: str(incident.slot))
        last = own[-1]
        check = by_name.get(own[-1].table or "")
        concerned = [last.table or ""]
        if last.connection:
            # Its buttons act on all checks that need it, whichever are selected.
            every = watched(tx, config) if any(selection) else chosen
            concerned = [
                other.known.name for other in every if last.connection in other.check.connections
            ]
        groups.append(
            Group(
                table=check.check.name if check else last.table,
                connection=last.connection,
                check=check.check if check else None,
                is_in_file=bool(check) or last.connection in config.connections_in_use,
                verdict=last.verdict,
                cause=last.cause,
                slots=[incident.slot for incident in own if incident.slot],
                detail=last.detail,
                since=min(incident.opened_at for incident in own),
                mutes={name: muted_until.get(name) for name in concerned},
                is_redefined=bool(check and check.is_redefined),
            )
        )
    return sorted(groups, key=lambda group: not group.connection)


def accepted_groups(tx: Transaction, config: Config, selection: Selection) -> list[Group]:
    chosen = (check for check in watched(tx, config, selection) if not check.is_redefined)
    by_name: dict[str, Watched] = {check.known.name: check for check in chosen}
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
