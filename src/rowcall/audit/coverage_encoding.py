"""History's coverage as JSON. These formats are part of the audit format."""

import json
from dataclasses import fields
from datetime import date, datetime

from rowcall.audit.encoding import to_json
from rowcall.audit.snapshot_encoding import dump_sides, load_sides
from rowcall.core.history.coverage import Coverage, Covered, Piece, Standing


def dump_coverage(coverage: Coverage) -> str:
    pieces = [
        [*piece[:4], piece.sides and dump_sides(piece.sides), *piece[5:]]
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
            sides and load_sides(sides),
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
