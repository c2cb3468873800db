"""A day's last look and history's coverage as JSON. These formats are part of the audit format."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from rowcall.audit.encoding import to_json
from rowcall.core.history.coverage import Coverage, Covered, Piece, Standing
from rowcall.core.model.differences import Version
from rowcall.core.model.measures import ControlTotal, Measures
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.state import KeyClock, Look


def dump_look(look: Look) -> str:
    stored = look._asdict() | {
        "sides": _dump_sides(look.sides),
        "clocks": None if look.clocks is None else _dump_clocks(look.clocks),
        "waived": look.waived and _dump_totals(look.waived),
    }
    return to_json({name: value for name, value in stored.items() if value or value == []})


def load_look(text: str | None) -> Look | None:
    if not text:
        return None
    stored = json.loads(text)
    return Look(
        datetime.fromisoformat(stored["at"]),
        _sides(stored["sides"]),
        _clocks(stored["clocks"]) if "clocks" in stored else None,
        due=_moment(stored.get("due")),
        outside_since=_moment(stored.get("outside_since")),
        waived=_totals(stored["waived"]) if "waived" in stored else None,
        is_awaited=stored.get("is_awaited", False),
    )


def dump_coverage(coverage: Coverage) -> str:
    pieces = [
        [*piece[:4], piece.sides and _dump_sides(piece.sides), *piece[5:]]
        for piece in coverage.pieces
    ]
    return to_json(
        {f.name: getattr(coverage, f.name) for f in fields(coverage)} | {"pieces": pieces}
    )


def load_coverage(text: str | None) -> Coverage | None:
    if not text:
        return None
    stored = json.loads(text)
    for name in ("first", "counted_from", "spent_on", "set_back_on", "target_oldest"):
        stored[name] = _day(stored[name])
    stored["pieces"] = [
        Piece(
            date.fromisoformat(first),
            date.fromisoformat(last),
            Standing(standing),
            _moment(at),
            sides and _sides(sides),
            *rest,
        )
        for first, last, standing, at, sides, *rest in stored["pieces"]
    ]
    return Coverage(**stored)


def dump_covered(covered: Covered) -> str:
    return to_json(covered._asdict())


def load_covered(text: str | None) -> Covered | None:
    if not text:
        return None
    stored = json.loads(text)
    first, counted_from = date.fromisoformat(stored["first"]), _day(stored["counted_from"])
    return Covered(stored["share"], _moment(stored["at"]), first, counted_from)


def _day(text: str | None) -> date | None:
    return date.fromisoformat(text) if text else None


def _moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _dump_sides(sides: Sides) -> list[Any]:
    """Writes both sides' totals, or only one if they are the same, as nearly always."""
    return [_dump_totals(one) for one in dict.fromkeys(sides)]


def _sides(stored: list[Any]) -> Sides:
    return Sides(_totals(stored[0]), _totals(stored[-1]))


def _dump_totals(totals: Totals) -> list[Any]:
    rows, _, sums, checksum, values = totals.measures
    return [rows, checksum if values is None else [checksum, values], totals.spread, *sums]


def _totals(stored: list[Any]) -> Totals:
    rows, checksums, spread, *sums = stored
    checksum, values = checksums if isinstance(checksums, list) else (checksums, None)
    totals = tuple(ControlTotal(*map(Decimal, one)) for one in sums)
    return Totals(Measures(rows, None, totals, checksum, values), spread)


def _dump_clocks(clocks: Mapping[int, KeyClock]) -> list[Any]:
    """Groups the keys by their clock, since thousands of them share a few."""
    alike = defaultdict(list)
    for key, (due, is_later, *hashes, (ours, theirs), marks) in clocks.items():
        numbers = key, *hashes, *ours, *theirs, *sorted(marks)
        alike[due, is_later].append(".".join(f"{number:x}" for number in numbers))
    return [[*clock, " ".join(keys)] for clock, keys in alike.items()]


def _clocks(stored: list[Any]) -> dict[int, KeyClock]:
    found = {}
    for due, is_later, keys in stored:
        moment = datetime.fromisoformat(due)
        for one in keys.split():
            key, source, target, gap, *rest = (int(number, 16) for number in one.split("."))
            versions, marks = (Version(*rest[:2]), Version(*rest[2:4])), frozenset(rest[4:])
            found[key] = KeyClock(moment, is_later, source, target, gap, versions, marks)
    return found
