"""All that `status` says at once: each check, what has left the file, and the gate's answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import overload

from rowcall.audit import events, places
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config
from rowcall.core.model.results import ExitCode
from rowcall.selection import Selection
from rowcall.views.gate import Gate, gate
from rowcall.views.places import moves
from rowcall.views.status import CheckStatus, status
from rowcall.views.watched import Departed, concerning, departed, watched, with_earlier_hops


@dataclass(frozen=True)
class StatusReport(Sequence[CheckStatus]):
    checks: list[CheckStatus]
    no_longer_in_file: list[Departed]
    unsent_alerts: int
    # None unless a day was required.
    gate: Gate | None

    @property
    def exit_code(self) -> ExitCode:
        return self.gate.exit_code if self.gate else ExitCode.OK

    @overload
    def __getitem__(self, index: int) -> CheckStatus: ...
    @overload
    def __getitem__(self, index: slice) -> list[CheckStatus]: ...
    def __getitem__(self, index: int | slice) -> CheckStatus | list[CheckStatus]:
        return self.checks[index]

    def __len__(self) -> int:
        return len(self.checks)


def standing(
    tx: Transaction,
    config: Config,
    selection: Selection,
    now: datetime,
    *,
    require: date | None = None,
    strict: bool = False,
    day_only: bool = False,
) -> StatusReport:
    chosen = watched(tx, config, selection)
    answer = None
    if require:
        chosen = with_earlier_hops(tx, config, chosen)
        in_use = concerning(chosen).connections
        moved = [move for move in moves(config, places.known(tx)) if move.connection in in_use]
        answer = gate(
            tx, chosen, selection.names, require, now, strict=strict, day_only=day_only, moved=moved
        )
    left = departed(tx, config, chosen)
    unsent = len(events.unsent(tx))
    return StatusReport(status(tx, chosen, now), left, unsent, answer)
