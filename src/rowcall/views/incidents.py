"""Incidents, for people and programs to read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TypeVar

from rowcall.audit import checks
from rowcall.audit.incidents import Concerned
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config
from rowcall.core.days import in_a_row
from rowcall.core.incidents import Incident
from rowcall.selection import Selection
from rowcall.views.watched import concerning, presence, watched

Listed = TypeVar("Listed", bound=Incident)


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownIncident(Incident):
    # Whether its check or its connection is still in the file.
    in_file: bool


def concerned(tx: Transaction, config: Config, selection: Selection) -> Concerned | None:
    """Gives whose incidents a selection asks for; None for all, also of what has left the file."""
    if not any(selection):
        return None
    return concerning(watched(tx, config, selection))


def in_lines(incidents: Sequence[Listed]) -> list[list[Listed]]:
    """Groups one check's days in a row that have one cause and one outcome, as they opened."""
    groups = in_a_row(
        incidents,
        lambda incident: incident.business_date,
        lambda incident: (incident.table, incident.cause, incident.resolution),
    )
    return sorted(groups, key=lambda group: min(incident.id or 0 for incident in group))


def shown(tx: Transaction, config: Config, incidents: Sequence[Incident]) -> list[ShownIncident]:
    is_in_file = presence(config, checks.known(tx))
    return [
        ShownIncident(**asdict(incident), in_file=is_in_file(incident)) for incident in incidents
    ]
