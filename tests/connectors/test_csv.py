"""A CSV file gives the count of the clean one, or an error that names it and the cause."""

import gzip
import json
import tracemalloc
from decimal import Decimal
from itertools import cycle

import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.files import compare, export, write
from tests.support.lakes import compared_with
from tests.support.project import READ_APART

DAY = "2026-05-01"
TWO_ROWS = {
    "plain": "id,name\n1,a\n2,b\n",
    "no last line break": "id,name\n1,a\n2,b",
    "semicolons and decimal commas": "id;price\n1;1,5\n2;2,5\n",
    "tabs": "id\tname\n1\ta, b\n2\tc\n",
    "pipes": "id|name\n1|a\n2|b\n",
    "BOM and CRLF": "\ufeffid,name\r\n1,a\r\n2,b\r\n",
    "CR": "id,name\r1,a\r2,b\r",
    "blank lines and empty rows": "\nid,name\n\n1,a\n,\n2,b\n\n",
    "line breaks in quotes": 'id,name\n1,"a\n\n3,b"\n2,"c ""d"""\n',
    "repeated header": "id,name\n1,a\nid,name\n2,b\n",
    "Excel's sep line": "sep=;\nid;name\n1;a\n2;b\n",
    "quoted header": '"id";"name, full"\n"1";"a"\n"2";"b"\n',
    "text only": "name,city\nAda,London\nBo,Oslo\n",
    "one column": "id\n1\n2\n",
    "one column with a semicolon": "name\na;b\nc\n",
    "one column with a NULL": 'name\n""\nc\n',
    "years as names": "country,2023,2024\nDE,1,2\nFR,3,4\n",
    "NULL words first": "name,age\nAda,NA\nBo,31\n",
    "blanks and dashes first": "name,age,size\nAda,,-\nBo,31,2\n",
    "index of a data frame": ",name,age\n0,Ada,30\n1,Bo,31\n",
    "trailing delimiters": "id,name,\n1,a,\n2,b,\n",
    "a company named Total": "name,price\nShell,3\nTotal,4\n",
    "a company that starts with Total, and a gap": "name,price\nShell,3\nTotal Energies,\n",
    "a postcode with letters first": "postcode\nEC1A\n10115\n",
    "postcodes": "home,work,shop\nEC1A,10115,75001\n10117,10115,75002\n",
    "mixed line endings": "id,name\r\n1,a\n2,b\r\n",
    "a line break in the header": 'id,"first\nname"\r\n1,a\r\n2,b\r\n',
    "lines of spaces": "  \nid,name\n \n1,a\n\t\n2,b\n ",
    "one column with blank lines": "id\n\n1\n \n2\n\n",
    "a delimiter only after the header": "id,name,\n1,a\n2,b\n",
    "a delimiter only after the rows": "id,name\n1,a,\n2,b, \n",
    "joined files with BOMs": '\ufeff"id","name"\n1,a\n\ufeff"id","name"\n2,b\n',
    "a space before each quote": 'id, "name, full"\n1, "a, b"\n2, "c"\n',
    "inches": 'id,name\n1,5" disk\n2,b\n',
    "a last value that ends like a total": 'id,note\n1,a\n2,"b\nTotal,5"\n',
    "a last row that starts with sum": "code,note\n1,a\nsummer,b\n",
}
REFUSED = {
    "title": ("Orders\nid,name\n1,a\n2,b\n", "skip_rows"),
    "padded title": ("Orders,\nid,name\n1,a\n2,b\n", "skip_rows"),
    "title with a comma": ("Orders, May\nid,name\n1,a\n2,b\n", "skip_rows"),
    "units": ("id,price\n,(EUR)\n1,2\n2,3\n", "units"),
    "no header": ("1,a\n2,b\n", "header: false"),
    "no header above years": ("a,2023,2024\nb,2020,2022\n", "header: false"),
    "two delimiters": ("a,b;c\nd,e;f\n", "set delimiter"),
    "open quote": ('id,name\n1,a\n2,"b\n', "quote"),
    "short row": ("id,name\n1,a\n2\n", "line 3"),
    "short row below a title's lines": ("\n\nid,name\n1,a\n2\n", "line 5"),
    "short row far down": ("id,name\n" + "1,a\n" * 70_000 + "2\n3,c\n", "line 70002"),
    "open quote far down": ("id,name\n" + "1,a\n" * 70_000 + '2,"b\n3,c\n', "line 70002"),
    "long row": ("id,name\n1,a,x\n2,b\n", "line 2"),
    "total": ("id,price\n1,2\n2,3\nTotal,5\n", "total"),
    "total with more words": ("region,name,amount\neu,a,1\nus,b,2\nTotal amount,,3\n", "total"),
    "total with a number": ("region,name\neu,a\nus,b\nTotal orders: 2,\n", "total"),
    "open quote in the middle": ('id,name\n1,a\n2,"b\n3,c\n4,d\n', "line 3"),
    "total under text": ("id,name,price\nA1,a,2\nA2,b,3\nTotal,,5\n", "total"),
    "total in a later column": ("id,name,price\n1,a,2\n2,b,3\n,Total,5\n", "total"),
    "a value like its only header": ("word\na\nword\n", "header: false"),
    "JSON": ('{"id": 1, "a": 2}\n{"id": 2, "a": 3}\n', "JSON"),
}


