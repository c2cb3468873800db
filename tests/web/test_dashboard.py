"""What the pages say."""

import pytest

import rowcall
from tests.support.copies import DATED, NIGHT, create_copies
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders
from tests.support.project import at
from tests.support.web import MARCH_4, THREE_DAYS, eventually, serve_fixture, short_day_fixture  # noqa: F401

EQUAL = {MARCH_1: 5, MARCH_2: 6, MARCH_3: 7}
UNVERIFIED = "Some data could not be verified"
ALL_KEYS = "Download all keys"


@pytest.fixture
def equal_orders(project, source, target):
    for side in (source, target):
        create_orders(side, EQUAL)
    project.configure(source, target, THREE_DAYS)


@pytest.mark.usefixtures("equal_orders")
class TestTheHeadline:
    def test_says_complete_with_the_days_that_it_means(self, project, serve):
        project.run(clock=MARCH_4)
        assert (
            "The data is complete through March 3 "
            f"The one check agrees on every day from {MARCH_1} through {MARCH_3}."
        ) in serve().words("/")

    def test_of_an_empty_audit_is_not_complete(self, serve):
        site = serve()
        assert f"{UNVERIFIED} 1 check: 1 not counted up to date." in site.words("/")
        assert "Last full run never" in site.words("/")
        assert "Never counted" in site.words("/day", check="orders", day=MARCH_1)
        assert "Nothing was counted" in site.words("/check", name="orders")

    def test_is_not_complete_while_a_day_between_two_others_was_skipped(self, project, serve):
        for day in (MARCH_1, MARCH_3):
            project.run(day, clock=MARCH_4)
        site = serve()
        assert UNVERIFIED in site.words("/")
        (status,) = site.get("/api/status").json()["checks"]
        assert (status["verdict"], status["days_behind"]) == (None, 1)
        project.run(MARCH_2, clock=MARCH_4)
        assert "complete through March 3" in site.words("/")

    @pytest.mark.parametrize("day", ["2023-03-01", "2024-02-20"])
    def test_minds_no_gap_that_no_run_would_count(self, project, source, target, serve, day):
        since = "2024-03-01" if day > "2024" else "2023-01-01"
        quiet = THREE_DAYS | {"allow_empty": True, "volume": "off"}
        project.configure(source, target, quiet)
        project.run(day, clock=MARCH_4)
        project.configure(source, target, quiet | {"since": since})
        project.run(clock=MARCH_4)
        assert "complete through March 3" in serve().words("/")

    @pytest.mark.parametrize("check", [THREE_DAYS, {"table": "orders"}], ids=["dated", "whole"])
    def test_stops_being_complete_when_a_run_is_missed(self, project, source, target, serve, check):
        project.configure(source, target, check)
        project.run(clock=MARCH_4)
        assert "The data is complete" in serve(at("2024-03-05 01:59")).words("/")
        late = serve(at("2024-03-05 02:01")).words("/")
        assert UNVERIFIED in late
        assert late.startswith("The scheduler is not running")

    def test_is_not_complete_after_a_recount_that_failed(self, project, target, serve):
        project.run(clock=MARCH_4)
        target.execute("ALTER TABLE orders RENAME created_at TO other")
        project.run(MARCH_2, clock=at("2024-03-04 02:31"))
        site = serve()
        assert f"{UNVERIFIED} 1 check: 1 could not be counted." in site.words("/")
        assert "these counts are older" in site.words("/day", check="orders", day=MARCH_2)

    def test_is_not_complete_while_a_pattern_cannot_list(self, project, source, target, serve):
        project.configure(source, target, {"tables": "*"})
        site = serve()
        assert UNVERIFIED in site.words("/")
        project.run(clock=MARCH_4)
        assert "The data is complete The one check agrees." in site.words("/")
        target.path.write_text("This is no database. " * 100)
        project.run(clock=at("2024-03-04 02:31"))
        assert UNVERIFIED in site.words("/")

    def test_counts_rows_without_a_date(self, project, source, serve):
        source.insert("orders", [None])
        project.run(clock=MARCH_4)
        site = serve()
        assert "Some data is incomplete" in site.words("/")
        assert "Rows without a date failed" in site.words("/check", name="orders")


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb"])
def test_the_report_gives_each_day_one_fate(project, source, target, new_database, serve, engine):
    create_orders(source, EQUAL | {"2024-02-29": 1, "2024-01-01": 1})
    create_orders(target, {MARCH_1: 5})
    project.configure(source, target, ORDERS | {"lookback": 4}, audit=new_database(engine))
    project.run(clock=MARCH_4)
    project.run("2024-01-01", clock=MARCH_4)
    add_orders(target, MARCH_2, 6)
    site = serve(at("2024-03-04 02:31"))
    site.finished(site.post("/api/runs", json={"date": MARCH_2}))
    site.post("/accept", data={"check": "orders", "day": MARCH_3, "note": "Known"})
    assert rowcall.status(clock=MARCH_4)[0].failed == ["2024-01-01", "2024-02-29", "history"]
    assert (
        "Days of all checks 30 Without a date 1 Right first time 1 Healed 1 Redefined 0 "
        "Accepted 1 Open 2 Expired 0 Never verified 26"
    ) in site.words("/report")


@pytest.mark.parametrize(
    ("asked", "id_type", "show_values", "is_offered"),
    [
        ({}, "int", False, False),
        ({}, "int", True, False),
        ({"key": "auto"}, "int", False, False),
        ({"compare": "all"}, "int", False, False),
        ({"key": "auto", "compare": "all"}, "int", False, False),
        ({"compare": "all"}, "int", True, True),
        ({"key": "id"}, "int", False, True),
        ({"key": "auto"}, "INTEGER PRIMARY KEY", False, True),
        ({"key": "auto", "compare": "all"}, "INTEGER PRIMARY KEY", False, True),
    ],
)
def test_all_keys_are_offered_only_where_they_can_be_listed(
    project, source, target, serve, asked, id_type, show_values, is_offered
):
    create_copies(source, target, id_type=id_type)
    target.execute("DELETE FROM orders WHERE id = 21")
    project.configure(source, target, DATED | asked, show_values=show_values)
    project.run(clock=NIGHT)
    site = serve(NIGHT)
    day = site.get("/day", params={"check": "orders", "day": MARCH_2})
    assert (ALL_KEYS in day.text) == is_offered
    explanation = explained(site, site.press(day, ALL_KEYS if is_offered else "Explain"))
    if is_offered:
        assert "missing,21," in site.follow(explanation, ALL_KEYS).text
    else:
        assert ALL_KEYS not in explanation.text


def test_a_borrowed_primary_key_is_offered_once_explain_has_found_it(
    project, source, target, serve
):
    create_copies(source, target, id_type="INTEGER PRIMARY KEY")
    target.execute("DELETE FROM orders WHERE id = 21")
    project.configure(source, target, DATED)
    project.run(clock=NIGHT)
    site = serve(NIGHT)
    page = site.get("/day", params={"check": "orders", "day": MARCH_2})
    for button in ("Explain", ALL_KEYS):
        page = explained(site, site.press(page, button))
    assert "missing,21," in site.follow(page, ALL_KEYS).text


def explained(site, waiting):
    path = waiting.url.removeprefix(site.url)
    return eventually(lambda: 'content="1"' not in (page := site.get(path)).text and page)
