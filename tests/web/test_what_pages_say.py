"""What the pages say beside a verdict, and that they offer only what can be done."""

import csv
import io
import json
import re
from types import SimpleNamespace

import pytest

from rowcall.core.model.rules import Rules
from rowcall.views.trend import DayTotal, Mark, Point, Trend
from rowcall.web import charts
from tests.support.databases import utc
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders
from tests.support.project import at
from tests.support.web import (  # noqa: F401
    MARCH_4,
    THREE_DAYS,
    eventually,
    serve_fixture,
    short_day_fixture,
    words,
)

pytestmark = pytest.mark.usefixtures("slow")
LATER = at("2024-03-04 02:40")
KEYED = {"id": "text", "note": "text", "created_at": "date"}


def day_page(site, day=MARCH_2, check="orders"):
    return site.get("/day", params={"check": check, "day": day})


def rows_of(answer):
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))


def test_an_outage_leaves_a_whole_tables_failure_in_its_chart(project, source, target, serve):
    create_orders(source, {MARCH_1: 5})
    create_orders(target, {MARCH_1: 4})
    project.configure(source, target, {"table": "orders"})
    project.run(clock=MARCH_4)
    target.path.unlink()
    project.run(clock=LATER)
    site = serve(LATER)
    assert "2024-03-04: source 5, target 4, failed" in site.get("/check?name=orders").text
    assert [row["verdict"] for row in rows_of(site.get("/check.csv?name=orders"))] == ["failed"]


@pytest.mark.usefixtures("short_day")
class TestAShortDay:
    def test_a_range_has_its_days_and_no_history(self, serve):
        site = serve()

        def scopes(**asked):
            results = site.get("/api/results", params=asked).json()["results"]
            return [result["scope"] for result in results]

        assert scopes() == ["day"] * 3 + ["history"]
        for attempts in (False, True):
            assert scopes(**{"from": MARCH_1, "to": MARCH_3}, attempts=attempts) == ["day"] * 3
        assert [row["source"] for row in rows_of(site.get("/check.csv?name=orders"))] == list("567")

    def test_what_is_wrong_comes_before_the_settings(self, serve):
        said = serve().words("/check", name="orders")
        parts = "Now failed", "Rows are missing", "Run now", "Rows per day", "Schedule 0 2 * * *"
        assert sorted(parts, key=said.index) == list(parts)
        assert f"rowcall repair orders {MARCH_2}" in said
        assert "Source Target Failed Not counted" in said

    def test_a_lapsed_acceptance_an_edit_and_a_mute_are_told(self, project, source, target, serve):
        site = serve(LATER)
        site.press(day_page(site), "Accept", note="known", by="ana")
        assert "lapsed" not in words(day_page(site))
        target.execute("DELETE FROM orders WHERE rowid = 6")
        project.run(clock=at("2024-03-04 02:45"))
        lapsed = "The acceptance by ana of Mar 4, 02:40 UTC has lapsed: the "
        assert f"{lapsed}difference is no longer the one" in words(day_page(site))

        project.configure(source, target, THREE_DAYS | {"tolerance": "3 rows"})
        site.service.reload()
        assert f"{lapsed}check has changed since" in words(day_page(site))
        assert "not run yet tolerance was 0, and became 3 rows" in words(day_page(site))
        project.run(clock=at("2024-03-04 02:50"))
        site.press(site.get("/mute?check=orders"), "Mute", until="1h", note="reload", by="bo")
        said = words(day_page(site))
        assert "Its failure was redefined on Mar 4, 02:50 UTC" in said
        assert "Mar 4, 02:50 UTC tolerance was 0, and became 3 rows" in said
        assert "Muted until Mar 4, 03:40 UTC. Nothing is announced, as bo asked: “reload”" in said

    def test_an_accepted_day_that_is_repaired_has_healed(self, project, target, serve):
        site = serve(LATER)
        site.press(day_page(site), "Accept", note="known")
        add_orders(target, MARCH_2, 2)
        project.run(clock=at("2024-03-04 03:00"))
        assert "Its failure healed on Mar 4, 03:00 UTC" in words(day_page(site))

    def test_a_page_past_the_end_is_the_last(self, project, target, serve):
        add_orders(target, MARCH_2, 2)
        project.run(clock=LATER)
        site = serve(LATER)
        day = site.words("/day", check="orders", day=MARCH_2, attempts_page=9)
        assert day == words(day_page(site))
        assert "healed" in site.words("/incidents", past="true", of="orders", page=9)

    def test_a_bad_address_is_explained_in_plain_words(self, serve):
        site = serve()
        for days, problem in (("3", "at least 7"), ("999", "at most 366"), ("x", "a whole number")):
            assert f"days must be {problem}" in site.words("/check", name="orders", days=days)
        assert "name is missing" in site.words("/check")

    def test_a_filter_that_hides_a_match_says_so(self, serve):
        site = serve()
        hidden = site.get("/", params={"q": "ord", "show": "ok"})
        assert "The filter hides 1 check that this search finds" in words(hidden)
        assert "failed: Mar 2" in words(site.follow(hidden, "Remove the filter"))
        assert "No check matches" in site.words("/", q="other", show="ok")

    def test_30_days_have_30_dates(self, serve):
        assert f"from 2024-02-03 through {MARCH_3}" in serve().words("/report")

    def test_a_rerun_that_lost_the_audit_reads_interrupted_once_that_is_back(
        self, serve, monkeypatch
    ):
        monkeypatch.setattr("rowcall.audit.leases.LEASE_SECONDS", 0.5)
        site = serve(LATER)
        audit = site.service.config.path.parent / "rowcall.db"
        stored = []
        run_in_turn = site.service.run_in_turn

        def without_the_audit(reconciliation):
            site.service.audit.close()
            stored.append(audit.rename(audit.with_suffix(".away")))
            audit.mkdir()
            return run_in_turn(reconciliation)

        monkeypatch.setattr(site.service, "run_in_turn", without_the_audit)
        asked = {"check": "orders", "day": MARCH_2}
        page = "/" + site.post("/rerun", data=asked, allow_redirects=False).headers["Location"]
        eventually(lambda: stored and not site.background.progress_of_run)
        audit.rmdir()
        stored[0].rename(audit)
        eventually(lambda: "did not finish its work" in words(site.get(page)))