@pytest.fixture
def read(project):
    def result_of(content, suffix="csv", **keys):
        data = content.encode() if isinstance(content, str) else content
        (project.folder / f"{DAY}.{suffix}").write_bytes(data)
        side = {"files": "{date}." + suffix, **keys}
        check = {"name": "o", "source": side, "target": side}
        project.write(json.dumps({"checks": [check], "defaults": READ_APART}))
        (result,) = project.run(DAY)
        return result

    return result_of


@pytest.mark.parametrize("shape", TWO_ROWS)
def test_an_ordinary_file_is_counted_without_options(read, shape):
    result = read(TWO_ROWS[shape])
    assert (result.verdict, result.source) == ("ok", 2), result.detail


@pytest.mark.parametrize(("text", "rows"), [("", 0), ("id,name\n", 0), ("id,name\n1,a", 1)])
def test_the_shortest_files_are_counted(read, text, rows):
    assert read(text).source == rows


def test_a_first_quoted_comma_after_30000_rows_loses_no_row(read):
    assert read("id,name\n" + "1,a\n" * 30_000 + '2,"b,\nc"\n3,d\n').source == 30_002


@pytest.mark.parametrize("fault", REFUSED)
def test_a_doubtful_file_is_an_error_that_names_it_and_the_cause(read, fault):
    text, cause = REFUSED[fault]
    result = read(text)
    assert result.verdict == "error"
    assert f"{DAY}.csv" in result.detail
    assert cause in result.detail.partition(f"{DAY}.csv")[2]


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("Orders\n\nid,name\n1,a\n2,b\n", {"skip_rows": 2}),
        ("1,a\n2,b\n", {"header": False}),
        ("name,2024\na,1\nb,2\n", {"header": True}),
        ("word\na\nword\n", {"header": False, "skip_rows": 1}),
        ("a,b;c\nd,e;f\ng,h;i\n", {"delimiter": ";"}),
        ('"Orders\nid,name\n1,a\n2,b\n', {"skip_rows": 1}),
        ("id,price\n1,2\n2,3\nTotal,5\n\n", {"skip_footer": 1}),
        ("id,price\r\n1,2\r\n2,3\r\n\r\n2 rows\r\nEnd", {"skip_footer": 2}),
        ("id,price\n1,2\nTotal,5\n", {"skip_footer": 0}),
        ("name,size\nAda,big\nBo,2\n", {"skip_rows": 0}),
        ("<b>,size\na,1\nb,2\n", {"delimiter": ","}),
        ('id\tname\n1\t"Big" Tony\n2\t"\n', {"quote": "none"}),
        ("id,name\n1,'a, b'\n2,c\n", {"quote": "'"}),
        ('id,name\n1,"5\\", or 6"\n2,c\n', {"escape": "\\"}),
        ("id,name\n1,é\n2,b\n".encode("cp1252"), {"encoding": "cp1252"}),
        ("id,name\n1,é\n2,b\n".encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_a_key_settles_the_doubt(read, content, keys):
    assert read(content).verdict == "error"
    assert read(content, **keys).source == 2


def test_a_cut_off_gzip_file_is_an_error(read):
    whole = gzip.compress(b"id,name\n" + b"1,a\n" * 5000)
    assert read(whole, "csv.gz").source == 5000
    for lost in (1, 4, 8, 10, 30):
        assert "cut off" in read(whole[:-lost], "csv.gz").detail


def test_a_value_of_several_megabytes_is_read(read):
    assert read('id,note\n1,"' + "a\n" * 2_500_000 + '"\n2,b\n').source == 2


@pytest.mark.parametrize("rows_above", [0, 1000])
@pytest.mark.parametrize(
    ("piece", "times"),
    [("x", 17_000_000), ("é", 9_000_000), ("x" * 999 + "\n", 17_000)],
    ids=["one line", "in bytes only", "many lines"],
)
def test_a_row_of_over_16_mb_is_refused_with_its_line(read, rows_above, piece, times):
    text = "id,note\n" + "1,a\n" * rows_above + f'2,"{piece * times}"\n3,b\n'
    assert f"the row at line {rows_above + 2} is longer than 16 MB" in read(text).detail


def test_a_row_that_is_too_long_is_refused_before_it_is_all_in_memory(project):
    size = 200_000_000
    with open(project.folder / f"{DAY}.csv", "wb") as file:
        file.write(b"id,note\n1,")
        file.truncate(size)
    export(project, f"{DAY}.parquet")
    compare(project, "{date}.csv", "{date}.parquet")
    tracemalloc.start()
    try:
        (result,) = project.run(DAY)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "line 2 is longer" in result.detail
    assert peak < size / 2


def test_an_error_quotes_no_value_of_the_row(read):
    assert "Lovelace" not in read("id,name\n1,a\n2,Ada,Lovelace\n").detail


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("1;1.234,5\n2;0,25\n3;\n", {"decimal_mark": ","}),
        ("1;1 234,5\n2;,25\n3;\n", {"decimal_mark": ","}),
        ("1;1,234.5\n2;0.25\n3;\n", {"decimal_mark": "."}),
        ("1;1234.5\n2;0.25\n3;\\N\n", {"null_values": ["\\N", "NULL"]}),
    ],
)
@pytest.mark.parametrize("measure", [{"sums": "amount"}, {"key": "id", "compare": "all"}])
def test_a_key_says_how_numbers_and_nulls_are_spelt(project, text, keys, measure):
    rows = "FROM (VALUES (1, 1234.5), (2, 0.25), (3, NULL)) t(id, amount)"
    export(project, f"{DAY}.parquet", rows)
    write(project, f"{DAY}.csv", f"id;amount\n{text}")
    compare(project, "{date}.csv", "{date}.parquet", **measure)
    assert project.run(DAY)[0].verdict != "ok"
    compare(project, {"files": "{date}.csv", **keys}, "{date}.parquet", **measure)
    assert project.run(DAY)[0].verdict == "ok"


