"""Ties an action to the preview that a person saw before asking for it.

A preview hands out a fingerprint of what it shows, and the action is given that back as `shown`.
The action takes the fingerprint again, in the transaction that writes, and refuses if it differs.
"""

from collections.abc import Iterable
from datetime import timedelta

from rowcall.core.model.decisions import Decision
from rowcall.core.model.measures import digest

A_MINUTE = timedelta(minutes=1)


def fingerprint(facts: Iterable[object]) -> str:
    """Hashes facts of plain types, whatever their order."""
    return f"{digest(sorted(map(ascii, facts)), size=16):x}"


def facts_of(decision: Decision) -> tuple[object, ...]:
    """Gives what tells one decision from another."""
    until = decision.until and decision.until.timestamp()
    return decision.kind, decision.by, decision.note, decision.at.timestamp(), until


def repeats(decision: Decision, earlier: Decision | None) -> bool:
    """Tells whether a decision is an earlier one sent again, as by a second click.

    A mute for "4h" ends a little later each time that it is sent, so a minute's difference passes.
    """
    if earlier is None:
        return False
    if decision.until and earlier.until and abs(decision.until - earlier.until) >= A_MINUTE:
        return False
    return (decision.kind, decision.by, decision.note) == (earlier.kind, earlier.by, earlier.note)
