"""Reads from dbt's manifest.json what is built from what, and where it lies."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from rowcall.errors import UsageError
from rowcall.selection import as_list

VERSION = "12"
MOST_BYTES = 500_000_000
SCHEMA = re.compile(r"https://schemas\.getdbt\.com/dbt/([\w-]+)/v(\d+)\b.*")
REMEDY = "give the target/manifest.json that `dbt parse` or `dbt build` writes"


class _Settings(BaseModel):
    materialized: str | None = None
    unique_key: str | list[str] | None = None
    event_time: str | None = None
    snapshot_meta_column_names: dict[str, str | None] | None = None


class _Node(BaseModel):
    resource_type: str
    name: str
    database: str | None = None
    schema_: str | None = Field(None, alias="schema")
    # A model has an alias, and a source an identifier.
    alias: str | None = None
    identifier: str | None = None
    config: _Settings = _Settings()
    depends_on: dict[str, list[Any]] = {}
    # The other fields are of tests.
    test_metadata: dict[str, Any] | None = None
    attached_node: str | None = None
    column_name: str | None = None


class _File(BaseModel):
    nodes: dict[str, _Node]
    sources: dict[str, _Node]


class Node(NamedTuple):
    """A source, a model or a snapshot."""

    name: str
    database: str | None
    schema: str | None
    table: str
    # The ids of what it reads, through any ephemeral models.
    parents: list[str]
    # The lists of columns that dbt knows to be unique.
    keys: list[list[str]]
    event_time: str | None
    # Of a snapshot: its own names for the columns that mark a row.
    marks: list[str]


@dataclass(frozen=True)
class Manifest:
    sources: dict[str, Node]
    models: dict[str, Node]

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        file = _parsed(path)
        graph = {key: node.depends_on.get("nodes", []) for key, node in file.nodes.items()}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except (CycleError, TypeError):
            raise UsageError(f"{path} has a lineage that dbt cannot build; {REMEDY}") from None
        unique = defaultdict(list)
        for test in file.nodes.values():
            if (test.test_metadata or {}).get("name") == "unique" and test.column_name:
                unique[test.attached_node].append([test.column_name.strip('"`')])
        models: dict[str, Node] = {}
        ephemeral: dict[str, list[str]] = {}
        for key in order:
            if key not in file.nodes:
                continue
            node = file.nodes[key]
            inputs = (parent for direct in graph[key] for parent in ephemeral.get(direct, [direct]))
            parents = list(dict.fromkeys(inputs))
            if node.config.materialized == "ephemeral":
                ephemeral[key] = parents
            elif node.resource_type in ("model", "snapshot"):
                models[key] = _as_node(node, parents, unique[key])
        return cls({key: _as_node(node, [], []) for key, node in file.sources.items()}, models)

    def layers(self) -> Iterator[list[str]]:
        """Yields the models' ids in groups, each of which reads only earlier ones."""
        order = TopologicalSorter({key: node.parents for key, node in self.models.items()})
        order.prepare()
        while ready := order.get_ready():
            yield sorted(key for key in ready if key in self.models)
            order.done(*ready)


def _parsed(path: Path) -> _File:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UsageError(f"{path} is over the limit of {MOST_BYTES:,} bytes")
        data = from_json(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}; {REMEDY}") from None
    except ValueError:
        raise UsageError(f"{path} is not JSON in UTF-8; {REMEDY}") from None
    try:
        kind, version = SCHEMA.findall(data["metadata"]["dbt_schema_version"])[0]
    except (LookupError, TypeError):
        raise UsageError(f"{path} is no dbt manifest; {REMEDY}") from None
    if kind != "manifest":
        raise UsageError(f"{path} has dbt's {kind}, and is no manifest; {REMEDY}")
    if version != VERSION:
        raise UsageError(
            f"{path} is a manifest of version {version}, and rowcall knows only version {VERSION}; "
            "write it with dbt Core 1.8 or a later 1.x"
        )
    try:
        return _File.model_validate(data)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise UsageError(f"{path} is not as dbt writes it, at {where}; {REMEDY}") from None


def _as_node(node: _Node, parents: list[str], unique: list[list[str]]) -> Node:
    key = node.config.unique_key
    renamed = node.config.snapshot_meta_column_names or {}
    return Node(
        name=node.name,
        database=node.database,
        schema=node.schema_,
        table=node.alias or node.identifier or node.name,
        parents=parents,
        keys=[as_list(key), *unique] if key else unique,
        event_time=node.config.event_time,
        marks=list(filter(None, map(renamed.get, ("dbt_valid_to", "dbt_is_deleted")))),
    )
