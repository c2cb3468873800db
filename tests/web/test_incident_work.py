"""The pages off the plain path: outages, old failures, long lists, actions on what is shown."""

import csv
import io
import re
from collections import Counter
from datetime import date, timedelta
from itertools import product
from random import Random

import pytest

import rowcall
from rowcall.core.days import days_between
from tests.support.databases import FileDatabase
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders
from tests.support.project import at
from tests.support.receivers import HttpReceiver
from tests.support.web import (  # noqa: F401
    MARCH_4,
    THREE_DAYS,
    eventually,
    serve_fixture,
    serving,
    short_day_fixture,
    words,
)

pytestmark = pytest.mark.usefixtures("slow")
LATER = at("2024-03-04 02:40")
DAYS = [str(day) for day in days_between(date(2024, 1, 1), date(2024, 3, 3))]
QUIET = ORDERS | {"volume": "off"}


def day_page(site, day=MARCH_2, check="orders"):
    return site.get("/day", params={"check": check, "day": day})


def failed(site):
    return {one["table"]: one["failed"] for one in site.get("/api/status").json()["checks"]}


def test_an_outage_is_named_and_hides_no_failure(project, target, short_day, serve):
    target.path.unlink()
    project.run(clock=LATER)
    site = serve(LATER)
    page = site.get("/")
    assert "The connection target cannot be used, and some data is incomplete" in words(page)
    assert "failed: Mar 2" in words(page) and "Mar 1, before the error" in words(page)
    assert f'title="{MARCH_2}: failed"' in page.text
    assert "orders" in site.words("/", show="failed")
    assert words(day_page(site, MARCH_1)).count("Error: could not be counted") == 1
    preview = site.follow(site.get("/incidents"), "Mute")
    assert "Mute 1 check on the connection target?" in words(preview)


def test_an_old_failure_is_told_from_last_night_and_has_its_year(project, source, target, serve):
    days = dict.fromkeys(["2023-12-01", MARCH_3], 5)
    create_orders(source, days)
    create_orders(target, days | {"2023-12-01": 3})
    project.configure(source, target, QUIET | {"allow_empty": True})
    project.run(start="2023-11-30", clock=MARCH_4)
    site = serve()
    page = site.words("/")
    assert "The latest data agrees, but some older data is incomplete" in page
    assert "oldest failed day is December 1, 2023" in page and "Nov 30, 2023" in page
    assert "Fri 2023-12-01 failed 5 3 -2 Rows are missing" in site.words("/check", name="orders")


def test_a_whole_table_has_a_trend_its_csv_and_a_mark_where_it_changed(
    project, source, target, serve
):
    for side in (source, target):
        create_orders(side, {MARCH_1: 1})
    for number, day in enumerate(DAYS):
        project.configure(source, target, {"table": "orders", "tolerance": f"{number // 50} rows"})
        for side in (source, target):
            add_orders(side, MARCH_1, 1)
        project.run(clock=at(f"{day} 02:00"))
    site = serve(at(f"{MARCH_3} 03:00"))
    for days, points in ((30, 30), (90, len(DAYS))):
        page = site.get("/check", params={"name": "orders", "days": days})
        download = site.follow(page, "Download CSV")
        rows = list(csv.DictReader(io.StringIO(download.content.decode("utf-8-sig"))))
        assert [int(row["source"]) for row in rows] == list(range(65 - points, 65))
        assert all(f"{r['checked_at'][:10]}: source {r['source']}," in page.text for r in rows)
    assert f'"orders-2023-12-05-to-{MARCH_3}.csv"' in download.headers["Content-Disposition"]
    assert "Definition changed Feb 20, 02:00 UTC" in words(page)
    assert "51 to 63 of 63" in words(site.follow(page, "Next"))


def test_long_lists_say_how_long_they_are_and_put_trouble_first(project, source, target, serve):
    rows = [(MARCH_3, f"r{n}") for n in range(80) for _ in range(200 if n == 79 else 2)]
    source.create("orders", {"created_at": "date", "region": "text"}, rows)
    target.create("orders", {"created_at": "date", "region": "text"}, rows[1:-100])
    with HttpReceiver() as chat:
        check = ORDERS | {"by": "region", "lookback": 1}
        project.configure(source, target, check, alerts=[chat.apprise_url])
        project.run(clock=MARCH_4)
    alert = chat.requests[0].json["message"]
    assert "source 358, target 257" in alert and "region='r79': 100 short" in alert
    site = serve()
    for number in range(60):
        load = {"table": "orders", "date": MARCH_3, "rows_in": 9, "batch": str(number)}
        site.post("/api/loads", json=load | {"rows_out": 9 - (number == 0)})
    day, check = day_page(site, MARCH_3), site.get("/check?name=orders")
    assert "Failed: rows are missing region='r79' 100 short" in words(day)
    for page in (day, check):
        assert "1 to 50 of 80" in words(page) and "1 to 50 of 60" in words(page)
        assert "region='r0'" in words(page) and f"{MARCH_3} 0 9 8 1" in words(page)
        assert "51 to 80 of 80" in words(site.follow(page, "Next"))


