"""Makes one side of a check: what it counts, and on which connections."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from rowcall.config.connection import Connection
from rowcall.config.document import did_you_mean
from rowcall.config.entry import Entry
from rowcall.config.file_settings import CsvOptions, Files
from rowcall.config.models import (
    WHAT_TO_COUNT,
    SideKeys,
    StorageKeys,
    override,
)
from rowcall.config.places import Place
from rowcall.config.settings import (
    ShardConnection,
    Side,
)
from rowcall.config.sql_text import refuse_escapes


def side_of(entry: Entry, role: str, check: dict[str, Any]) -> Side:
    """Makes a side from its own keys, and from those in `check` that hold for both."""
    shared = {key: value for key, value in check.items() if key in SideKeys.model_fields}
    own = entry.keys[role]
    keys = {k: v for k, v in override(shared, own).items() if v is not None}
    chosen = [key for key in WHAT_TO_COUNT if key in keys]
    if len(chosen) > 1:
        raise entry.error(chosen[1], f"choose one of {' and '.join(chosen)}", role)
    if not chosen:
        raise entry.document.error(
            entry.location, f"say what the {role} counts: table, query or files"
        )
    named = keys.pop("connection", (role,))
    # A stage's retention is for the hops that start from it.
    if keys.pop("retention", None) and role == "target" and not entry.ends:
        message = "retention goes under source; for a target that keeps fewer days, set since"
        raise entry.error("retention", message, role)
    csv_keys = [option.name for option in fields(CsvOptions)]
    csv = CsvOptions(**{key: keys.pop(key) for key in csv_keys if key in keys})
    storage = keys.pop("storage_options", StorageKeys()).model_dump(exclude_none=True)
    catalog = keys.pop("catalog", None)
    are_plain = keys.pop("plain_files", False)
    assumes_committed = keys.pop("assume_committed", False)
    others: Sequence[Connection] = ()
    if "files" in keys:
        folder = entry.document.path.absolute().parent
        files = Files(
            folder, keys["files"], csv, are_plain=are_plain, assumes_committed=assumes_committed
        )
        try:
            keys["files"], connection = entry.buckets.place(files, storage, catalog)
        except ValueError as error:
            raise entry.error("files", str(error), role if "files" in own else None) from None
    else:
        connection, *others = _shards(entry, role, named, keys)
    keys["where"] = tuple(filter(None, (shared.get("where"), own.get("where"))))
    conditions = [("where", condition) for condition in keys["where"]]
    for key, sql in [("query", keys.get("query", "")), *conditions]:
        try:
            refuse_escapes(sql, connection.url.get_backend_name())
        except ValueError as error:
            has_it = role if own.get(key) == sql else None
            raise entry.error(key, f"{key} {error}", has_it) from None
    if keys.get("key") == "auto" or ("compare" in keys and not keys.get("key")):
        keys |= {"key": (), "has_auto_key": True}
    if "latest_by" in keys:
        keys.setdefault("versions_of", keys.get("key", ()))
    if keys.get("compare") == "all":
        keys |= {"compare": (), "compares_all": True}
    keys.setdefault("stored_in", connection.stored_in)
    if "table" in keys and keys["table"].schema is None:
        keys["table"] = keys["table"]._replace(schema=connection.schema)
        keys["inherits_schema"] = True
    shards = tuple(ShardConnection(shard.name, shard.schema) for shard in others)
    return Side(role=role, connection=connection.name, other_shards=shards, **keys)


def _shards(
    entry: Entry, role: str, names: Sequence[str], keys: dict[str, Any]
) -> list[Connection]:
    """Gives a side's connections. All get the same SQL, so they must read it alike."""
    shards = [_connection(entry, role, name) for name in names]
    engines = {Place.of(shard).engine for shard in shards}
    zones = {str(keys.get("stored_in") or shard.stored_in) for shard in shards}
    for is_wrong, message in (
        (not names, "connection is empty; give it a name or take it out"),
        (len(set(names)) < len(names), "connection has the same shard twice"),
        (len(engines) > 1, f"shards must have one engine, not {' and '.join(sorted(engines))}"),
        (len(zones) > 1, "shards must have the same stored_in"),
    ):
        if is_wrong:
            raise entry.error("connection", message, role)
    return shards


def _connection(entry: Entry, role: str, name: str) -> Connection:
    if name in entry.connections:
        return entry.connections[name]
    if "://" in name:
        message = f"{role} takes a connection's name; put the URL under connections"
    else:
        known = ", ".join(entry.connections) or "none"
        remedy = f" Add it under connections, or set {role}: to one of them ({known})."
        hint = did_you_mean(name, entry.connections) or remedy
        message = f"there is no connection named {name}.{hint}"
    raise entry.error("connection", message, role)
