"""JSON Lines as loaders write it give the rows of the clean file, or an error with the line."""

import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.files import compare, write
from tests.support.lakes import assert_has, compared_with
from tests.support.project import by_day
from tests.support.value_types import with_unusual_settings

ONE, TWO = '{"id": 1, "name": "é"}', '{"id": 2, "name": null}'
TWO_ROWS = pa.table({"id": [1, 2], "name": ["é", None]})
VARIANTS = {
    "plain": f"{ONE}\n{TWO}\n",
    "no last line break": f"{ONE}\n{TWO}",
    "CRLF": f"{ONE}\r\n{TWO}\r\n",
    "CR": f"{ONE}\r{TWO}\r",
    "BOM": f"\ufeff{ONE}\n{TWO}\n",
    "joined files with BOMs": f"\ufeff{ONE}\n\ufeff{TWO}\n",
    "blank lines and spaces": f"\n \t{ONE} \n  \n\r\n{TWO}\n\n",
    "keys in another order": f'{{"name": "é", "id": 1}}\n{TWO}\n',
    "a missing key": f'{{"id": 2}}\n{ONE}\n',
    "a key in another case": f'{{"ID": 1, "Name": "é"}}\n{TWO}\n',
    "escapes": f'{{"\\u0069d": 1, "name": "\\u00e9"}}\n{TWO}\n',
    "numbers as strings": f'{{"id": "1", "name": "é"}}\n{TWO}\n',
}
REFUSED = {
    "cut off": (f'{ONE}\n\n{{"id": 2, "name": "Lovel', "line 3 is cut off"),
    "cut off far down": (f"{ONE}\n" * 30_000 + f'{{"id": 2,\n{TWO}\n', "line 30001 is cut off"),
    "two objects on a line": (f"{ONE}{TWO}\n", "line 1"),
    "one array": (f"[{ONE},\n{TWO}]\n", "one JSON object on each line"),
    "an indented object": ('{\n  "id": 1\n}\n', "line 1"),
    "a list": (f'{ONE}\n["Lovelace"]\n', "line 2"),
    "null": (f"{ONE}\nnull\n", "line 2"),
    "a footer": (f"{ONE}\n1 row of Lovelace\n", "line 2"),
    "a key twice": (f'{ONE}\n{{"id": 2, "id": 3}}\n', "line 2 has a key twice"),
    "half of a character": (f'{ONE}\n{{"id": 2, "name": "\\ud83d"}}\n', "line 2 has half"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_it_is_written_has_the_rows_of_the_clean_one(project, variant):
    write(project, "orders.jsonl", VARIANTS[variant])
    assert_has(project, "orders.jsonl", TWO_ROWS)


@pytest.mark.parametrize("name", ["a.ndjson", "a.json", "a.JSONL.gz", "firehose-1", "firehose.gz"])
def test_a_file_is_known_by_its_name_or_by_its_bytes(project, name):
    data = VARIANTS["BOM"].encode()
    (project.folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert_has(project, name, TWO_ROWS)


def test_another_encoding_must_be_named(project):
    (project.folder / "orders.jsonl").write_bytes(VARIANTS["CRLF"].encode("utf-16"))
    compare(project, "orders.jsonl")
    assert "name its encoding" in project.run()[0].detail
    assert_has(project, {"files": "orders.jsonl", "encoding": "utf-16"}, TWO_ROWS)


@pytest.mark.parametrize("fault", REFUSED)
def test_a_bad_line_is_an_error_that_names_the_file_and_the_line(project, fault):
    text, words = REFUSED[fault]
    write(project, "in/good.jsonl", ONE)
    write(project, "in/odd.jsonl", text)
    compare(project, "in", key="id")
    (result,) = project.run()
    assert result.verdict == "error"
    assert words in result.detail.partition("odd.jsonl")[2]
    assert "Lovel" not in result.detail


def test_a_cut_off_packed_file_is_an_error(project):
    (project.folder / "a.jsonl.gz").write_bytes(gzip.compress(VARIANTS["plain"].encode())[:-8])
    compare(project, "a.jsonl.gz")
    assert "a.jsonl.gz is cut off" in project.run()[0].detail


def test_a_key_that_first_comes_far_down_is_a_column(project):
    lines = [f'{{"id": {number}}}\n' for number in range(30_000)]
    write(project, "in.jsonl", "".join(lines) + '{"id": -1, "a/b~c.d": "late"}')
    write(project, "out.jsonl", "".join(lines) + '{"id": -1, "a/b~c.d": "other"}')
    compare(project, "in.jsonl", "out.jsonl", key="id", compare="all")
    assert by_day(project.run(), "cause") == {"total": ("values_differ",)}


@pytest.mark.parametrize(("note", "verdict"), [(None, "ok"), ("", "failed")])
def test_a_key_that_no_line_has_is_null(project, note, verdict):
    write(project, "orders.jsonl", '{"id": 1}')
    rows = pa.table({"id": [1], "note": pa.array([note], pa.string()), "n": pa.nulls(1, pa.int8())})
    compared_with(project, rows, "orders.jsonl")
    assert project.run()[0].verdict == verdict


@pytest.mark.parametrize("keys", [{}, {"sums": ["n"]}], ids=["compared", "summed too"])
@pytest.mark.parametrize(
    ("written", "near"),
    [
        ("12345678901234567890123456789", "12345678901234567890123456788"),
        ("10000000000000000.01", "10000000000000000.02"),
        ("-0.12345678901234567890123", "-0.12345678901234567890124"),
        ("0.0000001", "0.0000002"),
        ("1234567890123.0001", "1234567890123.0002"),
        ("1000000000000000000000.5", "1000000000000000000000.6"),
        ("-10000000000000000000000000000.5", "-10000000000000000000000000000.6"),
    ],
)
def test_a_number_keeps_every_digit(project, written, near, keys):
    note = f"{written}, {written}]"
    compared_with(
        project, pa.table({"id": [1], "n": [Decimal(written)], "note": [note]}), "*.jsonl", **keys
    )
    for number, verdict in ((written, "ok"), (near, "failed")):
        write(project, "orders.jsonl", f'{{"id": 1, "n": {number} , "note": "{note}"}}')
        assert project.run()[0].verdict == verdict


@pytest.mark.parametrize(
    "written", ["1.2345678901234567890123E-7", "1.2345678901234567890123e25", f"{10**20}.1e-20"]
)
def test_so_does_one_with_an_exponent(project, written):
    write(project, "orders.jsonl", f'{{"id": 1, "n": {written}}}')
    assert_has(project, "orders.jsonl", pa.table({"id": [1], "n": [Decimal(written)]}))


def test_a_line_with_a_long_fraction_keeps_its_date(project):
    times = [
        '"2024-03-01 12:00:00"',
        r'"2024\u002d03-01 13:00:00"',
        '"2024-03-02 12:00:00"',
        "null",
    ]
    for name, last_digit in (("in.jsonl", 3), ("out.jsonl", 4)):
        amounts = [f"0.1234567890123456789012{digit}" for digit in (3, 3, last_digit, 3)]
        lines = map('{{"at": {}, "n": {}}}\n'.format, times, amounts)
        write(project, name, "".join(lines))
    compare(project, "in.jsonl", "out.jsonl", date_column="at", sums="n")
    found = by_day(project.run(start="2024-03-01", end="2024-03-02"), "verdict", "source")
    assert (found["2024-03-01"], found["2024-03-02"]) == (("ok", 2), ("failed", 1))


def test_nested_values_equal_structs_and_lists(project):
    lines = '"lines": [{"n": 1, "price": 0.123456789012345678901}]'
    write(project, "orders.jsonl", f'{{"id": 1, "to": {{"zip": "007", "city": "Oslo"}}, {lines}}}')
    line = {"price": Decimal("0.123456789012345678901"), "n": 1}
    rows = pa.table({"id": [1], "to": [{"city": "Oslo", "zip": "007"}], "lines": [[line]]})
    assert_has(project, "orders.jsonl", rows)
    compare(project, "orders.jsonl", where="(\"to\" ->> 'city') = 'Oslo'")
    assert project.run()[0].source == 1


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ("1.50", "1.5", "ok"),
        ("1", "1.0", "ok"),
        ('{"a": 1, "b": 2}', '{"b":2,"a":1}', "ok"),
        ('"1.10"', '"1.1"', "failed"),
        ('" a"', '"a"', "failed"),
        ('""', "null", "failed"),
        ('{"a": 1}', '"dark"', "failed"),
    ],
)
def test_two_files_are_compared_by_value_and_strings_stay_text(project, ours, theirs, verdict):
    write(project, "in.jsonl", f'{{"id": 1, "value": {ours}}}')
    write(project, "out.jsonl", f'{{"value": {theirs}, "id": 1}}')
    compare(project, "in.jsonl", "out.jsonl", key="id", compare="all")
    assert project.run()[0].verdict == verdict


@pytest.mark.parametrize("wrong_side", ["source", "target"])
def test_a_day_that_omits_a_key_is_judged_alike_when_it_is_run_alone(project, wrong_side):
    for day in (1, 2, 3):
        for side in ("source", "target"):
            coupon = "" if day == 1 and side != wrong_side else ', "coupon": 5'
            write(project, f"{side}/2024-03-0{day}.jsonl", f'{{"id": {day}{coupon}}}\n')
    write(project, "source/2024-03-04.jsonl", '{"id": 4, "cou')
    compare(project, "source/{date}.jsonl", "target/{date}.jsonl", key="id", compare="all")
    together = project.run(start="2024-03-01", end="2024-03-03")
    assert [result.verdict for result in together] == ["failed", "ok", "ok"]
    [alone] = project.run("2024-03-01")
    assert (alone.verdict, alone.columns) == ("failed", together[0].columns)


@pytest.mark.parametrize(
    ("address", "verdict"),
    [
        ('{"city": "Oslo"}', "ok"),
        ('{"city": "Oslo", "floor": null}', "ok"),
        ('{"city": "Oslo", "floor": 0}', "failed"),
        ('{"floor": null}', "failed"),
    ],
)
def test_an_object_may_omit_the_member_that_a_struct_has_as_null(project, address, verdict):
    struct = pa.struct([("city", pa.string()), ("floor", pa.int64())])
    rows = pa.table({"id": [1], "address": pa.array([{"city": "Oslo"}], struct)})
    write(project, "orders.jsonl", f'{{"id": 1, "address": {address}}}\n')
    compared_with(project, rows, "orders.jsonl")
    assert project.run()[0].verdict == verdict


def differing_ids(project):
    """Gives the rows that `explain` lists, which must be none if and only if a run is ok."""
    (result,) = project.run()
    assert result.verdict in ("ok", "failed"), result.detail
    listed = project.cli("explain", "orders", "total", "--format", "csv").stdout.splitlines()[1:]
    assert bool(listed) == (result.verdict == "failed")
    return sorted(int(line.removeprefix("changed,")) for line in listed)


def write_values(project, name, values):
    lines = (f'{{"id": {number}, "value": {value}}}\n' for number, value in enumerate(values))
    write(project, name, "".join(lines))


def against_a_table(project, database, type_name, stored, side="target", **keys):
    database.execute(f"CREATE TABLE orders (id INT PRIMARY KEY, value {type_name})")
    rows = (f"({number}, {value})" for number, value in enumerate(stored))
    database.execute(f"INSERT INTO orders VALUES {', '.join(rows)}")
    sides = {"source": {"table": "orders"}, "target": {"table": "orders"}}
    sides[side] = {"files": "orders.jsonl"}
    check = {"name": "orders", **sides, "key": "id", "compare": "all", **keys}
    project.configure(database, database, check)


# What the column holds, and what the line does.
SAME_JSON = [
    ('"dark"', '"dark"'),
    ('"123"', '"123"'),
    ('""', '""'),
    ('"null"', '"null"'),
    (r'"é \"a\"\n"', r'"\u00e9 \"a\"\n"'),
    ("123", "123.0"),
    ("true", "true"),
    ("false", "false"),
    ("null", "null"),
    (None, "null"),
    ('{"a": "1", "b": 2}', '{"b": 2, "a": "1"}'),
    ('{"a": 1}', r'"{\"a\": 1}"'),
    ('"[1]"', '"[1]"'),
    ('[1, "a", null]', '[1.0,"a",null]'),
]
OTHER_JSON = [
    ("123", '"123"'),
    ('"123"', "123"),
    ("true", '"true"'),
    ('"true"', "true"),
    ("null", '"null"'),
    ('"null"', "null"),
    ('"dark"', r'"\"dark\""'),
    ('"[1]"', "[1]"),
    ('{"a": 1}', '{"a": "1"}'),
    ("[1, 2]", "[2, 1]"),
    (None, '"null"'),
    ('""', "null"),
]
LONG_FRACTION = "0.12345678901234567890123"


def as_literal(text):
    return f"'{text}'" if text else "NULL"


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("engine", ["duckdb", "postgresql", "mariadb", "mysql"])
def test_against_json_a_value_keeps_its_type(project, new_database, engine, side):
    # MySQL's JSON keeps a fraction as a double.
    fractions = [] if engine == "mysql" else [(LONG_FRACTION, LONG_FRACTION)]
    stored, written = zip(*OTHER_JSON, *SAME_JSON, *fractions, strict=True)
    write_values(project, "orders.jsonl", written)
    type_name = "jsonb" if engine == "postgresql" else "JSON"
    against_a_table(project, new_database(engine), type_name, map(as_literal, stored), side)
    assert differing_ids(project) == list(range(len(OTHER_JSON)))


def as_the_tables_reader(database):
    return database.add_reader("secret", ["orders"]).replace("@", ":secret@")


@pytest.mark.parametrize("log_in", [as_the_tables_reader, with_unusual_settings])
def test_the_json_of_mariadb_is_known_whatever_the_grants_and_modes(project, new_database, log_in):
    database = new_database("mariadb")
    database.create("orders", {"id": "int", "value": "JSON"}, [(0, '"dark"'), (1, "123")])
    write_values(project, "orders.jsonl", ['"dark"', '"123"'])
    sides = {"source": {"table": "orders"}, "target": {"files": "orders.jsonl"}}
    url = log_in(database)
    project.configure(url, url, {"name": "orders", **sides, "key": "id", "compare": "all"})
    assert differing_ids(project) == [1]


def test_a_reader_of_some_columns_unquotes_the_json_of_mariadb(project, new_database):
    database = new_database("mariadb")
    database.execute("CREATE TABLE orders (id INT PRIMARY KEY, value JSON, hidden INT)")
    database.insert("orders", [(0, '"dark"', 0), (1, '"dark"', 0)])
    url = database.add_reader("secret", []).replace("@", ":secret@")
    database.execute(f"GRANT SELECT (id, value) ON orders TO {database.users[0]}")
    write_values(project, "orders.jsonl", ['"dark"', '"light"'])
    sides = {"source": {"table": "orders"}, "target": {"files": "orders.jsonl"}}
    unquoted = {"value": {"source_sql": "JSON_UNQUOTE(value)"}}
    check = {"name": "orders", **sides, "key": "id", "compare": "all", "columns": unquoted}
    project.configure(url, url, check)
    assert differing_ids(project) == [1]


@pytest.mark.parametrize(
    ("type_name", "stored", "written", "verdict"),
    [
        ("JSON", "123", "123", "ok"),
        ("JSON", "123", '"123"', "failed"),
        ("JSON", '"123"', "123", "failed"),
        ("JSON", '"dark"', '"dark"', "ok"),
        ("TEXT", "123", "123", "ok"),
        ("INT", "123", '"123"', "ok"),
    ],
)
def test_so_it_does_where_all_lines_have_one_type(
    project, new_database, type_name, stored, written, verdict
):
    write_values(project, "orders.jsonl", [written])
    against_a_table(project, new_database("duckdb"), type_name, [as_literal(stored)])
    assert project.run()[0].verdict == verdict


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize(
    ("engine", "type_name", "stored", "written"),
    [
        ("duckdb", "BLOB[]", "[from_hex('00ff')]", '["%s"]'),
        ("postgresql", "bytea[]", "ARRAY[decode('00ff', 'hex')]", '["%s"]'),
        (
            "duckdb",
            "STRUCT(name TEXT, data BLOB)",
            "{'name': 'ab', 'data': from_hex('00ff')}",
            '{"name": "ab", "data": "%s"}',
        ),
    ],
)
def test_nested_bytes_equal_their_base64(
    project, new_database, engine, type_name, stored, written, side
):
    write_values(project, "orders.jsonl", [written % "AP8=", written % "AP4="])
    against_a_table(project, new_database(engine), type_name, [stored, stored], side)
    assert differing_ids(project) == [1]


@pytest.mark.parametrize("keys", [{"key": "value"}, {"by": "value"}, {"key": []}], ids=str)
def test_json_can_name_the_rows(project, new_database, keys):
    values = ['"dark"', '"1"', "1", '{"a": 1}']
    write_values(project, "orders.jsonl", values)
    against_a_table(project, new_database("duckdb"), "JSON", map(as_literal, values), **keys)
    assert {result.verdict for result in project.run()} == {"ok"}


def test_objects_among_strings_are_compared_by_their_content(project):
    write_values(project, "in.jsonl", ['{"a": 1, "b": 2}', '"dark"', '{"a": 1}', '"1.10"'])
    write_values(project, "out.jsonl", ['{"b": 2, "a": 1}', '"dark"', '{"a": 2}', '"1.1"'])
    compare(project, "in.jsonl", "out.jsonl", key="id", compare="all")
    assert differing_ids(project) == [2, 3]


# A member's type and value, the strings that stand for it, and those that do not.
MEMBERS = [
    ("DECIMAL(30, 2)", "1.5", ["1.50", "1.5", "15E-1"], ["1.51", "01.50", "x"]),
    ("BIGINT", "9007199254740993", ["9007199254740993"], ["9007199254740992"]),
    ("DOUBLE", "NaN", ["NaN"], ["0"]),
    ("BOOLEAN", "true", ["true"], ["false"]),
    ("VARCHAR", "1.5", ["1.5"], ["1.50"]),
    ("DATE", "2026-05-01", ["2026-05-01", "2026-05-01T00:00:00Z"], ["2026-05-01T00:00:01"]),
    ("TIME", "10:00:00", ["10:00", "10:00:00.000"], ["10:00:01"]),
    (
        "TIMESTAMP",
        "2026-05-01 10:00:00",
        ["2026-05-01T10:00:00.000Z", "2026-05-01 10:00:00 UTC", "2026-05-01T10:00"],
        ["2026-05-01T10:00:00.001"],
    ),
    (
        "TIMESTAMPTZ",
        "2026-05-01 10:00:00.5+00",
        ["2026-05-01T12:00:00.500+02:00", "2026-05-01 12:00:00.5 +0200"],
        ["2026-05-01T10:00:00.5+02:00"],
    ),
    ("UUID", f"{'a' * 32}", ["AAAAAAAA-AAAA-AAAA-AAAA-AAAAAAAAAAAA"], ["a"]),
]


@pytest.mark.parametrize(("type_name", "value", "same", "other"), MEMBERS)
def test_a_string_inside_is_read_as_the_type_that_the_other_side_declares(
    project, new_database, type_name, value, same, other
):
    written = [
        json.dumps({"one": text, "many": [text], "named": {"1.0": text}, "note": "1.0"})
        for text in (*other, *same)
    ]
    write_values(project, "orders.jsonl", written)
    members = f"one {type_name}, many {type_name}[], named MAP(TEXT, {type_name}), note TEXT"
    stored = f"{{one: '{value}', many: ['{value}'], named: MAP {{'1.0': '{value}'}}, note: '1.0'}}"
    against_a_table(project, new_database("duckdb"), f"STRUCT({members})", [stored] * len(written))
    assert differing_ids(project) == list(range(len(other)))


def test_a_key_that_only_the_table_has_may_hold_the_null_of_json(project, new_database):
    write(project, "orders.jsonl", '{"id": 0}\n{"id": 1}\n')
    against_a_table(project, new_database("duckdb"), "JSON", ["'null'", "NULL"])
    assert project.run()[0].verdict == "ok"


def test_long_lines_get_the_memory_that_they_need(project):
    members = ", ".join(f'"field_{number}": {number}' for number in range(500))
    write(project, "in.jsonl", "".join(f'{{"id": {i}, {members}}}\n' for i in range(4200)))
    compare(project, "in.jsonl", key="id", compare=["field_7"])
    assert by_day(project.run(), "verdict", "source") == {"total": ("ok", 4200)}
