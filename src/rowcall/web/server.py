"""Runs the scheduler and the web application in one process, for `rowcall serve`."""

import asyncio
import logging
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import uvicorn

from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.errors import UsageError
from rowcall.service.background import Background
from rowcall.service.logs import log_as_json
from rowcall.service.scheduler import Service
from rowcall.web.app import create_app
from rowcall.web.guard import access_token

log = logging.getLogger(__name__)
# After a signal, open requests and the service's work get this long to end.
STOP_SECONDS = 6


def serve(config: Config, audit: Audit, host: str, port: int) -> None:
    token = access_token(config, host)
    listener = listen(host, port)
    log_as_json()
    service = Service(config, audit, vet=lambda new: access_token(new, host))
    background = Background(service)
    options = uvicorn.Config(
        create_app(background, token),
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=STOP_SECONDS - 1,
    )
    server = _Server(options, background)

    def ask_to_stop(*_: object) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it has stopped, which would change the exit code.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, ask_to_stop)

    # Reloads run one at a time on a thread of their own, since this thread answers the requests.
    reloads = ThreadPoolExecutor(1, "rowcall-reload")
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: reloads.submit(service.reload))
    log.info("Listening", extra={"url": f"http://{host}:{listener.getsockname()[1]}"})
    service.start()
    server.run([listener])


class _Server(uvicorn.Server):
    def __init__(self, options: uvicorn.Config, background: Background) -> None:
        super().__init__(options)
        self._background = background

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Stops the service and the open requests side by side, since either may hang on a server.

        If they have not ended after STOP_SECONDS, the process exits anyway. That is safe: its
        leases run out, and the next start takes up the rest.
        """
        last_resort = threading.Timer(STOP_SECONDS, _leave)
        last_resort.daemon = True
        last_resort.start()
        await asyncio.gather(asyncio.to_thread(self._stop_work), super().shutdown(sockets))
        log.info("Stopped")

    def _stop_work(self) -> None:
        self._background.service.stop()
        self._background.stop()


def _leave() -> None:
    log.warning("Stopped without waiting any longer for a server")
    os._exit(0)


def listen(host: str, port: int) -> socket.socket:
    """Opens the server's socket, so that a port in use is reported before anything starts."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UsageError(f"Cannot listen on {host}:{port}: {reason}; try another --port") from None
    # Without this, a page's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
