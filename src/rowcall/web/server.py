"""Runs the scheduler and the web application in one process, for `rowcall serve`."""

import logging
import os
import signal
import socket

import uvicorn

from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.deadlines import within
from rowcall.errors import UsageError
from rowcall.service.background import Background
from rowcall.service.logs import log_as_json
from rowcall.service.scheduler import Service
from rowcall.web.app import create_app
from rowcall.web.guard import access_token

log = logging.getLogger(__name__)
# After a signal, open requests get this long to end, and then the service gets that long.
REQUEST_SECONDS, STOP_SECONDS = 2, 5


def serve(config: Config, audit: Audit, host: str, port: int) -> None:
    token = access_token(config, host)
    listener = listen(host, port)
    log_as_json()
    service = Service(config, audit)
    background = Background(service)
    options = uvicorn.Config(
        create_app(background, token),
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=REQUEST_SECONDS,
    )
    server = uvicorn.Server(options)

    def ask_to_stop(*_: object) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it has stopped. Without a handler of our own, that
    # would end the process before the service has shut down.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, ask_to_stop)
    log.info("Listening", extra={"url": f"http://{host}:{listener.getsockname()[1]}"})
    service.start()
    try:
        server.run([listener])
    finally:
        _stop(service, background)


def _stop(service: Service, background: Background) -> None:
    """Ends all work, or else the process: leases run out, and the next start takes up the rest."""

    def stop_both() -> None:
        service.stop()
        background.stop()

    try:
        within(STOP_SECONDS, stop_both)
    except TimeoutError:
        log.warning("Stopped without waiting any longer for a server")
        # Python's own exit would wait for the threads.
        os._exit(0)
    log.info("Stopped")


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
