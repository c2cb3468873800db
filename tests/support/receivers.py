"""Real servers on loopback that keep the alerts and heartbeats they get."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support.servers import free_port


@dataclass
class Received:
    method: str
    path: str
    json: dict | None
    headers: Message


class HttpReceiver:
    """Answers with `status`, after those in `first`. `requests` holds those that got a 2xx.

    With `drips`, it sends a byte of its answer at a time and never ends. A redirect leads to a page
    that answers 200 to anything.
    """

    def __init__(self):
        self.status, self.first, self.drips = 200, [], False
        self.requests, self.attempts = [], 0

    def answer(self, request):
        """Gives the status and the body for a request while the receiver is well."""
        return 200, b""

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Received(
                    self.command, self.path, json.loads(body or "null"), self.headers
                )
                receiver.attempts += 1
                if receiver.drips:
                    return self.drip()
                status, content = receiver.first.pop(0) if receiver.first else receiver.status, b""
                if self.path == "/login":
                    status = 200
                elif status == 200:
                    status, content = receiver.answer(request)
                    receiver.requests += [request] * (status < 300)
                self.send_response(status)
                self.send_header("Location", "/login")
                self.end_headers()
                return self.wfile.write(content)

            def drip(self):
                with suppress(OSError):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                    while receiver.drips:
                        self.wfile.write(b"x")
                        time.sleep(0.05)

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server.server_port}"
        self.url = f"http://{self.address}"
        self.apprise_url = f"json://{self.address}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.drips = False
        self.server.shutdown()
        self.server.server_close()


class SmtpReceiver:
    """`messages` holds an EmailMessage for each mail that was answered with a `reply` of 2xx."""

    def __init__(self):
        self.messages, self.reply, self.unknown = [], "250 OK", ()

    def __enter__(self):
        port = free_port()
        self.apprise_url = (
            f"mailto://127.0.0.1:{port}?from=rowcall@example.com&to=team@example.com&mode=insecure"
        )
        self.controller = Controller(self, "127.0.0.1", port, server_hostname="localhost")
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    async def handle_DATA(self, server, session, envelope):
        if set(envelope.rcpt_tos) & set(self.unknown):
            return "550 No such user"
        if self.reply.startswith("2"):
            self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return self.reply
