"""Turns a check with `stages` into the keys of one ordinary check for each hop."""

import glob
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from rowcall.config.columns import ColumnRule, Renames, renamed, renames_of
from rowcall.config.document import did_you_mean
from rowcall.config.globs import HOP_MARK, matches
from rowcall.config.models import HopKeys, StageKeys, override
from rowcall.core.names import is_among
from rowcall.errors import ConfigError

# What a stage says under these keys holds for the hop that leads to it.
OF_A_HOP = (*HopKeys.model_fields, "compare", "ignore_columns")
# If a stage takes one of these back, the stage at the hop's other end goes without it too.
ON_BOTH_OR_NEITHER = ("date_column", "key", "by", "sums")
# The names under these keys of a check follow a column that a stage renames.
NAMING_COLUMNS = ("key", "by", "sums", "date_column", "updated_column", "deleted_column")
# Makes an error at a key of the stage with this index.
Mistake = Callable[[int, str, str], ConfigError]


class HopEntry(NamedTuple):
    keys: dict[str, Any]
    # The indexes of the two stages that it compares.
    ends: tuple[int, int]
    path: tuple[str, ...]
    later: tuple[str, ...]
    # What the hops before it have renamed.
    renames: Renames


def column_rules(keys: Mapping[str, Any]) -> tuple[ColumnRule, ...]:
    typed = keys.get("columns") or {}
    return tuple(ColumnRule(name, **rule.given()) for name, rule in typed.items())


def hop_entries(check: Mapping[str, Any], chain: str, mistake: Mistake) -> Iterator[HopEntry]:
    stages: Sequence[StageKeys] = check["stages"]
    parents = _parents(stages, mistake)
    former = check.get("renamed_from")
    given = [_inherited(check, parents.get(i), stage.given()) for i, stage in enumerate(stages)]
    renames: dict[int, Renames] = {0: ()}
    # By stage, how long after a day's end the hop to it lets rows arrive.
    graces: dict[int, timedelta] = {}
    for index, parent in parents.items():
        name = stages[index].name
        ends = [given[parent], given[index]]
        lacking = {k for k in ON_BOTH_OR_NEITHER for end in ends if k in end and not end[k]}
        # No hop leads to the first stage, so what it says holds for those that leave it.
        said = (ends[0] if parent == 0 else {}) | ends[1]
        keys = {
            **check,
            **_after_renames(check, renames[parent]),
            "renamed_from": former and f"{former}{HOP_MARK}{name}",
            **{key: said[key] for key in OF_A_HOP if key in said},
            "name": f"{chain}{HOP_MARK}{name}",
        }
        if parent and "grace" not in said and graces[parent] > _grace(keys):
            # No row can be due here before it is due in the stage that this one is made from.
            keys["grace"] = graces[parent]
        graces[index] = _grace(keys)
        for role, end in zip(("source", "target"), ends, strict=True):
            own = {k: v for k, v in end.items() if k not in (*OF_A_HOP, "name", "after")}
            if own.get("latest_by") and (key := own.get("key") or keys.get("key")) != "auto":
                own["versions_of"] = key
            keys[role] = own | dict.fromkeys(lacking) | {"stage": end["name"]}
        path = [index]
        later = [index]
        while path[0]:
            path.insert(0, parents[path[0]])
        while child := next((stage for stage in parents if parents[stage] == later[-1]), None):
            later.append(child)
        before = tuple(stages[stage].name for stage in path)
        after = tuple(stages[stage].name for stage in later[1:])
        renames[index] = renames[parent] + renames_of(column_rules(keys))
        yield HopEntry(keys, (parent, index), before, after, renames[parent])


def _grace(keys: Mapping[str, Any]) -> timedelta:
    grace: timedelta | None = keys.get("grace")
    return grace if grace is not None else keys.get("max_lag") or timedelta(0)


def _after_renames(check: Mapping[str, Any], renames: Renames) -> dict[str, tuple[str, ...]]:
    lists = (key for key in (*NAMING_COLUMNS, "compare") if isinstance(check.get(key), tuple))
    followed = {key: renamed(check[key], renames) for key in lists}
    if ignored := check.get("ignore_columns"):
        followed["ignore_columns"] = _still_ignored(ignored, renames)
    return followed


def _still_ignored(ignored: tuple[str, ...], renames: Renames) -> tuple[str, ...]:
    for hop in renames:
        old_names = [old for old, _ in hop]
        kept = [entry for entry in ignored if not is_among(entry, old_names)]
        ignored = (*kept, *(glob.escape(new) for old, new in hop if matches(old, ignored)))
    return ignored


def _inherited(check: Mapping[str, Any], parent: int | None, own: dict[str, Any]) -> dict[str, Any]:
    """Gives a stage's keys, with those that it inherits from `defaults`.

    The first stage inherits the default source, and a stage made from it the default target. Later
    stages are models in the warehouse, so they inherit only the target's connection.
    """
    role = "source" if parent is None else "target"
    side = {"connection": (role,)} | check[role]
    return override({"connection": side["connection"]} if parent else side, own)


def _parents(stages: Sequence[StageKeys], mistake: Mistake) -> dict[int, int]:
    """Gives for each stage but the first the index of the one that it is made from."""
    if len(stages) < 2:
        raise mistake(0, "name", "stages needs two or more entries")
    earlier: dict[str, int] = {}
    parents = {}
    for index, stage in enumerate(stages):
        if HOP_MARK in stage.name:
            raise mistake(index, "name", f"a stage's name must have no {HOP_MARK} in it")
        if stage.name in earlier:
            raise mistake(index, "name", f"two stages are named {stage.name}")
        if stage.after and stage.after not in earlier:
            hint = did_you_mean(stage.after, earlier)
            raise mistake(index, "after", f"no stage above it is named {stage.after}.{hint}")
        if index:
            parents[index] = earlier[stage.after] if stage.after else index - 1
        earlier[stage.name] = index
    return parents
