"""Using the pages in a real browser: at any width, in light and dark, and by keyboard alone."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_fixture, click, visit_fixture  # noqa: F401
from tests.support.orders import MARCH_2, MARCH_3, ORDERS, create_orders
from tests.support.project import at
from tests.support.web import MARCH_4, THREE_DAYS, serve_fixture, short_day_fixture  # noqa: F401
from tests.web.test_dashboard import EQUAL

# What reaches past the window's edge, or is cut by a box around it.
CUT_OFF = """() =>
    [...document.querySelectorAll("main *:not(svg *, thead, thead *, .hidden, input, select *)")]
    .filter(one => one.getBoundingClientRect().right > innerWidth + 0.5
        || (getComputedStyle(one).overflowX != "visible" && one.scrollWidth > one.clientWidth + 1)
        || (one.matches("td") && one.scrollWidth > one.clientWidth + 1))
    .map(one => one.outerHTML.slice(0, 80))"""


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
    heading, names = page.locator("h1"), page.locator(".grid .name")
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
        for _ in range(40):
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


def test_nothing_is_cut_or_hidden_at_any_width(project, source, target, serve, visit, browser):
    name, old = "a_very_long_name_" * 5, "2024-02-05"
    create_orders(source, EQUAL | {old: 383, MARCH_2: 1234}, name)
    create_orders(target, EQUAL, name)
    labels = {"owner": "finance", "tags": ["money"], "description": name}
    checks = THREE_DAYS | {"table": name, "by": ["created_at"]}, {"table": f"no_{name}"}
    project.configure(source, target, *checks, defaults=labels | {"allow_empty": True})
    project.run(start=old, clock=MARCH_4)
    site = serve()
    days = f"/day?check={name}&day={MARCH_2}", f"/day?check=no_{name}&day=total"
    checks = f"/check?name={name}", f"/check?name=no_{name}", f"/check?name=x{name}"
    previews = f"/accept?check={name}&day={old}..{MARCH_2}", "/mute?connection=source"
    for width, scheme in ((360, "light"), (1024, "dark"), (1440, "light")):
        for path in ("/", *checks, *days, *previews, "/incidents", "/report"):
            page = visit(site, path)
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(CUT_OFF) == [], (width, path)
            assert page.evaluate("document.documentElement.scrollWidth") == width, path
        with browser.new_page(viewport={"width": width, "height": 800}) as file:
            file.set_content(site.get("/evidence?month=2024-03").text)
            assert file.evaluate("document.documentElement.scrollWidth") == width
        page = visit(site)
        expect(page.locator(f'[title="{old}: failed"]')).to_be_visible()
        expect(page.get_by_role("link", name="failed: Feb 5")).to_be_visible()


@pytest.mark.usefixtures("short_day")
def test_a_phone_shows_what_is_wrong_without_scrolling(serve, visit):
    page = visit(serve(), "/check?name=orders")
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.get_by_text("2 short: the source has 6")).to_be_in_viewport(ratio=1)


def test_a_download_follows_the_login_and_the_owner_that_is_chosen(
    project, source, target, serve, visit
):
    for side in (source, target):
        create_orders(side, EQUAL)
    checks = (THREE_DAYS | {"name": owner, "owner": owner} for owner in ("sales", "support"))
    project.configure(source, target, *checks)
    project.run(clock=MARCH_4)
    site = serve(token="secret")
    page = visit(site, "/evidence?month=2024-03")
    with page.expect_download() as waiting:
        page.locator("#token").press_sequentially("secret\n")
    assert waiting.value.suggested_filename == "evidence-2024-03.html"
    expect(page.locator("h1")).to_have_text("You are logged in")

    page = visit(site, "/report")
    page.get_by_label("Owner").select_option("sales")
    with page.expect_download() as waiting:
        click(page, "button", "As CSV")
    assert waiting.value.suggested_filename == "evidence-sales-2024-02.csv"


def test_a_group_is_finished_by_keyboard_and_its_keys_are_downloaded(
    project, source, target, serve, visit
):
    for side, ids in ((source, range(300)), (target, range(50))):
        rows = [(f"{day}-{n}", day) for day in (MARCH_2, MARCH_3) for n in ids]
        side.create("orders", {"id": "text", "created_at": "date"}, rows)
    project.configure(source, target, ORDERS | {"key": "id", "lookback": 2})
    project.run(clock=MARCH_4)
    page = visit(site := serve(), f"/day?check=orders&day={MARCH_2}")
    with page.expect_download() as waiting:
        click(page, "button", "Download all keys")
    assert waiting.value.suggested_filename == f"orders-{MARCH_2}-keys.csv"
    assert len(waiting.value.path().read_text().splitlines()) == 1 + 250
    expect(page.locator("main")).to_contain_text("To see the 100 listed rows")

    page = visit(site, "/incidents")
    page.get_by_role("link", name="Accept", exact=True).press("Enter")
    expect(page.locator("h1")).to_have_text("Accept 2 days of orders?")
    page.get_by_label("Note").press_sequentially("a test load\n")
    expect(page.locator("main")).to_contain_text("No incident is open")
