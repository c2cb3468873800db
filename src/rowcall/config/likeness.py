"""How far two definitions of a check measure the same, by their stored settings."""

from collections.abc import Mapping
from typing import Any

from rowcall.core.model.likeness import Likeness

Settings = Mapping[str, Any]
# These settings of a side say what is measured of its rows, and not which rows it has.
MEASURES = frozenset({"key", "by", "sums", "compare", "ignore_columns"})
FILTERS = frozenset({"where", "deleted_column"})


def likeness(ours: Settings, theirs: Settings) -> Likeness | None:
    """Gives None unless both give the target the same rows on each day."""
    if _target_rows(ours) != _target_rows(theirs):
        return None
    has_same_keys = _keys(ours) == _keys(theirs)
    return Likeness(has_same_keys, has_same_keys and _owed(ours) == _owed(theirs))


def _target_rows(settings: Settings) -> object:
    target = settings["target"]
    rows = _without(target, MEASURES)
    if "latest_by" in target and "versions_of" not in target:
        # The source's primary key says which of its rows are versions of one.
        return rows, _source_table(settings), settings.get("columns")
    if len(target.get("date_column", ())) > 1:
        # Of several date columns, it has the first that the source has too.
        return rows, _source_table(settings)
    return rows


def _keys(settings: Settings) -> object:
    """Gives what the keys' hashes depend on, which includes their types in the source."""
    keys = [settings[role].get("key") for role in ("source", "target")]
    return (keys, _source_table(settings), settings.get("columns")) if any(keys) else None


def _owed(settings: Settings) -> object:
    return _without(settings["source"], MEASURES - {"by"}), settings.get("allow_dropped")


def _source_table(settings: Settings) -> Settings:
    return _without(settings["source"], MEASURES | FILTERS)


def _without(side: Settings, names: frozenset[str]) -> Settings:
    return {name: value for name, value in side.items() if name not in names}
