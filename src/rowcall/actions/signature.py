"""Who decides something, when and why."""

from datetime import datetime
from typing import NamedTuple

from rowcall.core.model.decisions import Decision, DecisionKind
from rowcall.errors import UsageError

LONGEST_NOTE = 1000


class Signature(NamedTuple):
    by: str
    note: str
    at: datetime

    def on(self, kind: DecisionKind) -> Decision:
        """Gives the decision, or refuses a note that does not say why."""
        note = " ".join(self.note.split())
        if not note or len(note) + len(self.by) > LONGEST_NOTE:
            raise UsageError(f"The note must say why, in up to {LONGEST_NOTE:,} characters")
        return Decision(kind=kind, by=self.by, at=self.at, note=note)
