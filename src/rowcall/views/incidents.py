"""Incidents, for people and programs to read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from rowcall.audit import checks
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config
from rowcall.core.incidents import Incident
from rowcall.views.watched import presence


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownIncident(Incident):
    # Whether its check or its connection is still in the file.
    in_file: bool


def shown(tx: Transaction, config: Config, incidents: Sequence[Incident]) -> list[ShownIncident]:
    is_in_file = presence(config, checks.known(tx))
    return [ShownIncident(**asdict(one), in_file=is_in_file(one)) for one in incidents]
