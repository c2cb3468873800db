"""Nothing in a `query` or a `where` can start a second statement, and good SQL is not refused."""

import pytest

from rowcall.config import load_config
from rowcall.errors import ConfigError
from tests.support.orders import MARCH_1, ORDERS, create_orders

WRITE = "COMMIT; DELETE FROM orders; COMMIT"
URLS = {
    "postgresql": "postgresql://db.invalid/x",
    "mysql": "mysql://db.invalid/x",
    "mssql": "mssql://db.invalid/x",
    "snowflake": "snowflake://account.invalid/x",
    "bigquery": "bigquery://project/x",
    "databricks": "databricks://db.invalid",
    "clickhouse": "clickhousedb://db.invalid/x",
    "redshift": "redshift://db.invalid/x",
    "other": "oracle://db.invalid/x",
}


@pytest.mark.parametrize(
    "arguments", [["run", "--date", MARCH_1], ["run", "--dry-run"], ["doctor"]]
)
@pytest.mark.parametrize(
    "side",
    [
        {"query": f"SELECT * FROM orders) q; {WRITE}; SELECT * FROM (SELECT * FROM orders"},
        {"query": f"SELECT * FROM orders; {WRITE}"},
        {"where": f"1 = 1)) q; {WRITE}; SELECT * FROM (SELECT 1 WHERE (1 = 1"},
    ],
)
def test_a_second_statement_is_refused_with_its_line(
    project, new_database, target, side, arguments
):
    shop = new_database("postgresql")
    create_orders(shop, {MARCH_1: 1})
    project.configure(shop, target, ORDERS | {"source": side})
    outcome = project.cli(*arguments)
    [key] = side
    assert (outcome.exit_code, f": {key} has a " in outcome.stderr) == (2, True)
    assert key in project.path.read_text().splitlines()[int(outcome.stderr.split(":")[1]) - 1]
    assert shop.rows("SELECT COUNT(*) FROM orders") == [(1,)]


def test_postgresql_takes_one_statement_even_where_it_reads_backslashes_otherwise(
    project, new_database, target
):
    shop = new_database("postgresql")
    for side in (shop, target):
        create_orders(side, {MARCH_1: 1})
    shop.execute(f"ALTER DATABASE {shop.name} SET standard_conforming_strings = off")
    query = rf"SELECT '\'' AS a) q; {WRITE}; SELECT * FROM (SELECT 1 AS a -- '"
    project.configure(shop, target, ORDERS | {"source": {"query": query}})
    [result] = project.run(MARCH_1)
    assert 'syntax error at or near ";"' in result.detail
    assert shop.rows("SELECT COUNT(*) FROM orders") == [(1,)]


@pytest.mark.parametrize(
    ("engine", "where"),
    [
        *((engine, "a = 1) DELETE FROM orders SELECT (1") for engine in URLS),
        *((engine, "a = 1 /* open") for engine in URLS),
        *((engine, "a = 'open") for engine in URLS),
        ("other", "a IN (1, 2"),
        ("postgresql", r"a = '\') ; --'"),
        ("postgresql", r"a = E'\'') ; --'"),
        ("postgresql", r"a = date'\') ; --'"),
        ("postgresql", "a = $x$'$x$) ; --'"),
        ("postgresql", "a = 1 /* /* */ ' */) ; --'"),
        ("postgresql", "a = 1 --\r) ;(1"),
        ("mysql", "a = 1 /*! ) INTO OUTFILE 'x' */"),
        ("mysql", "a = 1 --1) OR (1"),
        ("mysql", "a = 1 # '\n) OR (1 # '"),
        ("mssql", "[a'] = 1) DELETE t SELECT (1 --'"),
        ("snowflake", "a = 1 // '\n) ; (1 // '"),
        ("bigquery", 'a = """ " """) ; (1 -- "'),
        ("databricks", r"a = r'\') ; (1 -- '"),
        ("clickhouse", r"`a\`` = 1) ; (1 -- `"),
        ("redshift", r"a = '\'') ; (1 -- '"),
    ],
)
def test_no_quote_or_comment_hides_the_way_out(project, target, engine, where):
    project.configure(URLS[engine], target, ORDERS | {"source": {"where": where}})
    with pytest.raises(ConfigError, match="where has a"):
        load_config(project.path)


OWN_SPELLINGS = {
    "postgresql": r"E'\');' = $a$');$a$ AND '\' <> '' /* /* ; */ ) */",
    "duckdb": r"E'\');' = $a$');$a$ AND '\' <> '' /* /* ; */ ) */",
    "mysql": r"""'\');' <> "\");" # it's )""",
    "mariadb": r"""'\');' <> "\");" # it's )""",
    "sqlite": r"'\' <> (SELECT 'a' AS [it's);])",
}


@pytest.mark.engine_suite
def test_brackets_and_semicolons_in_text_and_comments_are_only_text(project, database):
    create_orders(database, {MARCH_1: 2})
    own = OWN_SPELLINGS.get(database.engine, "1 = 1")
    where = f"');' <> '(' /* it's; ) */ AND {own}\n-- nor this one's );\n;"
    project.configure_alone(database, ORDERS | {"source": {"where": where}})
    [result] = project.run(MARCH_1)
    assert result.detail == "Both sides have 2 rows."