def test_a_fork_shows_the_hop_of_its_other_branch(project, source, target, serve):
    create_orders(source, {MARCH_3: 3})
    for table, rows in (("raw", 3), ("mart", 3), ("export", 2)):
        create_orders(target, {MARCH_3: rows}, table)
    stages = [{"name": name, "table": name} for name in ("orders", "raw", "mart", "export")]
    stages[-1]["after"] = "raw"
    chain = {"name": "sales", "date_column": "created_at", "lookback": 1, "stages": stages}
    project.configure(source, target, chain)
    names = {result.table for result in project.run(clock=MARCH_4)}
    site = serve()
    assert len(names) == 3
    for name in names:
        for said in (site.words("/check", name=name), words(day_page(site, MARCH_3, name))):
            assert "orders → raw: ok → mart: ok" in said
            assert "orders → raw: ok → export: failed" in said


def test_a_connection_is_muted_and_unmuted_from_its_incident(project, source, target, serve):
    create_orders(source, {MARCH_3: 3})
    project.configure(source, target, THREE_DAYS, THREE_DAYS | {"name": "again"})
    target.path.unlink()
    project.run(clock=MARCH_4)
    site = serve(LATER)

    def press(button, **typed):
        return words(site.press(site.follow(site.get("/incidents"), button), button, **typed))

    assert "connection target muted until Mar 4, 06:40" in press("Mute", until="4h", note="down")
    site.press(site.get("/unmute?check=again"), "Unmute")
    assert "1 of 2 checks muted until Mar 4, 06:40" in site.words("/incidents")
    assert "muted until" not in press("Unmute")