def test_segments_that_cancel_out_have_a_bar(project, source, target, serve):
    for side, region in ((source, "eu"), (target, "us")):
        side.create("orders", {"created_at": "date", "region": "text"}, [(MARCH_3, region)] * 8)
    project.configure(source, target, ORDERS | {"by": "region", "lookback": 1})
    project.run(clock=MARCH_4)
    differences = serve().get("/check?name=orders").text.partition("chart differences")[2]
    assert 'class="bar failed"' in differences and 'y="0.0" width' in differences


@pytest.mark.usefixtures("short_day")
class TestAccepting:
    def test_takes_only_the_difference_that_was_shown(self, project, target, serve):
        page = day_page(site := serve(LATER))
        target.execute("DELETE FROM orders WHERE rowid = 6")
        project.run(clock=LATER)
        refused = site.press(page, "Accept", note="two test orders")
        assert (refused.status_code, failed(site)) == (409, {"orders": [MARCH_2]})
        assert "6 3 -3" in words(refused) and 'value="two test orders"' in refused.text
        assert "Accepted: rows are missing" in words(site.press(refused, "Accept"))

    def test_twice_is_once_and_shows_when_and_by_whom(self, serve):
        page = day_page(site := serve(LATER))
        answers = [words(site.press(page, "Accept", note="known", by="ana")) for _ in range(2)]
        assert answers[0] == answers[1] and "accepted Mar 4, 02:40 UTC ana known" in answers[0]

    @pytest.mark.parametrize("path", ["/day", "/accept"])
    def test_a_form_from_before_a_take_back_is_outdated(self, serve, path):
        site = serve(LATER)
        old = site.get(path, params={"check": "orders", "day": MARCH_2})
        for _ in range(2):
            site.press(old, "Accept", note="known")
            assert failed(site) == {"orders": []}
            site.press(site.follow(day_page(site), "Take back"), "Take back", note="not known")
            refused = site.press(old, "Accept", note="known")
            assert (refused.status_code, failed(site)) == (409, {"orders": [MARCH_2]})
            old = refused

    def test_after_the_login_has_ended_keeps_the_note(self, serve):
        site = serve(LATER, token="secret")
        site.post("/login", data={"token": "secret"})
        page = day_page(site)
        site.cookies.clear()
        login = site.press(page, "Accept", note="a & b")
        preview = site.press(login, "Log in", token="secret")
        assert failed(site) == {"orders": [MARCH_2]} and 'value="a &amp; b"' in preview.text
        assert "accepted by the dashboard: a & b" in words(site.press(preview, "Accept"))

    def test_of_a_name_like_a_glob_leaves_the_others(self, project, source, target, serve):
        project.configure(source, target, *(THREE_DAYS | {"name": n} for n in ("ref*", "refunds")))
        project.run(clock=MARCH_4)
        site = serve(LATER)
        site.press(day_page(site, check="ref*"), "Accept", note="known")
        assert failed(site) == {"ref*": [], "refunds": [MARCH_2]}


def test_a_group_is_accepted_taken_back_muted_and_rerun_as_one(project, source, target, serve):
    short = DAYS[:30] + DAYS[40:43]
    for table in ("orders", "refunds"):
        create_orders(source, dict.fromkeys(DAYS, 3), table)
    create_orders(target, {day: 2 if day in short else 3 for day in DAYS[:-1]})
    create_orders(target, dict.fromkeys(DAYS[1:], 3), "refunds")
    checks = QUIET | {"owner": "sales"}, QUIET | {"table": "refunds", "owner": "support"}
    project.configure(source, target, *checks)
    project.run(start=DAYS[0], clock=MARCH_4)
    site = serve(LATER)

    def act(verb, tab="", **typed):
        page = site.get(f"/incidents?owner=sales{tab}")
        page._content = page.content.split(b"Jan 1 to Jan 30")[1]
        preview = site.follow(page, verb)
        return words(preview), [site.press(preview, verb, **typed) for _ in range(2)][-1]

    listed = site.words("/incidents", owner="sales")
    assert "Jan 1 to Jan 30 , Feb 10 to Feb 12 33 in all" in listed and "refunds" not in listed
    assert "1 more open, not shown here" in listed
    assert "Accept 33 days of orders?" in act("Accept", note="known")[0]
    assert failed(site) == {"orders": [MARCH_3], "refunds": [DAYS[0]]}
    act("Take back", "&accepted=true", note="not known")
    assert failed(site)["orders"] == [*short, MARCH_3]
    assert "muted until Mar 4, 06:40" in words(act("Mute", until="4h", note="reload")[1])
    for day in (*short, MARCH_3):
        add_orders(target, day, 1 if day in short else 3)
    _, running = act("Rerun")
    eventually(lambda: not site.background.progress_of_run)
    assert running.ok and failed(site)["orders"] == [MARCH_3]
    kinds = Counter(kind for (kind,) in audit_of(project).rows("SELECT kind FROM recon_decision"))
    assert kinds == {"accept": 33, "unaccept": 33, "mute": 1}


