"""Takes out of a count the rows that the source may have purged, and that only the target has."""

from dataclasses import replace
from itertools import takewhile

from rowcall.core.model.measurements import Counted, MeasuresBySlot
from rowcall.core.model.measures import total
from rowcall.core.model.results import Slot
from rowcall.core.model.rules import Rules

LEFT_OUT = "rows that the source has purged are left out"


def noting_purges(counted: Counted, rules: Rules) -> Counted:
    """Marks the days past `retention`. Those that the source has nothing of need no search."""
    slots = [slot for slot in counted.slots if rules.is_purged(slot.day, counted.at)]
    if not slots:
        return counted
    purged = {}
    for slot in slots:
        # Unlike other totals, these keep their number of distinct keys.
        whole = total(counted.target.get(slot, {}).values())
        purged[slot] = counted.sides(slot).target._replace(measures=whole)
    gone: MeasuresBySlot = {slot: {} for slot in slots if not counted.source.get(slot)}
    target = {**counted.target, **gone}
    return replace(counted, purged=purged, target=target)


def without_surplus(counted: Counted) -> Counted:
    """Where no keys say more, counts a purged day's segment with a surplus as equal."""
    target = dict(counted.target)
    remarks = dict(counted.remarks)
    for slot, whole in counted.purged.items():
        if not counted.differing_keys(slot, counted.pairs(slot)):
            kept = {
                segment: ours if theirs.rows > ours.rows else theirs
                for segment, (ours, theirs) in counted.pairs(slot).items()
            }
            target[slot] = {segment: own for segment, own in kept.items() if own.rows}
        if sum(own.rows for own in target.get(slot, {}).values()) < whole.rows:
            remarks[slot] = LEFT_OUT
    return replace(counted, target=target, remarks=remarks)


def with_purge_remedy(counted: Counted, rules: Rules) -> Counted:
    """Names `retention` on the first days of a count, if they look purged and later ones do not."""
    rows = {day: counted.rows_on(day) for day in counted.days}
    with_rows = [day for day in rows if any(rows[day])]
    surplus = list(takewhile(lambda day: rows[day][0] < rows[day][1], with_rows))
    if not surplus or surplus == with_rows or rows[surplus[0]][0]:
        return counted
    remarks = dict.fromkeys(map(Slot.of, surplus), rules.purge_remedy(surplus[-1], counted.at))
    return replace(counted, remarks={**counted.remarks, **remarks})
