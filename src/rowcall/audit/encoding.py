"""Values that are stored as text. These formats are part of the audit format."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from hashlib import sha256
from typing import Any

from rowcall.core.days import DaySet
from rowcall.core.measures import Segment
from rowcall.core.results import Cause, SumPair, Verdict
from rowcall.core.state import Acceptance, CountsAt, SegmentState


def hashed(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


def storable(text: str) -> str:
    """PostgreSQL takes no NUL, and no engine takes half a surrogate pair."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def to_json(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def dump_days(days: DaySet) -> str:
    return to_json(days.stretches)


def load_days(text: str) -> DaySet:
    return DaySet(
        tuple((date.fromisoformat(a), date.fromisoformat(b)) for a, b in json.loads(text))
    )


def dump_sums(sums: Sequence[SumPair]) -> str | None:
    """As text, so that no digit is lost."""
    pairs = {s.column: {"source": f"{s.source:f}", "target": f"{s.target:f}"} for s in sums}
    return to_json(pairs) if pairs else None


def load_sums(text: str | None) -> tuple[SumPair, ...]:
    pairs = json.loads(text).items() if text else ()
    return tuple(SumPair(name, Decimal(p["source"]), Decimal(p["target"])) for name, p in pairs)


def dump_memory(memory: Mapping[Segment, SegmentState]) -> str:
    return to_json(
        [
            {key: value for key, value in {"segment": segment, **one._asdict()}.items() if value}
            for segment, one in memory.items()
        ]
    )


def load_memory(text: str) -> dict[Segment, SegmentState]:
    return {
        tuple(map(tuple, one.get("segment", ()))): SegmentState(
            verdict=Verdict(one["verdict"]),
            cause=Cause(one["cause"]) if "cause" in one else None,
            level=one.get("level", 0),
            shift_minutes=one.get("shift_minutes", 0),
            passed=_mark(one.get("passed")),
            differed=_mark(one.get("differed")),
            accepted=Acceptance(*one["accepted"]) if "accepted" in one else None,
        )
        for one in json.loads(text)
    }


def _mark(stored: list[Any] | None) -> CountsAt | None:
    return CountsAt(datetime.fromisoformat(stored[0]), *stored[1:]) if stored else None