def audit_of(project):
    return FileDatabase("sqlite", project.folder / "rowcall.db")


def test_a_table_that_is_back_says_so_on_the_page_of_its_alert(project, source, target, serve):
    create_orders(source, {MARCH_3: 2})
    target.create("other", {"id": "int"}, [])
    project.configure(source, target, ORDERS | {"lookback": 1})
    project.run(clock=MARCH_4)
    create_orders(target, {MARCH_3: 2})
    site = serve(LATER)
    site.press(day_page(site, "total"), "Rerun")
    eventually(lambda: "on both sides again" in words(day_page(site, "total")))


def test_the_link_of_an_explanation_leads_to_no_other_after_a_restart(short_day, serve):
    first, second = serve(), serve()
    link = first.press(day_page(first), "Explain").url.removeprefix(first.url)
    second.press(day_page(second, MARCH_3), "Explain")
    gone = second.get(link)
    assert gone.status_code == 404 and f"It was of orders, {MARCH_2}" in words(gone)
    assert MARCH_2 in words(second.press(gone, "Explain again"))


def test_a_check_that_lost_its_date_column_has_no_old_date(project, source, target, serve):
    for side in (source, target):
        create_orders(side, {MARCH_3: 2})
    for check, night in (
        (ORDERS | {"lookback": 1}, MARCH_4),
        ({"table": "orders"}, at("2024-03-20 02:00")),
    ):
        project.configure(source, target, check)
        project.run(clock=night)
    assert "The data is complete The one check agrees." in serve(night).words("/")


def test_a_warning_a_search_and_an_unknown_name_under_a_pattern(project, source, target, serve):
    for side in (source, target):
        create_orders(side, {MARCH_3: 2}, "crm_deals")
        create_orders(side, {MARCH_2: 1, MARCH_3: 2})
    project.configure(source, target, {"tables": "*", "date_column": "created_at", "lookback": 2})
    project.run(clock=MARCH_4)
    site = serve()
    found = site.words("/", q="crm_*")
    assert "All 1 warning 1" in found and "orders" not in found
    assert "Now warning" in site.words("/check", name="crm_deals")
    assert site.get("/check?name=nosuch").status_code == 404


def test_a_months_evidence_is_a_download(short_day, serve):
    site = serve()
    for kind, text in (("html", "Reconciliation evidence"), ("csv", f"{MARCH_2},failed")):
        answer = site.get(
            "/evidence", params={"month": "2024-03", "check": "orders", "format": kind}
        )
        assert f'"evidence-orders-2024-03.{kind}"' in answer.headers["Content-Disposition"]
        assert text in answer.text
    assert "Open 1" in site.words("/report", **{"from": MARCH_2, "to": MARCH_2})


@pytest.mark.parametrize("seed", range(4))
def test_the_pages_and_status_agree_on_any_history(project, source, target, serve, seed):
    random, day, tables = Random(seed), date(2023, 12, 20), ("a", "b", "whole")
    checks = {name: QUIET | {"table": name, "lookback": 3, "grace": "6h"} for name in tables}
    checks["whole"] = {"table": "whole"}
    for side, name in product((source, target), tables):
        create_orders(side, {}, name)
    for _ in range(20):
        for _ in range(random.choice([1, 1, 1, 2, 12])):
            day += timedelta(days=1)
            for side, name in product((source, target), tables):
                add_orders(side, day - timedelta(days=1), 3, name)
        now, name = at(f"{day} {random.choice(['02:30', '09:00'])}"), random.choice(tables)
        event = random.choice(["lose", "mend", "outage", "edit", "accept", "no run", "", ""])
        if event == "lose":
            target.execute(f"DELETE FROM {name} WHERE rowid = (SELECT MAX(rowid) - 3 FROM {name})")
        if event == "mend":
            for table in tables:
                target.execute(f"DELETE FROM {table}")
                target.insert(table, source.rows(f"SELECT * FROM {table}"))
        checks[name] |= {"where": f"{day.day} > 0"} if event == "edit" else {}
        project.configure(source, target, *checks.values())
        away = target.path.rename(project.folder / "away") if event == "outage" else None
        if event not in ("no run", "edit"):
            project.run(clock=now)
        if away:
            away.rename(target.path)
        if event == "accept":
            project.cli("accept", name, "--from", "2023-12-01", "--to", day, "--note", "known")
        with serving(project, now) as site:
            agree(site, rowcall.status(clock=now))


