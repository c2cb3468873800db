"""Why a day's counts no longer vouch for it."""

from enum import StrEnum


class Lapse(StrEnum):
    """These names are stored. The view daily_recon turns them into the same words as `reason`."""

    REDEFINED = "redefined"
    RENAMED = "renamed"
    TABLE_MISSING = "table_missing"
    CLOCK_AHEAD = "clock_ahead"
    LOPSIDED = "lopsided"
    STAGE_CHANGED = "stage_changed"
    LEFT_OUT = "left_out"
    # This one is never stored, since it comes with time alone.
    CAME_DUE = "came_due"

    @property
    def reason(self) -> str:
        return REASONS[self]


SINCE = "since this was counted; it is due again."
REASONS = {
    Lapse.REDEFINED: f"The check has changed {SINCE}",
    Lapse.RENAMED: "This was counted under two names of the check; it is due again.",
    Lapse.TABLE_MISSING: f"The table has gone missing on one side {SINCE}",
    Lapse.CLOCK_AHEAD: "This was counted by a clock that was ahead; it is due again.",
    Lapse.LOPSIDED: "The sides no longer agree on the oldest days, this among them; see history.",
    Lapse.STAGE_CHANGED: f"The stage before has changed {SINCE}",
    Lapse.LEFT_OUT: "One side may not keep all of this day, so it is not verified.",
    Lapse.CAME_DUE: f"Rows that were under way have come due {SINCE}",
}
