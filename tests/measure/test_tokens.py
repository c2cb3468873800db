"""What Python hashes of the cells that SQL cannot hash alike."""

import tracemalloc
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import product
from random import Random

import pytest

from rowcall.config import load_config
from rowcall.connectors.connections import Connections
from rowcall.measure.counting import single_rows
from rowcall.measure.sides.lookup import look_up

CHECK = {"table": "copied", "key": "id", "compare": "all"}
UUID = "0a1b2c3d-0000-4000-8000-00000000000f"
# For the types of a source in SQLite and a target in DuckDB: groups of cells. Those of one group
# are equal, and differ from all others.
EQUAL_CELLS = {
    ("INT", "BIGINT"): [[7, Decimal("7.0")], [0], [1], [2**53], [2**53 + 1], ["x"], [""]],
    ("TEXT", "VARCHAR"): [["a", b"a"], ["a "], ["A"], [""], ["7", 7], [UUID, UUID.upper()]],
    ("CHAR(5)", "VARCHAR"): [["a", "a ", b"a  "], [" a"], ["1", 1], ["true", True]],
    ("BOOLEAN", "BOOLEAN"): [[1, True, "t"], [0, False, "false"], [2]],
    ("REAL", "DOUBLE"): [
        [7, 7.0, "7", Decimal("7.00")],
        [0, 0.0, -0.0],
        [0.1, "0.1"],
        [0.1 + 2**-56],
        [float("inf"), "inf"],
        ["007"],
    ],
    ("REAL", "DECIMAL(9,2)"): [[19.99, 19.987, Decimal("19.99")], [19.98]],
    ("DATETIME", "TIMESTAMP"): [
        [
            "2026-05-03 10:00:00",
            "2026-05-03T10:00:00.000",
            " 2026-05-03 10:00:00 UTC",
            "2026-05-03 12:00:00+02:00",
            b"2026-05-03 10:00:00",
            datetime(2026, 5, 3, 10),
            datetime(2026, 5, 3, 10, tzinfo=UTC),
        ],
        ["2026-05-03 10:00:00.000001"],
        ["2026-05-03", date(2026, 5, 3)],
        ["0001-01-01 00:00:00"],
        ["-infinity"],
        ["soon"],
        [0],
    ],
    ("DATETIME", "TIMESTAMP_S"): [["2026-05-03 10:00:00.2", datetime(2026, 5, 3, 10)], ["soon"]],
    ("DATE", "DATE"): [["2026-05-03", "2026-05-03 00:00", date(2026, 5, 3)], ["2026-05-04"]],
    ("TEXT", "JSON"): [
        ['{"a":1,"b":[2.50]}', b'{"b": [25e-1], "a": 1.0}', {"b": [Decimal("2.5")], "a": 1}],
        ['{"a":true,"b":[2.5]}'],
        ['{"a":"1","b":[2.5]}'],
        ['"ë"', '"\\u00eb"'],
        ["0", "-0", "-0.0"],
        ["0.1", "0.10"],
        ["0.10000000000000000001", "0.100000000000000000010"],
        ["1e23", "100000000000000000000000"],
        ["99999999999999991611392"],
        ["1e400"],
        ["1e401"],
        ["1e-400"],
        ["null"],
        ["{broken"],
        ['"{broken"'],
    ],
}


@contextmanager
def pair_of(project):
    config = load_config(project.path)
    with Connections(config) as connections:
        connections.expect(config.checks)
        with look_up(config.checks[0], [], connections) as pair:
            yield pair


@pytest.fixture
def fields(project, new_file_database):
    """Both sides' fields, by the types of their columns."""
    sides = new_file_database("sqlite"), new_file_database("duckdb")
    for side, types in zip(sides, zip(*EQUAL_CELLS, strict=True), strict=True):
        columns = ", ".join(f"c{number} {name}" for number, name in enumerate(types))
        side.execute(f"CREATE TABLE copied (id INT, {columns})")
    project.configure(*sides, CHECK)
    with pair_of(project) as pair:
        both = zip(pair.source.values.fields[1:], pair.target.values.fields[1:], strict=True)
        return dict(zip(EQUAL_CELLS, both, strict=True))


def test_just_the_equal_cells_have_equal_tokens_whatever_else_is_in_their_batch(fields):
    dice = Random(1)
    for types, groups in EQUAL_CELLS.items():
        cells = [(number, cell) for number, own in enumerate([*groups, [None]]) for cell in own]
        tokens = []
        for field in fields[types]:
            alone = [(number, repr(*field.tokens([cell]))) for number, cell in cells]
            for size in (2, 3, 20) * 10:
                places = dice.choices(range(len(cells)), k=size)
                batch = [cells[place][1] for place in places]
                assert list(map(repr, field.tokens(batch))) == [alone[p][1] for p in places]
                assert field.plain_column(batch) == list(map(field.plain, batch))
            tokens.append(alone)
        for (our_group, ours), (their_group, theirs) in product(*tokens):
            assert (ours == theirs) == (our_group == their_group), (types, ours, theirs)


def test_equal_rows_are_not_fetched_whatever_their_order_and_batches(
    project, new_file_database, monkeypatch
):
    monkeypatch.setattr("rowcall.connectors.chunks.CHUNK_ROWS", 3)
    monkeypatch.setattr(single_rows, "ROWS_ADDED_AT_ONCE", 5)
    monkeypatch.setattr(single_rows, "Fetched", None)
    sides = new_file_database("sqlite"), new_file_database("sqlite")
    # A note is the same text as the name, and every key is there twice.
    rows = [(number // 2, f"n{number % 3}", f"n{number % 3}") for number in range(40)]
    for side, own in zip(sides, (rows, rows[::-1]), strict=True):
        side.execute("CREATE TABLE copied (id INT, name TEXT, note TEXT)")
        side.insert("copied", own)
    project.configure(*sides, CHECK | {"key": ["id", "name"]})
    assert [result.verdict for result in project.run()] == ["ok"]


def test_few_long_cells_are_held_at_once_even_after_many_short_ones(project, new_file_database):
    sides = new_file_database("sqlite"), new_file_database("sqlite")
    megabyte = 2**20
    for side in sides:
        side.execute("CREATE TABLE copied (id INTEGER PRIMARY KEY, note TEXT)")
        side.insert("copied", [(n, "x" * (megabyte if n > 600 else 1)) for n in range(640)])
    project.configure(*sides, CHECK)
    # The first run loads the modules, which are not to be weighed.
    project.run()
    sides[1].execute("UPDATE copied SET note = note || 'y'")
    tracemalloc.start()
    try:
        (result,) = project.run()
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.rows_differing == 640
    assert most < 30 * megabyte