def test_a_point_is_no_decimal_mark_where_a_comma_is(read):
    assert "like '9.9'" in read("id;amount\n1;1.5\n", decimal_mark=",", sums="amount").detail


@pytest.mark.parametrize(
    "keys", [{"by": "note"}, {"where": "note IS NOT NULL"}, {"where": "note = ''"}]
)
def test_a_quoted_empty_value_is_not_null(project, new_database, keys):
    text, target = 'id,note\n1,""\n2,\n3,a\n', new_database("postgresql")
    write(project, "notes.csv", text)
    target.create("notes", {"id": "int", "note": "text"})
    with (
        target.connect() as session,
        session.cursor().copy("COPY notes FROM STDIN CSV HEADER") as c,
    ):
        c.write(text)
    check = {"name": "notes", "source": {"files": "notes.csv"}, "target": {"table": "notes"}}
    project.configure(target, target, check | keys)
    assert {result.verdict for result in project.run()} == {"ok"}


@pytest.mark.parametrize("keys", [{}, {"where": "note <> 'z'"}])
def test_a_loader_that_drops_a_values_own_spaces_is_found(project, keys):
    write(project, f"{DAY}.csv", "id,note\n1, a\n")
    export(project, f"{DAY}.parquet", "SELECT 1 AS id, 'a' AS note")
    compare(project, "{date}.csv", "{date}.parquet", key="id", compare="all", **keys)
    assert project.run(DAY)[0].cause == "values_differ"


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    notes=st.lists(st.text('ab ,;"\r\n\té', max_size=6), min_size=1, max_size=5),
    endings=st.lists(st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n \n"]), min_size=1),
    delimiter=st.sampled_from(",;\t|"),
)
def test_any_text_with_any_line_endings_is_read_as_it_was_written(
    project, notes, endings, delimiter
):
    quoted = ('"' + note.replace('"', '""') + '"' for note in notes)
    lines = [
        f'id{delimiter}"note{endings[-1]}text"',
        *(f"{n}{delimiter}{note}" for n, note in enumerate(quoted)),
    ]
    write(project, f"{DAY}.csv", "".join(a + b for a, b in zip(lines, cycle(endings))))
    table = pyarrow.table({"id": range(len(notes)), f"note{endings[-1]}text": notes})
    pyarrow.parquet.write_table(table, project.folder / f"{DAY}.parquet")
    compare(project, "{date}.csv", "{date}.parquet", key="id", compare="all")
    (result,) = project.run(DAY)
    assert (result.verdict, result.source) == ("ok", len(notes)), result.detail


