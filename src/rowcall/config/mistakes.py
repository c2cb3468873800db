"""Validates the file, and words each mistake with its line and a remedy.

pydantic's own messages are not shown, since they would repeat passwords.
"""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from rowcall.config import models
from rowcall.config.document import Document, Location, did_you_mean
from rowcall.errors import ConfigError

MOST_SHOWN = 10
WORDING = {
    "missing": "is missing",
    "too_short": "is empty; it needs at least one entry",
    "list_type": "must be a list, with a - before each entry",
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
}


def validate(document: Document) -> models.FileKeys:
    # Keys that start with x- are a place for YAML anchors.
    data = {key: value for key, value in document.data.items() if not key.startswith("x-")}
    try:
        return models.FileKeys.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        found = sorted(error.errors(), key=lambda mistake: mistake["type"] == "missing")
    lines = [
        str(document.error(mistake["loc"], _describe(mistake))) for mistake in found[:MOST_SHOWN]
    ]
    raise ConfigError("\n".join(lines))


def _describe(mistake: ErrorDetails) -> str:
    location = mistake["loc"]
    key = next(part for part in reversed(location) if isinstance(part, str))
    # YAML reads `key:value` without a space as one key. It may hold a password, so only a known
    # word before the colon is repeated.
    if re.search(r":\S", key):
        if (word := key.partition(":")[0]) in _keys(_model_at(location[:-1])):
            return f"{word}: needs a space after its colon"
        return 'put a space after a key\'s colon, and "quotes" around a value with a comma'
    if mistake["type"] == "extra_forbidden":
        return _unknown_key(key, location[:-1])
    if mistake["type"] == "value_error":
        return f"{key} {mistake['ctx']['error']}"
    if location[-2:-1] == ("columns",):
        return f"{key} needs its name in the target, or a rule such as {{within: 0.01}}"
    subject = f"each entry of {key}" if isinstance(location[-1], int) else key
    wording = WORDING.get(mistake["type"], mistake["msg"].replace("Input should", "must"))
    return f"{subject} {wording}"


def _unknown_key(key: str, parent: Location) -> str:
    known = _keys(_model_at(parent))
    if key in _keys(models.OneSideKeys) and known == _keys(models.CheckKeys):
        return f"{key} is about one side; put it under source or target, or on a stage"
    is_of_a_column = _model_at(parent) is models.ColumnKeys
    if key in _keys(models.CheckKeys) and f"{key}s" not in known and not is_of_a_column:
        return f"{key} does not belong here; put it on a check or under defaults"
    hint = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
    return f"unknown key {key}.{hint}"


def _model_at(location: Location) -> type[models.Keys]:
    if not location:
        return models.FileKeys
    if location[0] == "connections":
        return models.ConnectionKeys
    if location[0] == "alerts":
        return models.AlertKeys
    if location[-2:-1] == ("columns",):
        return models.ColumnKeys
    if location[-1] == "storage_options":
        return models.StorageKeys
    if location[-1] == "client_kwargs":
        return models.ClientKeys
    if "stages" in location:
        return models.StageKeys
    return models.OneSideKeys if location[-1] in ("source", "target") else models.CheckKeys


def _keys(model: type[models.Keys]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]
