"""The settings under `alerts`: where alerts go, and which ones go there."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from rowcall.core.model.results import Verdict


class Pager(Enum):
    """A service that keeps alerts open until they are resolved, by its plugin in Apprise."""

    PAGERDUTY = "NotifyPagerDuty"
    OPSGENIE = "NotifyOpsgenie"
    JIRA = "NotifyJira"
    SPLUNK = "NotifySplunk"
    INCIDENT_IO = "NotifyIncidentIO"
    ILERT = "NotifyILert"
    SQUADCAST = "NotifySquadcast"
    FIREHYDRANT = "NotifyFireHydrant"
    GOALERT = "NotifyGoAlert"
    OPSIMATE = "NotifyOpsiMate"
    PAGERTREE = "NotifyPagerTree"
    SIGNL4 = "NotifySIGNL4"


class Route(NamedTuple):
    """What one entry of `alerts` asks for."""

    verdicts: frozenset[Verdict]
    tables: tuple[str, ...]
    owners: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Destination:
    url: str = field(repr=False)
    # What messages call it, since the URL is a secret: its first entry's number and its scheme.
    label: str
    pager: Pager | None
    # One route for each entry of `alerts` that has this URL.
    routes: tuple[Route, ...] = ()

    @property
    def verdicts(self) -> set[Verdict]:
        return {verdict for route in self.routes for verdict in route.verdicts}
