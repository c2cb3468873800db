"""The dashboard and the API on a real socket, with a clock of the test's choice."""

import html
import re
import threading
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection

import pytest
import requests
import uvicorn

from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.service.background import Background
from rowcall.service.scheduler import Service
from rowcall.web.app import create_app
from rowcall.web.server import listen
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, create_orders
from tests.support.project import at

# Just after the scheduled time that follows the third of March.
MARCH_4 = at("2024-03-04 02:30")
THREE_DAYS = ORDERS | {"lookback": 3}


class Site(requests.Session):
    """Takes paths in place of URLs."""

    def __init__(self, port, background=None):
        super().__init__()
        self.port, self.background = port, background
        self.service = background and background.service
        self.url = f"http://127.0.0.1:{port}"
        self.trust_env = False

    def request(self, method, path, **options):
        return super().request(method, self.url + path, timeout=60, **options)

    def words(self, path, **parameters):
        """What a person reads on a page."""
        return words(self.get(path, params=parameters))

    def press(self, answer, button, **typed):
        """Sends the form of a page that has this button, with what the page has put into it."""
        forms = re.findall(
            r'<form[^>]*method="post" action="(\w+)">(.*?)</form>', answer.text, re.S
        )
        action, form = next(one for one in forms if f">{button}</button>" in one[1])
        found = re.findall(r'<input[^>]* name="(\w+)" value="([^"]*)"', form)
        found += re.findall(rf'<button name="(\w+)" value="(\w+)">{button}<', form)
        return self.post(f"/{action}", data={k: html.unescape(v) for k, v in found} | typed)

    def follow(self, answer, text):
        """Opens the first link of a page that has this text."""
        links = re.findall(r'<a[^>]* href="([^"]*)"[^>]*>(.*?)</a>', answer.text, re.S)
        href = next(href for href, label in links if text in html.unescape(label))
        return self.get("/" + html.unescape(href))

    def finished(self, answer):
        assert answer.status_code == 202, answer.text
        return eventually(
            lambda: (job := self.get(answer.json()["url"]).json())["finished"] and job
        )

    def raw(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=60)


def words(answer):
    main = answer.text.partition("<main")[2].partition(">")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def eventually(look):
    deadline = time.monotonic() + 90
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return found


@contextmanager
def serving(project, clock=MARCH_4, token=None, scheduler=False):
    """Without `scheduler`, nothing is counted unless it is asked for."""
    config = load_config(project.path)
    with Audit(config) as audit, listen("127.0.0.1", 0) as listener:
        service = Service(config, audit, clock)
        background = Background(service)
        server = uvicorn.Server(uvicorn.Config(create_app(background, token), log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        if scheduler:
            service.start()
        try:
            with Site(listener.getsockname()[1], background) as site:
                yield site
        finally:
            server.should_exit = True
            thread.join()
            if scheduler:
                service.stop()
            background.stop()


@pytest.fixture(name="serve")
def serve_fixture(project):
    with ExitStack() as running:
        yield lambda *given, **options: running.enter_context(serving(project, *given, **options))


@pytest.fixture(name="short_day")
def short_day_fixture(project, source, target):
    """Three counted days of orders, of which the second lacks two rows."""
    create_orders(source, {MARCH_1: 5, MARCH_2: 6, MARCH_3: 7})
    create_orders(target, {MARCH_1: 5, MARCH_2: 4, MARCH_3: 7})
    project.configure(source, target, THREE_DAYS)
    project.run(clock=MARCH_4)
