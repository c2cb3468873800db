"""A check's definitions as a person would write them, and what each edit changed."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

from rowcall.audit import places
from rowcall.audit.checks import StoredDefinition
from rowcall.audit.store import Transaction
from rowcall.config.definition import define
from rowcall.config.settings import Check, Config, Subject
from rowcall.config.sql_text import bracketed
from rowcall.core.model.compare import Tolerance

ROLES = ("source", "target")


class Change(NamedTuple):
    setting: str
    # None where the setting was not given.
    was: str | None
    now: str | None

    def __str__(self) -> str:
        if self.was == self.now:
            return f"{self.setting} has another value in a variable of {self.now}"
        return f"{self.setting} was {self.was or 'not set'}, and became {self.now or 'not set'}"


class Edit(NamedTuple):
    # When a run first had the new definition; None if none has yet.
    at: datetime | None
    changes: list[Change]

    def __str__(self) -> str:
        return "; ".join(map(str, self.changes))


def typed_sql(config: Config, check: Check) -> dict[str, str]:
    """Gives the SQL in a check's definition by its setting, with variables in place of values."""
    parts: dict[str, Sequence[str | None]] = {}
    for role, side in zip(ROLES, check.sides, strict=True):
        parts[f"{role} query"] = [side.query]
        parts[f"{role} where"] = side.where
    for rule in check.columns:
        parts[f"column {rule.name} source_sql"] = [rule.source_sql]
        parts[f"column {rule.name} target_sql"] = [rule.target_sql]
    typed = {}
    for setting, sqls in parts.items():
        if texts := [config.as_typed(bracketed(sql)).replace("\n)", ")") for sql in sqls if sql]:
            typed[setting] = " AND ".join(texts)
    return typed


def in_words(definition: StoredDefinition) -> dict[str, str]:
    """Gives each setting as text, and names once what both sides have alike."""
    return dict(sorted(_merged(_flat(definition.settings) | dict(definition.typed_sql))))


def edits(definitions: Sequence[StoredDefinition]) -> list[Edit]:
    return [Edit(new.since, _changes(old, new)) for old, new in pairwise(definitions)]


def edit_in_file(
    tx: Transaction, config: Config, check: Subject, last: StoredDefinition
) -> list[Edit]:
    """Gives what the file has changed since the last run, if anything."""
    fingerprint, settings = define(check, places.first_names(tx))
    if fingerprint == last.fingerprint or not isinstance(check, Check):
        return []
    new = StoredDefinition(fingerprint, json.loads(settings), typed_sql(config, check), last.since)
    return [Edit(None, _changes(last, new))]


def _changes(old: StoredDefinition, new: StoredDefinition) -> list[Change]:
    """Compares SQL by its hashes, which also show a change in the value of a variable."""
    before = _flat(old.settings)
    after = _flat(new.settings)
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    was = before | dict(old.typed_sql)
    now = after | dict(new.typed_sql)
    both = {name: (was.get(name), now.get(name)) for name in changed}
    return [Change(name, *values) for name, values in _merged(both)]


def _flat(settings: Mapping[str, Any]) -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if key in ROLES:
            flat |= {f"{key} {name}": _text(name, own) for name, own in value.items()}
        elif key == "columns":
            for column, rule in value.items():
                flat |= {f"column {column} {name}": _text(name, own) for name, own in rule.items()}
        elif isinstance(value, Mapping):
            flat[key] = str(Tolerance(value.get("rows", 0), Fraction(value.get("share", 0))))
        else:
            flat[key] = str(Tolerance(share=Fraction(value)))
    flat.setdefault("tolerance", "0")
    return flat


def _text(name: str, value: Any) -> str:
    if name == "within":
        [(unit, amount)] = value.items()
        if unit == "share":
            return str(Tolerance(share=Fraction(amount)))
        return f"{amount} microseconds" if unit == "microsecond" else str(amount)
    if isinstance(value, list):
        return ("." if name == "table" else ", ").join(value)
    return str(value)


def _merged(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        role, _, name = key.partition(" ")
        if role not in ROLES or settings.get(f"source {name}") != settings.get(f"target {name}"):
            yield key, value
        elif role == "source":
            yield name, value
