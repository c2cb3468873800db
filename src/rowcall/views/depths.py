"""How deeply results that vouch were compared. Many together vouch as the weakest does."""

from collections import Counter
from collections.abc import Iterable

from rowcall.core.model.results import Depth, Result


def weakest(depths: Iterable[Depth | None]) -> Depth | None:
    seen = set(depths)
    return next((depth for depth in Depth if depth in seen), None)


def verified_depth(results: Iterable[Result]) -> Depth | None:
    return weakest(result.depth for result in results if result.latest_verdict.is_settled)


def depth_words(of_checks: Iterable[Depth | None]) -> str:
    """Sums up one depth for each check, as in "counts in 1 check, values in 20 checks"."""
    checks = Counter(filter(None, of_checks))
    if len(checks) <= 1:
        return "".join(checks)
    return ", ".join(
        f"{depth} in {n:,} check{'s' * (n != 1)}" for depth in Depth if (n := checks[depth])
    )
