"""What the pages say, and using them in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders
from tests.support.project import at
from tests.support.web import MARCH_4, THREE_DAYS, serve_fixture, short_day_fixture  # noqa: F401

EQUAL = {MARCH_1: 5, MARCH_2: 6, MARCH_3: 7}
UNVERIFIED = "Some data could not be verified"
QUIET = "background-networking", "component-update", "sync", "quic"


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
        assert f"{UNVERIFIED} 1 check: 1 not counted up to date. Last full run never" in site.words(
            "/"
        )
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
    assert (
        "Days of all checks 30 Right first time 1 Healed 1 Accepted 1 Open 1 Expired 0 "
        "Never verified 26"
    ) in site.words("/report")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("No chromium on PATH: install it.")
    with sync_playwright() as playwright:
        arguments = [f"--disable-{feature}" for feature in QUIET]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@pytest.fixture
def visit(browser):
    """Opens a site, and fails the test if a page asks another host or breaks its own policy."""
    expect.set_options(timeout=30_000)
    with browser.new_context() as context:
        page, requested, logged, sites = context.new_page(), [], [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: logged.append(message.text))

        def open_(site, path="/"):
            sites.append(f"{site.url}/")
            page.goto(site.url + path)
            return page

        yield open_
    assert [url for url in requested if not url.startswith((*sites, "data:"))] == []
    assert [text for text in logged if "Content Security Policy" in text] == []


def click(page, role, name):
    page.get_by_role(role, name=name, exact=isinstance(name, str)).first.click()


def test_from_the_overview_to_a_day_that_is_explained_and_healed(
    project, source, target, serve, visit
):
    for side, ids in ((source, [1, 2, 3]), (target, [1, 3])):
        side.create("orders", {"id": "int", "created_at": "date"}, [(n, MARCH_3) for n in ids])
        create_orders(side, EQUAL, "refunds")
    project.configure(
        source, target, ORDERS | {"key": "id", "lookback": 1}, THREE_DAYS | {"table": "refunds"}
    )
    project.run(clock=MARCH_4)
    page = visit(serve(at("2024-03-04 02:31")))
    heading, names = page.locator("h1"), page.get_by_role("rowheader").get_by_role("link")
    expect(heading).to_have_text("Some data is incomplete")
    expect(names).to_have_text(["orders", "refunds"])
    click(page, "link", "ok 1")
    expect(names).to_have_text(["refunds"])
    click(page, "link", "All 2")
    expect(names).to_have_count(2)
    page.get_by_role("searchbox").fill("ORD")
    page.keyboard.press("Enter")
    expect(names).to_have_text(["orders"])
    click(page, "link", "orders")
    click(page, "link", "365 days")
    expect(page.locator(".counts a")).to_have_count(365)
    click(page, "link", f"Sun {MARCH_3}")
    expect(heading).to_have_text("Failed: rows are missing")
    click(page, "button", "Explain")
    expect(page.locator(".keys code")).to_have_text(["2"])
    click(page, "link", MARCH_3)
    target.insert("orders", [(2, MARCH_3)])
    click(page, "button", "Rerun")
    expect(heading).to_have_text("OK: the sides agree")
    click(page, "link", "Incidents")
    click(page, "link", "Past")
    expect(page.locator("tbody tr")).to_contain_text(["healed"])
    click(page, "link", "Report")
    expect(page.locator("dl")).to_contain_text(re.compile(r"Right first time\s*3\s*Healed\s*1"))


@pytest.mark.usefixtures("short_day")
def test_logging_in_and_accepting_a_day_by_keyboard_alone(serve, visit):
    page = visit(serve(token="secret"))

    def tab_to(selector):
        page.locator(selector).wait_for()
        for _ in range(25):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    expect(page.locator("#token")).to_be_focused()
    page.keyboard.type("secret\n")
    tab_to(f'[title="{MARCH_2}: failed"]')
    page.keyboard.press("Enter")
    tab_to("[name=note]")
    page.keyboard.type("Test orders\n")
    expect(page.locator("h1")).to_have_text("Accepted: rows are missing")
    tab_to(".brand")
    page.keyboard.press("Enter")
    expect(page.locator(".hero")).to_contain_text("apart from accepted differences")
    tab_to("header button")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Log in")


def test_no_page_scrolls_sideways_on_a_phone(project, source, target, serve, visit):
    name = "a_very_long_name_" * 5
    for side in (source, target):
        create_orders(side, EQUAL, name)
    add_orders(source, MARCH_2, 1, name)
    checks = THREE_DAYS | {"table": name, "by": ["created_at"]}, {"table": f"no_{name}"}
    project.configure(source, target, *checks)
    project.run(clock=MARCH_4)
    site = serve(token="secret")
    page = visit(site)
    page.set_viewport_size({"width": 390, "height": 800})
    page.fill("#token", "secret")
    click(page, "button", "Log in")
    expect(page.locator("h1")).to_have_text("Some data is incomplete")
    days = f"/day?check={name}&day={MARCH_2}", f"/day?check=no_{name}&day=total"
    checks = f"/check?name={name}", f"/check?name=no_{name}", f"/check?name=x{name}"
    paths = "/", *checks, *days, "/incidents", "/report"
    widths = {p: visit(site, p).evaluate("document.documentElement.scrollWidth") for p in paths}
    assert widths == dict.fromkeys(paths, 390)


@pytest.mark.usefixtures("short_day")
def test_the_days_of_the_overview_have_room_at_any_width(serve, visit):
    page = visit(serve())
    for width in (700, 1024, 1100, 1440):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator("thead .days span").last.bounding_box()["width"] >= 18, width