def test_keys_that_the_csv_has_changed_are_exact_in_json(project, source, target, serve):
    source.create("orders", KEYED, [("@user1", "a", MARCH_3), ("b", "private", MARCH_3)])
    target.create("orders", KEYED, [("b", "other", MARCH_3)])
    project.configure(source, target, ORDERS | {"key": "id", "compare": "all", "lookback": 1})
    project.run(clock=MARCH_4)
    site = serve()
    address = site.press(day_page(site, MARCH_3), "Download all keys").url.removeprefix(site.url)
    page = eventually(lambda: "apostrophe" in (answer := site.get(address)).text and answer)
    assert "'@user1" in site.follow(page, "Download all keys").text
    exact = site.follow(page, "The JSON").text
    assert {json.loads(line)["key"]["id"] for line in exact.splitlines()} == {"@user1", "b"}
    assert "private" not in exact


def test_no_button_is_offered_that_could_only_refuse(project, source, target, serve):
    for table in ("orders", "lost"):
        create_orders(source, {MARCH_2: 3, MARCH_3: 3}, table)
    create_orders(target, {MARCH_2: 3, MARCH_3: 2})
    dated = THREE_DAYS | {"since": MARCH_2}
    whole = {"table": "orders", "name": "whole"}
    project.configure(source, target, dated, dated | {"table": "lost"}, whole)
    project.run(clock=MARCH_4)
    site = serve()

    def buttons(check, day):
        return re.findall(">(Rerun|Count it|Explain)</button>", day_page(site, day, check).text)

    assert buttons("orders", MARCH_3) == buttons("whole", "total") == ["Rerun", "Explain"]
    assert buttons("orders", "2024-03-04") == ["Count it", "Explain"]
    assert (buttons("lost", "total"), buttons("lost", MARCH_3)) == (["Rerun"], ["Count it"])
    for check, day, why in (
        ("orders", "2024-03-05", "has not begun"),
        ("orders", MARCH_1, f"counted since {MARCH_2}"),
        ("orders", "total", "counted by day"),
        ("whole", "undated", "counted whole"),
        ("whole", MARCH_3, "counted whole"),
    ):
        assert buttons(check, day) == []
        assert why in words(day_page(site, day, check))


def test_rows_under_way_columns_left_out_and_retention(project, source, target, serve):
    rows = [(str(n), "a", MARCH_3) for n in range(9)]
    source.create("orders", KEYED, rows)
    target.create("orders", KEYED, rows[2:])
    check = ORDERS | {"key": "id", "compare": "all", "ignore_columns": ["note"], "lookback": 1}
    project.configure(source, target, check | {"grace": "6h", "source": {"retention": "90d"}})
    project.run(clock=MARCH_4)
    site = serve()
    assert "2 rows under way, the first due in 3h 30m" in site.words("/")
    said = site.words("/check", name="orders")
    assert "Now pending Rows under way 2 the first due Mar 4, 06:00 UTC" in said
    assert "Columns not compared: note." in said
    assert "Retention 90d the source may have purged the days up to Dec 5, 2023" in said
    assert "Under way 2 the first due Mar 4, 06:00 UTC" in words(day_page(site, MARCH_3))
    assert "past the source's retention of 90d" in words(day_page(site, "2023-12-05"))
    assert "retention" not in words(day_page(site, "2023-12-06"))


def test_the_ticks_of_a_chart_are_whole_rows():
    watched = SimpleNamespace(check=SimpleNamespace(rules=Rules()))
    for rows in range(200):
        point = Point(utc("2024-03-01").date(), Mark("failed"), DayTotal(rows, 0, rows))
        for chart in (charts.counts_chart, charts.difference_chart):
            ticks = [int(tick.label) for tick in chart(Trend(watched, [point], [])).y_ticks]
            assert ticks[-1] >= rows
