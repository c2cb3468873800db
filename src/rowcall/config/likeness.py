"""How far two definitions of a check measure the same, by their stored settings."""

from collections.abc import Callable, Mapping
from typing import Any

from rowcall.core.model.likeness import Likeness

Settings = Mapping[str, Any]
# These settings of a side say what is measured of its rows, and not which rows it has.
MEASURES = frozenset({"key", "by", "sums", "compare", "ignore_columns"})
FILTERS = frozenset({"where", "deleted_column"})


def likeness(ours: Settings, theirs: Settings) -> Likeness | None:
    """Gives None unless both give the target the same rows on each day."""

    def have_same(part: Callable[[Settings], object]) -> bool:
        return part(ours) == part(theirs)

    if not have_same(_target_rows):
        return None
    return Likeness(has_same_keys=have_same(_keys), owes_the_same=have_same(_owed))


def _target_rows(settings: Settings) -> object:
    """Gives what decides the target's rows. Two of its settings leave a choice to the source."""
    target = settings["target"]
    rows = _without(target, MEASURES)
    if "latest_by" in target and "versions_of" not in target:
        # The source's primary key says which rows are versions of one.
        return rows, _source_columns(settings)
    if len(target.get("date_column", ())) > 1:
        # The first date column that the source has too is used.
        return rows, _source_table(settings)
    return rows


def _keys(settings: Settings) -> object:
    """Gives what decides the keys' hashes, which follow their columns' types in the source."""
    keys = settings["source"].get("key"), settings["target"].get("key")
    return (keys, _source_columns(settings)) if any(keys) else None


def _owed(settings: Settings) -> object:
    """Gives what decides which rows the target is to have, and in which segment."""
    source = settings["source"]
    rows = _without(source, MEASURES)
    return rows, source.get("by"), _keys(settings), settings.get("allow_dropped")


def _source_columns(settings: Settings) -> object:
    return _source_table(settings), settings.get("columns")


def _source_table(settings: Settings) -> Settings:
    return _without(settings["source"], MEASURES | FILTERS)


def _without(side: Settings, names: frozenset[str]) -> Settings:
    return {name: value for name, value in side.items() if name not in names}