@pytest.mark.usefixtures("slow")
def test_values_whose_own_lines_look_like_rows_are_read_in_a_large_file(read):
    assert read("id,note\n" + '1,"a\n2,b\n3,c\n4"\n' * 2_500_000).source == 2_500_000


@pytest.mark.parametrize("others", [1, 12, 70])
def test_an_open_quote_is_found_among_any_number_of_files(project, others):
    for number in range(others):
        write(project, f"{DAY}/{number}.csv", "id,name\n1,a\n")
    write(project, f"{DAY}/0-cut.csv", 'id,name\n1,a\n2,"b\n3,c\n')
    compare(project, "{date}")
    assert "0-cut.csv: a quote is left open" in project.run(DAY)[0].detail


@pytest.mark.parametrize(
    ("typed", "partner", "verdict"),
    [
        ("1.100", "'1.100'", "ok"),
        ("1.100", "'1100'", "failed"),
        ("1.100", "1100", "ok"),
        ("1,5E-7", "1.5e-7", "ok"),
        ("20260501", "DATE '2026-05-01'", "ok"),
    ],
)
def test_a_decimal_mark_applies_only_against_a_number(project, typed, partner, verdict):
    write(project, f"{DAY}.csv", f"id;x\n1;{typed}\n")
    export(project, f"{DAY}.parquet", f"SELECT 1 AS id, {partner} AS x")
    source = {"files": "{date}.csv", "decimal_mark": ","}
    compare(project, source, "{date}.parquet", key="id", compare="all")
    assert project.run(DAY)[0].verdict == verdict


# A text, the decimal that it stands for, and a near one.
NUMBERS = [
    ("1.50", "1.5", "15"),
    ("100", "100", "1"),
    ("100.", "100", "1"),
    ("-0.0500", "-0.05", "0.05"),
    (".5", "0.5", "5"),
    ("-0.00", "0", "NULL"),
    ("0E-10", "0", "NULL"),
    ("", "NULL", "0"),
    ('""', "NULL", "0"),
]
ODD_NUMBERS = [("1.5e10", "15000000000", "15"), ("+7", "7", "-7"), (" 7", "7", "70")]
NO_NUMBERS = [("007", "7"), ("1.0.0", "1"), ("1.5.", "1.5"), ("N", "NULL"), (".", "0")]


def against_decimals(project, mark, rows):
    lines = (f"{i};{typed.replace('.', mark or '.')}\n" for i, (typed, _) in enumerate(rows))
    write(project, f"{DAY}.csv", "id;x\n" + "".join(lines))
    values = ", ".join(f"({i}, CAST({n} AS DECIMAL(20, 4)))" for i, (_, n) in enumerate(rows))
    export(project, f"{DAY}.parquet", f"FROM (VALUES {values}) t(id, x)")
    source = {"files": "{date}.csv"} | ({"decimal_mark": mark} if mark else {})
    compare(project, source, "{date}.parquet", key="id", compare="all")


