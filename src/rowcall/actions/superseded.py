"""The checks that another run has redefined or renamed since this one read its file.

This run stores nothing of them, since that would undo the edit and end what was accepted under it.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from rowcall.audit import checks, decisions, places
from rowcall.audit.store import Transaction
from rowcall.config import was_edited
from rowcall.config.definition import define
from rowcall.config.settings import Config, Subject
from rowcall.export import some
from rowcall.views.watched import watched


def superseded_in(tx: Transaction, config: Config) -> set[str]:
    """Finds them before a run begins. A file that is still the same counts as just read."""
    if not was_edited(config):
        return set()
    newer = checks.defined_since(tx, config.read_at)
    redefined = (own for own in watched(tx, config) if own.is_redefined)
    renamed = decisions.names_given_up_since(tx, config.read_at) - checks.known(tx).keys()
    return renamed | {own.check.name for own in redefined if own.known.id in newer}


@dataclass
class Superseded:
    """Finds them while a run goes on. It asks no clock, since each process has its own."""

    names: set[str] = field(default_factory=set)
    # By name, the definitions that the audit had once the run had begun.
    at_the_start: dict[str, str | None] = field(default_factory=dict)

    def note(self, tx: Transaction, subjects: Collection[Subject]) -> None:
        """Adds those of these that now have another definition, or another name."""
        stored = checks.present_definitions(tx, [subject.name for subject in subjects])
        known_as = places.first_names(tx)
        for subject in subjects:
            now = stored.get(subject.name)
            has_changed = now != self.at_the_start.get(subject.name)
            if has_changed and now != define(subject, known_as).fingerprint:
                self.names.add(subject.name)

    @property
    def refusal(self) -> str:
        return (
            f"Another run has changed the name or definition of {some(sorted(self.names))} since "
            "this one read its file, so this one has left that out; run again."
        )
