"""The chains that `rowcall init --dbt` writes: stages that agree now, and those that do not."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from rowcall.config.settings import TableName
from rowcall.connectors.catalog import Catalog
from rowcall.connectors.relations import Relation
from rowcall.errors import CountError
from rowcall.onboarding.table_profile import TableProfile
from rowcall.onboarding.trial import Keys, typed_name


@dataclass(eq=False, kw_only=True)
class Stage:
    name: str
    # Its settings as they go into the file, without `name` and `after`.
    keys: Keys
    # Its table, date column and key in effect, whether they come from `keys` or from its chain's.
    relation: Relation | None = None
    date_column: str | None = None
    key: tuple[str, ...] = ()
    parent: "Stage | None" = None
    # Why the hop to it is only a comment.
    doubt: str | None = None

    @property
    def path(self) -> list["Stage"]:
        return [*self.parent.path, self] if self.parent else [self]


@dataclass(eq=False)
class Chain:
    name: str
    # What holds for all of its stages.
    keys: Keys
    stages: list[Stage]
    doubtful: list[Stage] = field(default_factory=list)

    def in_order(self, first: Stage | None = None) -> Iterator[Stage]:
        """Yields each branch whole, the longest first, so that few stages need `after`."""
        first = first or self.stages[0]
        yield first
        branches = [list(self.in_order(stage)) for stage in self.stages if stage.parent is first]
        for branch in sorted(branches, key=len, reverse=True):
            yield from branch

    def up_to(self, stage: Stage) -> Keys:
        """Gives the keys of a check whose last hop leads to this stage."""
        stages = [{"name": earlier.name, **earlier.keys} for earlier in stage.path]
        return {"name": self.name, **self.keys, "stages": stages}


Place = tuple[Chain, Stage]


def first_places(
    warehouse: Catalog,
    loaded: Mapping[str, TableName],
    profiles: Sequence[TableProfile],
    copies: Mapping[str, TableName],
) -> dict[str, Place]:
    """Starts a chain for each of dbt's sources that is the copy of a table of the source."""
    by_copy = {copies[profile.table].name: profile for profile in profiles}
    schema = next(iter(copies.values())).schema
    started: dict[str, Place] = {}
    places = {}
    for key, table in loaded.items():
        with suppress(CountError):
            copy = is_in_schema(table, schema) and warehouse.names(schema).pick(table.name)
            if copy and copy in by_copy and (relation := warehouse.table(TableName(schema, copy))):
                places[key] = started.setdefault(copy, _started(by_copy[copy], relation))
    return places


def is_in_schema(table: TableName, schema: str | None) -> bool:
    return (table.schema or "").casefold() == (schema or "").casefold()


def _started(profile: TableProfile, copy: Relation) -> Place:
    ours, theirs = profile.side_keys
    source = Stage(name="source", keys={"table": typed_name(profile.table), **ours})
    keys = {"table": typed_name(copy.label), **theirs, **profile.values.keys}
    if "latest_by" in keys:
        keys["key"] = list(profile.key)
    raw = Stage(
        name="raw",
        keys=keys,
        relation=copy,
        date_column=profile.date_column,
        key=profile.key,
        parent=source,
    )
    return Chain(profile.table, {"date_column": profile.date_column}, [source, raw]), raw
