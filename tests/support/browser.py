"""Chromium, for the tests that use the pages as a person does."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = "background-networking", "component-update", "sync", "quic"


@pytest.fixture(scope="module", name="browser")
def browser_fixture(slow):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("No chromium on PATH: install it.")
    with sync_playwright() as playwright:
        arguments = [f"--disable-{feature}" for feature in QUIET]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@pytest.fixture(name="visit")
def visit_fixture(browser):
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