@pytest.mark.parametrize("mark", [None, ","])
def test_the_usual_numbers_are_hashed_as_decimals_are_and_none_is_fetched(
    project, mark, monkeypatch
):
    against_decimals(project, mark, [(typed, same) for typed, same, _ in NUMBERS])
    monkeypatch.delattr("rowcall.measure.equality.numbers.Number._read")
    assert project.run(DAY)[0].verdict == "ok"


@pytest.mark.parametrize("mark", [None, ","])
def test_a_text_equals_no_other_decimal_than_its_own(project, mark):
    wrong = [*NO_NUMBERS, *((typed, near) for typed, _, near in NUMBERS + ODD_NUMBERS)]
    against_decimals(project, mark, wrong + [(typed, same) for typed, same, _ in ODD_NUMBERS])
    listed = project.cli("explain", "orders", DAY, "--format", "csv").stdout.splitlines()[1:]
    assert set(listed) == {f"changed,{number}" for number in range(len(wrong))}


def test_amounts_that_are_padded_with_zeros_are_added_up(project):
    write(project, f"in/{DAY}.csv", "x\n007.10\n-0002\n000\n")
    compare(project, "in/{date}.csv", "out/{date}.csv", sums="x")
    for total, verdict in ("5.1", "ok"), ("5.2", "failed"):
        write(project, f"out/{DAY}.csv", f"x\n{total}\n0\n0\n")
        assert project.run(DAY)[0].verdict == verdict


def test_wide_files_get_the_memory_to_find_one_changed_cell(project, monkeypatch):
    # The real limit is reached at some 300 columns of 20,000 rows, which take many seconds.
    monkeypatch.setattr("rowcall.connectors.engines.files.MEGABYTES", 8)
    monkeypatch.setattr("rowcall.connectors.engines.files.MOST_NARROW_COLUMNS", 4)
    lines = [",".join(f"r{row}c{column}" for column in range(50)) for row in range(30)]
    write(project, "a.csv", "\n".join(lines))
    write(project, "b.csv", "\n".join(lines).replace("r7c25", "changed"))
    compare(project, "a.csv", "b.csv", key="r0c0", compare="all")
    (result,) = project.run()
    assert result.verdict == "failed"
    assert [difference.column for difference in result.columns] == ["r0c25"]
    assert "r7c0 r0c25 r7c25 changed" in " ".join(project.cli("explain", "orders").stdout.split())


@pytest.mark.parametrize("last", ["0.25", "0.125", "12345678901234567890.5", "+.5"])
def test_a_decimal_far_down_may_have_more_digits_than_the_first(project, last):
    write(project, f"{DAY}.csv", "id,x\n" + "1,0.50\n" * 5000 + f"1,{last}\n")
    rows = f"SELECT 1 AS id, if(i = 0, 2500 + {last}, 0) AS x FROM range(5001) t(i)"
    export(project, f"{DAY}.parquet", rows)
    compare(project, "{date}.csv", "{date}.parquet", sums="x")
    assert project.run(DAY)[0].verdict == "ok"


@pytest.mark.parametrize(
    "written",
    [
        ["9" * 38, "-" + "9" * 38, "0", "+5."],
        ["." + "9" * 38, "-.5", "+.25", "." + "0" * 37 + "1"],
        ["-" + "9" * 37 + ".9", "7", "-0.0"],
        ["0.14285714285714285", "-0.00000000000000001", "71428.42857142857", " 12.5 ", ""],
    ],
)
def test_long_decimals_keep_every_digit(project, written):
    write(project, "a.csv", "id,x\n" + "".join(f"{i},{x}\n" for i, x in enumerate(written)))
    numbers = [Decimal(x) if x else None for x in written]
    rows = pyarrow.table({"id": range(len(written)), "x": numbers})
    compared_with(project, rows, {"files": "a.csv", "where": "x IS NULL OR x = x"})
    assert project.run()[0].verdict == "ok"
