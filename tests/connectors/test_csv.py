"""A CSV file gives the count of the clean one, or an error that names it and the cause."""

import gzip
import json

import pytest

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
    "long row": ("id,name\n1,a,x\n2,b\n", "line 2"),
    "total": ("id,price\n1,2\n2,3\nTotal,5\n", "total"),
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
    assert "cut off" in read(whole[:-10], "csv.gz").detail
