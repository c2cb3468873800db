"""A day's snapshot as JSON. This format is part of the audit format.

Debts are packed into one text of hexadecimal numbers, since a day may have thousands.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from rowcall.audit.encoding import storable, to_json
from rowcall.core.model.measures import ControlTotal, Measures
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.snapshot import DayDebt, Debt, Owed, Snapshot, Unproved

Numbers = Sequence[int | None]
# A release that hashes keys or rows in a new way must raise this. Format 0002 stored none.
HASH_VERSION = 2


def dump_snapshot(snapshot: Snapshot) -> str:
    stored: dict[str, Any] = {"at": snapshot.at, "sides": dump_sides(snapshot.sides)}
    if not snapshot.has_former_hashes:
        stored["hash"] = HASH_VERSION
    if debts := snapshot.debts:
        columns = sorted({column for debt in debts.values() for column in debt.cells})
        places = {column: place for place, column in enumerate(columns)}
        stored["columns"] = columns
        stored["debts"] = " ".join(_packed(key, debt, places) for key, debt in debts.items())
    if day_debt := snapshot.day_debt:
        stored["day_debt"] = day_debt._asdict() | {"opened_with": dump_sides(day_debt.opened_with)}
    if snapshot.waived_gap:
        stored["waived"] = _dump_totals(snapshot.waived_gap)
    if snapshot.unproved:
        stored["unproved"] = snapshot.unproved
    if snapshot.earlier_rows:
        stored["earlier_rows"] = snapshot.earlier_rows
    if snapshot.held:
        stored["held"] = dump_sides(snapshot.held)
    if snapshot.had:
        stored["had"] = _dump_totals(snapshot.had)
    if snapshot.is_verifiable:
        stored["verifiable"] = True
    if snapshot.shows_a_fault:
        stored["fault"] = True
    if snapshot.before_acceptance:
        stored["unaccepted"] = _dump_totals(snapshot.before_acceptance)
    return storable(to_json(stored))


def load_snapshot(text: str | None) -> Snapshot | None:
    if not text:
        return None
    stored = json.loads(text)
    packed = stored.get("debts", "").split()
    return Snapshot(
        datetime.fromisoformat(stored["at"]),
        load_sides(stored["sides"]),
        debts=dict(_unpacked(debt, stored["columns"]) for debt in packed),
        day_debt=_day_debt(**stored["day_debt"]) if "day_debt" in stored else None,
        waived_gap=_totals(stored["waived"]) if "waived" in stored else None,
        unproved=_unproved(*stored["unproved"]) if "unproved" in stored else None,
        earlier_rows=stored.get("earlier_rows", 0),
        held=load_sides(stored["held"]) if "held" in stored else None,
        had=_totals(stored["had"]) if "had" in stored else None,
        is_verifiable="verifiable" in stored,
        shows_a_fault="fault" in stored,
        before_acceptance=_totals(stored["unaccepted"]) if "unaccepted" in stored else None,
        has_former_hashes=stored.get("hash") != HASH_VERSION,
    )


def _day_debt(due: str, opened_with: list[Any], **flags: bool) -> DayDebt:
    return DayDebt(datetime.fromisoformat(due), load_sides(opened_with), **flags)


def _unproved(nights: int, last_night: str, columns: list[str], stuck: list[str]) -> Unproved:
    return Unproved(nights, date.fromisoformat(last_night), tuple(columns), tuple(stuck))


def _packed(key: int, debt: Debt, places: Mapping[str, int]) -> str:
    """Writes a debt's own figures, its cells and each owed version, with slashes between."""
    own = key, debt.source, debt.target, debt.gap, debt.locator, debt.is_unproved, debt.is_waived
    cells = [number for column, value in debt.cells.items() for number in (places[column], value)]
    owed = [(row, *map(_seconds, times)) for row, *times in debt.owed]
    return "/".join(map(_hexadecimal, (own, cells, *owed)))


def _unpacked(text: str, columns: Sequence[str]) -> tuple[int, Debt]:
    own, cells, *owed = map(_numbers, text.split("/"))
    key, source, target, gap, locator, is_unproved, is_waived = own
    names = [columns[place] for place in cells[::2]]
    return key, Debt(
        owed=tuple(_owed(*version) for version in owed),
        source=source,
        target=target,
        gap=gap,
        cells=dict(zip(names, cells[1::2], strict=True)),
        locator=locator,
        is_unproved=bool(is_unproved),
        is_waived=bool(is_waived),
    )


def _owed(row: int, seen_at: int, changed_at: int | None, due: int) -> Owed:
    changed = None if changed_at is None else _moment(changed_at)
    return Owed(row, _moment(seen_at), changed, _moment(due))


def _hexadecimal(numbers: Numbers) -> str:
    return ".".join("" if number is None else f"{number:x}" for number in numbers)


def _numbers(text: str) -> list[Any]:
    return [int(digits, 16) if digits else None for digits in text.split(".")] if text else []


def _seconds(moment: datetime | None) -> int | None:
    return int(moment.timestamp()) if moment else None


def _moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def dump_sides(sides: Sides) -> list[Any]:
    """Writes both sides' totals, or only one if they are the same, as nearly always."""
    return [_dump_totals(side) for side in dict.fromkeys(sides)]


def load_sides(stored: list[Any]) -> Sides:
    return Sides(_totals(stored[0]), _totals(stored[-1]))


def _dump_totals(totals: Totals) -> list[Any]:
    rows, _, sums, checksum, values = totals.measures
    return [rows, checksum if values is None else [checksum, values], totals.spread, *sums]


def _totals(stored: list[Any]) -> Totals:
    rows, checksums, spread, *sums = stored
    checksum, values = checksums if isinstance(checksums, list) else (checksums, None)
    totals = tuple(ControlTotal(*map(Decimal, figures)) for figures in sums)
    return Totals(Measures(rows, None, totals, checksum, values), spread)
