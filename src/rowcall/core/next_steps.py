"""Which of `explain` and `repair` can help with a failure."""

from rowcall.core.model.results import Cause

# The source is taken to be right, and the target's rows to be wrong.
REPAIRABLE = (
    Cause.DROPPED_IN_PIPELINE,
    Cause.MISSING_LOAD,
    Cause.DUPLICATE_LOAD,
    Cause.PARTIAL_LOAD,
    Cause.EXTRA_ROWS,
    Cause.KEYS_DIFFER,
    Cause.VALUES_DIFFER,
    Cause.SUM_DIFFERS,
    Cause.TARGET_SHRANK,
)
# Here the source or the configuration is as likely to be at fault, and a repair would do harm.
ONLY_EXPLAINED = (Cause.SOURCE_SHRANK, Cause.DATE_SHIFT)


def commands_for(cause: str | None, scope: str | None) -> list[str]:
    """Names the commands that can help. History has none, as its days have their own failures."""
    if scope == "history":
        return []
    if cause in REPAIRABLE:
        return ["explain", "repair"]
    return ["explain"] if cause in ONLY_EXPLAINED else []