VERIFIED = "ok", "accepted", "warning"


def agree(site, statuses):
    overview = site.get("/")
    is_complete = all(one.verdict in VERIFIED for one in statuses)
    assert (" is complete" in words(overview)) == is_complete
    assert ("is incomplete" in words(overview)) == any(one.failed for one in statuses)
    failing = re.findall(r'class="name" href="check\?name=(\w+)"', site.get("/?show=failed").text)
    assert set(failing) == {one.table for one in statuses if one.failed}
    for one in statuses:
        check = site.get("/check", params={"name": one.table})
        assert bool(re.search("Now (ok|warning)", words(check))) == (one.verdict in VERIFIED)
        listed = check.text + site.get(f"/check?name={one.table}&odd_page=2").text
        for slots, heading in (
            (one.failed, "Failed"),
            (one.errors, "Error"),
            (one.pending, "Pending"),
        ):
            for slot in slots:
                assert f"day={slot}" in listed
            for slot in [slot for slot in slots if heading == "Failed" or slot not in one.failed][
                -2:
            ]:
                assert f"<h1>{heading}" in day_page(site, slot, one.table).text
        for slot, state in re.findall(
            rf'check={one.table}&amp;day=(\S+)" title="\S+ (\w+)', overview.text
        ):
            is_open = slot in (*one.failed, *one.errors, *one.pending)
            assert state == "not" or is_open == (state not in VERIFIED)


def test_a_preview_lists_each_segment_and_what_stays_failed(project, source, target, serve):
    for side, rows in ((source, (10, 10, 10)), (target, (5, 6, 14))):
        regions = zip(("north", "south", "east"), rows, strict=True)
        made = [(MARCH_3, region) for region, n in regions for _ in range(n)]
        side.create("orders", {"created_at": "date", "region": "text"}, made)
    project.configure(source, target, ORDERS | {"lookback": 1, "by": "region"})
    project.run(clock=MARCH_4)
    said = serve(LATER).words("/accept", check="orders", day=MARCH_3, cause="partial_load")
    taken, _, staying = said.partition("The segments")[2].partition("These stay failed")
    assert "region='north' 10 5 -5" in taken and "region='south' 10 6 -4" in taken
    assert "east" in staying and "east" not in taken
    assert "the gate opens" not in said


def test_a_table_that_is_back_without_its_rows_is_not_ok(project, source, target, serve):
    create_orders(source, {MARCH_3: 2})
    target.create("other", {"id": "int"}, [])
    project.configure(source, target, ORDERS | {"lookback": 1})
    project.run(clock=MARCH_4)
    create_orders(target, {})
    project.run(clock=MARCH_4)
    assert "The check now reads failed" in words(day_page(serve(LATER), "total"))


def test_an_old_failure_shows_on_the_report_and_in_history_until_it_is_settled(
    project, source, target, serve
):
    create_orders(source, {"2024-01-02": 2, "2024-01-20": 2, MARCH_3: 2})
    create_orders(target, {"2024-01-02": 2, "2024-01-20": 1, MARCH_3: 2})
    project.configure(source, target, ORDERS | {"lookback": 1})
    project.run(clock=MARCH_4)
    site = serve(LATER)
    assert "Failures outside this period: 1" in site.words("/report")
    assert "Failed: see the days" in words(day_page(site, "history"))
    site.press(day_page(site, "2024-01-20"), "Accept", note="known")
    assert "outside this period" not in site.words("/report")
    assert "OK: no day of history is open" in words(day_page(site, "history"))


def test_a_mute_changes_none_that_its_page_did_not_show(short_day, serve):
    site = serve(LATER)

    def mute(until, note, **about):
        return site.press(site.get("/mute", params=about), "Mute", until=until, note=note)

    def muted_until():
        return site.get("/api/status").json()["checks"][0]["muted_until"]

    form = site.get("/mute?check=orders")
    site.press(form, "Mute", until="1h", note="short")
    assert site.press(form, "Mute", until="7d", note="short").status_code == 409
    old_unmute = site.get("/unmute?check=orders")
    mute("7d", "a colleague's", check="orders")
    for_a_week = muted_until()
    assert for_a_week.startswith("2024-03-11")
    assert site.press(old_unmute, "Unmute").status_code == 409
    assert "a colleague's" in site.words("/mute", connection="target")
    mute("1h", "outage", connection="target")
    assert muted_until() == for_a_week
