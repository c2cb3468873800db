"""Joins files that have different types for a column, without losing a digit of its numbers.

Left to itself, DuckDB makes float32 of a decimal or a 64-bit integer that meets one, and drops the
fraction of a decimal that meets a long one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import duckdb

from rowcall.connectors.engines.duckdb import KINDS
from rowcall.connectors.files.job import Job
from rowcall.connectors.relations import EXACT_NUMBERS, FLOATS, NUMBERS, Column, Kind
from rowcall.errors import CountError

# The way to a plain value inside a column, through the members of structs, lists and maps.
Place = tuple[str, ...]
NESTED = ("struct", "list", "map")


class Select(NamedTuple):
    """A SELECT of files that all have the same types."""

    sql: str
    first_path: str
    # DuckDB's type of each column, by its name.
    types: Mapping[str, str]


class _Version(NamedTuple):
    """A column as some files have it. `type` is DuckDB's object for a type."""

    name: str
    type: Any
    selects: Sequence[Select]


def union_of(job: Job, selects: Sequence[Select]) -> str:
    replacements = defaultdict[str, list[str]](list)
    for versions in _columns_of_several_types(job, selects):
        common = _common_types(job, versions)
        for version in versions:
            item = f"{_converted(job, version, common)} AS {_quote(job, version.name)}"
            for select in version.selects:
                replacements[select.sql].append(item)
    converted = []
    for select in selects:
        if items := ", ".join(replacements[select.sql]):
            converted.append(f"SELECT * REPLACE ({items}) FROM ({select.sql})")
        else:
            converted.append(select.sql)
    return " UNION ALL BY NAME ".join(converted)


def _columns_of_several_types(job: Job, selects: Sequence[Select]) -> Iterator[list[_Version]]:
    columns = defaultdict[str, dict[tuple[str, str], list[Select]]](dict)
    for select in selects:
        for name, type_name in select.types.items():
            columns[name.casefold()].setdefault((name, type_name), []).append(select)
    for name, versions in columns.items():
        if len(versions) > 1 and job.wanted.needs(name):
            with duckdb.connect() as parser:
                yield [
                    _Version(spelt, parser.sqltype(type_name), having)
                    for (spelt, type_name), having in versions.items()
                ]


def _common_types(job: Job, versions: Sequence[_Version]) -> Mapping[Place, str]:
    """Chooses a type for each mixed place: an exact one if all values fit, or else DOUBLE."""
    mixed = _mixed_numbers(versions)
    exact = {place: _exact_type(numbers) for place, numbers in mixed.items()}
    candidates = [exact]
    with_floats = [place for place, numbers in mixed.items() if _has(numbers, FLOATS)]
    if with_floats:
        candidates.append(exact | dict.fromkeys(with_floats, "DOUBLE"))
    for common in candidates:
        if all(_keeps_its_values(job, version, common) for version in versions):
            return common
    types = " and ".join(f"{each.type} in {each.selects[0].first_path}" for each in versions)
    raise CountError(
        f"{versions[0].name} is {types}, and no type holds all of its values; "
        "write the files with one type, or leave the column out of the check"
    )


def _mixed_numbers(versions: Sequence[_Version]) -> dict[Place, set[Column]]:
    """Finds where number types differ. Integers alone, or floats alone, DuckDB widens rightly."""
    found = defaultdict[Place, set[Column]](set)
    for version in versions:
        for place, number in _numbers_in(version.type):
            found[place].add(number)
    return {
        place: numbers
        for place, numbers in found.items()
        if len(numbers) > 1
        and _has(numbers, EXACT_NUMBERS)
        and _has(numbers, (Kind.DECIMAL, *FLOATS))
    }


def _has(numbers: Iterable[Column], kinds: Sequence[Kind]) -> bool:
    return any(number.kind in kinds for number in numbers)


def _exact_type(numbers: Iterable[Column]) -> str:
    scales = [number.scale or 0 for number in numbers if number.kind is Kind.DECIMAL]
    return f"DECIMAL(38, {max(scales)})" if scales else "BIGINT"


def _keeps_its_values(job: Job, version: _Version, common: Mapping[Place, str]) -> bool:
    """Tells whether each value is the same after it has been converted there and back."""
    name = _quote(job, version.name)
    converted = _converted(job, version, common)
    if converted == name:
        return True
    back = _cast(converted, [_by_way_of(job, version, common), str(version.type)])
    values = " UNION ALL ".join(f"SELECT {name} FROM ({select.sql})" for select in version.selects)
    changed = f"SELECT 1 FROM ({values}) WHERE {back} IS DISTINCT FROM {name} LIMIT 1"
    return not job.connector.rows(changed)


def _converted(job: Job, version: _Version, common: Mapping[Place, str]) -> str:
    name = _quote(job, version.name)
    target = _with_types(job, version.type, common)
    if target == _with_types(job, version.type, {}):
        return name
    return _cast(name, [_by_way_of(job, version, common), target])


def _by_way_of(job: Job, version: _Version, common: Mapping[Place, str]) -> str:
    """Gives the type between the two. As text, the float 0.1 is 0.1 and not 0.10000000149."""
    between = dict(common)
    for place, number in _numbers_in(version.type):
        if place in common and (number.kind in FLOATS or common[place] == "DOUBLE"):
            between[place] = "VARCHAR"
    return _with_types(job, version.type, between)


def _cast(value: str, types: Sequence[str]) -> str:
    for type_name in types:
        value = f"TRY_CAST({value} AS {type_name})"
    return value


def _numbers_in(type_: Any, place: Place = ()) -> Iterator[tuple[Place, Column]]:
    if type_.id in NESTED:
        for name, member in type_.children:
            yield from _numbers_in(member, (*place, name.casefold()))
    elif (kind := KINDS.get(type_.id.upper())) in NUMBERS:
        yield place, Column("", kind, str(type_))


def _with_types(job: Job, type_: Any, types: Mapping[Place, str], place: Place = ()) -> str:
    """Spells a type with other types for the numbers at these places."""
    if type_.id not in NESTED:
        is_replaced = place in types and KINDS.get(type_.id.upper()) in NUMBERS
        return types[place] if is_replaced else str(type_)
    members = {
        name: _with_types(job, member, types, (*place, name.casefold()))
        for name, member in type_.children
    }
    if type_.id == "list":
        return f"{members['child']}[]"
    if type_.id == "map":
        return f"MAP({members['key']}, {members['value']})"
    fields = (f"{_quote(job, name)} {member}" for name, member in members.items())
    return f"STRUCT({', '.join(fields)})"


def _quote(job: Job, name: str) -> str:
    return job.spelling.quote(name)
