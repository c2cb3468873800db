"""The field `shown` of a form: a fingerprint of what its page showed.

A form is refused as outdated if the fingerprint is no longer the same when it is sent.
"""

from collections.abc import Collection, Sequence

from rowcall.audit import decisions
from rowcall.audit.store import Transaction
from rowcall.core.decisions import Decision, DecisionKind, fingerprint
from rowcall.core.measures import digest
from rowcall.core.results import Result, Slot
from rowcall.errors import OutdatedError
from rowcall.views.watched import Watched


def take_backs(tx: Transaction, one: Watched, slots: Collection[Slot]) -> int:
    """Counts the results of these days whose acceptance has been taken back, at any time."""
    decided, wanted = decisions.of_check(tx, one.known.name), set(slots)
    return sum(own.kind is DecisionKind.UNACCEPT and about.slot in wanted for own, about in decided)


def of_acceptance(results: Sequence[Result], taken_back: int) -> str:
    """Gives the field for an Accept form: the results' fingerprint, and the count of `take_backs`.

    The results alone would not do, since after Take back they look as they did before Accept.
    """
    return f"{fingerprint(results)}-{taken_back}"


def unless_taken_back(shown: str, taken_back: int) -> str:
    """Gives the results' fingerprint from an Accept form, or refuses one older than a Take back."""
    of_results, _, then = shown.partition("-")
    if then != str(taken_back):
        raise OutdatedError("This has changed since the page showed it, so nothing was done")
    return of_results


def of_checks(chosen: list[Watched], mutes: dict[str, Decision]) -> str:
    """Gives the field for Mute, Unmute and Rerun: which checks, and when their mutes end."""
    names = [one.check.name for one in chosen]
    return f"{digest([names, [(name, str(one.until)) for name, one in mutes.items()]]):x}"


def refuse_other_checks(
    shown: str | None, chosen: list[Watched], mutes: dict[str, Decision]
) -> None:
    if shown not in (None, of_checks(chosen, mutes)):
        raise OutdatedError("These checks, or their mutes, are no longer as the page showed them")
