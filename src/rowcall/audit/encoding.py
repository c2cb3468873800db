"""Values that are stored as text. These formats are part of the audit format."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from hashlib import sha256
from typing import Any

from pydantic import TypeAdapter

from rowcall.core.days import DaySet
from rowcall.core.model.results import (
    Cause,
    ColumnCount,
    ColumnDifference,
    How,
    Segment,
    SumPair,
    Verdict,
)
from rowcall.core.model.state import CountsAt, Findings, SegmentState

# The fields of a segment's state that have another name in the stored JSON.
STORED_AS = {"baseline": "level"}
FINDINGS = TypeAdapter(Findings)


def hashed(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


def storable(text: str) -> str:
    """Escapes what a database would refuse: NUL on PostgreSQL, and half a surrogate pair."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def to_json(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def dump_days(days: DaySet) -> str:
    return to_json(days.stretches)


# It is cached, since most checks of a project have the very same days.
@lru_cache(maxsize=1024)
def load_days(text: str | None) -> DaySet:
    return _day_set(json.loads(text or "[]"))


def _day_set(stretches: list[list[str]]) -> DaySet:
    return DaySet(
        tuple((date.fromisoformat(first), date.fromisoformat(last)) for first, last in stretches)
    )


def dump_days_by_columns(by_columns: Sequence[tuple[ColumnCount, DaySet]]) -> str | None:
    return to_json([(count, days.stretches) for count, days in by_columns]) if by_columns else None


@lru_cache(maxsize=1024)
def load_days_by_columns(text: str | None) -> tuple[tuple[ColumnCount, DaySet], ...]:
    return tuple((ColumnCount(*count), _day_set(days)) for count, days in json.loads(text or "[]"))


def dump_names(names: Sequence[str] | None) -> str | None:
    """Keeps an empty list apart from NULL, which means that the names are not known."""
    return None if names is None else storable(to_json(names))


# It is cached, so that a check's many results share one list.
@lru_cache(maxsize=1024)
def load_names(text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(json.loads(text))


def dump_sums(sums: Sequence[SumPair]) -> str | None:
    """Writes control totals as JSON, with the numbers as text so that no digit is lost."""
    pairs = {
        pair.column: {"source": f"{pair.source:f}", "target": f"{pair.target:f}"} for pair in sums
    }
    return to_json(pairs) if pairs else None


def load_sums(text: str | None) -> tuple[SumPair, ...]:
    pairs = json.loads(text).items() if text else ()
    return tuple(
        SumPair(name, Decimal(sides["source"]), Decimal(sides["target"])) for name, sides in pairs
    )


def dump_columns(columns: Sequence[ColumnDifference]) -> str | None:
    return storable(to_json([column._asdict() for column in columns])) if columns else None


def load_columns(text: str | None) -> tuple[ColumnDifference, ...]:
    stored = json.loads(text) if text else ()
    return tuple(
        ColumnDifference(entry["column"], entry["rows"], How(entry["how"])) for entry in stored
    )


def dump_findings(findings: Findings) -> str | None:
    return storable(to_json(findings)) if any(findings) else None


def load_findings(text: str | None) -> Findings:
    return FINDINGS.validate_json(text) if text else Findings()


def dump_segments(segments: Mapping[Segment, SegmentState]) -> str:
    entries = ({"segment": key, **state._asdict()} for key, state in segments.items())
    return to_json([{STORED_AS.get(k, k): v for k, v in entry.items() if v} for entry in entries])


def load_segments(text: str) -> dict[Segment, SegmentState]:
    return {
        tuple(map(tuple, entry.get("segment", ()))): SegmentState(
            verdict=Verdict(entry["verdict"]),
            cause=Cause(entry["cause"]) if "cause" in entry else None,
            baseline=entry.get(STORED_AS["baseline"], 0),
            shift_minutes=entry.get("shift_minutes", 0),
            passed=_counts_at(entry.get("passed")),
            differed=_counts_at(entry.get("differed")),
        )
        for entry in json.loads(text)
    }


def _counts_at(stored: list[Any] | None) -> CountsAt | None:
    return CountsAt(datetime.fromisoformat(stored[0]), *stored[1:]) if stored else None
