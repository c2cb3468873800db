"""The login in Chromium, directly and behind nginx with TLS."""

from contextlib import ExitStack

import pytest
import requests
from playwright.sync_api import expect

from tests.support.browser import browser_fixture  # noqa: F401
from tests.support.certificates import Authority
from tests.support.nginx import Nginx
from tests.support.orders import MARCH_2
from tests.support.servers import Unavailable
from tests.support.web import THREE_DAYS, serve_fixture, short_day_fixture  # noqa: F401

SECRET = "correct horse"
PROXIES = {
    "defaults": "",
    "host without port": "proxy_http_version 1.1; proxy_set_header Host $host;"
    " proxy_set_header X-Forwarded-For $remote_addr;",
    "as browsed": "proxy_http_version 1.1; proxy_set_header Host $http_host;"
    " proxy_set_header X-Forwarded-Proto $scheme;",
}
pytestmark = pytest.mark.usefixtures("short_day")


@pytest.fixture
def identity(tmp_path):
    return Authority(tmp_path, "ca").issue("proxy")


@pytest.fixture
def nginx(identity, slow):
    """Starts a proxy, and gives its address."""
    with ExitStack() as running:

        def start(sites, directives=""):
            try:
                return running.enter_context(Nginx(identity, sites, directives)).address
            except Unavailable as remedy:
                pytest.skip(f"No proxy to test behind: {remedy}.")

        yield start


@pytest.fixture
def page(browser):
    expect.set_options(timeout=30_000)
    # Chromium does not know the test's CA.
    with browser.new_context(ignore_https_errors=True) as context:
        yield context.new_page()


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def log_in(page, url, token=SECRET):
    page.goto(url)
    page.locator("#token").fill(token)
    press(page, "Log in")


def is_admitted(page, url):
    return page.goto(url).status == 200


@pytest.mark.parametrize(
    ("prefix", "proxy"),
    [("/tools/rowcall/", "defaults"), ("/rowcall/", "host without port"), ("/", "as browsed")],
)
def test_from_login_to_logout_behind_a_proxy(serve, nginx, page, prefix, proxy):
    root = nginx({prefix: serve(token=SECRET)}, PROXIES[proxy]) + prefix
    day = f"{root}day?check=orders&day={MARCH_2}"
    log_in(page, day)
    assert page.url == day
    (cookie,) = page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
    assert cookie["path"].rstrip("/") == prefix.rstrip("/")

    page.locator("[name=note]").fill("test rows")
    press(page, "Accept")
    assert page.url == day
    expect(page.locator("main")).to_contain_text("accepted by the dashboard: test rows")

    press(page, "Log out")
    assert (page.url, page.context.cookies()) == (f"{root}login", [])
    assert not is_admitted(page, day)


def test_the_login_works_at_any_depth(serve, nginx, page):
    site = serve(token=SECRET)
    for root in (f"{site.url}/", f"{nginx({'/rowcall/': site})}/rowcall/"):
        for path, landing in [
            ("report/", "report"),
            ("check/?name=orders", "check?name=orders"),
            ("login/", ""),
            ("no/such/page", ""),
        ]:
            log_in(page, root + path)
            assert page.url == root + landing
            press(page, "Log out")
        log_in(page, f"{root}a/b/", "wrong")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")

        log_in(page, root)
        page.goto(f"{root}report/")
        assert page.url == f"{root}report"
        assert page.goto(f"{root}no/such/page").status == 404
        links = page.locator("header a, main a").evaluate_all("links => links.map(a => a.href)")
        assert set(links) == {root, f"{root}incidents", f"{root}report"}
        press(page, "Log out")
        assert page.url == f"{root}login"


@pytest.mark.parametrize(
    ("layout", "other_token"),
    [
        *((layout, SECRET) for layout in ("ports", "proxies", "prefixes", "nested prefixes")),
        *((layout, "another") for layout in ("ports", "prefixes")),
    ],
)
def test_two_instances_on_one_host_keep_their_own_logins(serve, nginx, page, layout, other_token):
    sites = serve(token=SECRET), serve(token=other_token)
    same_host = PROXIES["host without port"]
    if layout == "ports":
        first, second = (f"{site.url}/" for site in sites)
    elif layout == "proxies":
        first, second = (f"{nginx({'/': site}, same_host)}/" for site in sites)
    else:
        prefixes = "/a/", "/a/b/" if layout == "nested prefixes" else "/b/"
        address = nginx(dict(zip(prefixes, sites, strict=True)), same_host)
        first, second = (address + prefix for prefix in prefixes)
    log_in(page, first)
    log_in(page, second, other_token)
    assert (is_admitted(page, first), is_admitted(page, second)) == (True, True)
    press(page, "Log out")
    assert (is_admitted(page, first), is_admitted(page, second)) == (True, False)


def test_a_page_on_another_port_cannot_post_with_the_cookie(serve, nginx, page):
    ours, theirs = (nginx({"/": site}) for site in (serve(token=SECRET), serve(token="another")))
    log_in(page, ours)
    page.goto(f"{theirs}/healthz")
    page.evaluate(
        "url => document.body.innerHTML = `<form method=post action=${url}><button>Go</button>`",
        f"{ours}/logout",
    )
    press(page, "Go")
    expect(page.get_by_role("alert")).to_contain_text("another origin")
    assert is_admitted(page, ours)


@pytest.mark.parametrize("directives", PROXIES.values(), ids=PROXIES)
def test_without_a_token_a_proxy_is_refused(serve, nginx, identity, directives):
    address = nginx({"/": serve()}, directives)
    with requests.Session() as client:
        client.trust_env, client.verify = False, identity.ca
        for answer in (client.get(f"{address}/api/status"), client.post(f"{address}/api/runs")):
            assert answer.status_code == 403
            assert "proxy_signs_in" in answer.json()["detail"]


def test_behind_a_proxy_that_signs_in_the_buttons_work(project, source, target, serve, nginx, page):
    project.configure(source, target, THREE_DAYS, proxy_signs_in=True)
    page.goto(f"{nginx({'/rowcall/': serve()})}/rowcall/day?check=orders&day={MARCH_2}")
    page.locator("[name=note]").fill("test rows")
    press(page, "Accept")
    expect(page.locator("main")).to_contain_text("accepted by the dashboard: test rows")
