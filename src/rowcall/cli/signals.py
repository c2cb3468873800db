"""Makes SIGTERM and Ctrl-C end a command in time, whatever it is waiting for."""

import os
import signal
import socket
import threading
import time

from rowcall.cli.options import INTERRUPTED

# The manual promises an end within 10 seconds.
LAST_SECONDS = 8.5


def end_on_signals() -> None:
    # An orchestrator's SIGTERM cancels the queries on the servers, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Python runs a handler only once the main thread is back from a driver, which may be never. The
    # wakeup socket hears of a signal at once, so a thread that reads it can end the process.
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())
    threading.Thread(target=_end_after_a_signal, args=[receiver], daemon=True).start()


def _end_after_a_signal(receiver: socket.socket) -> None:
    while receiver.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(LAST_SECONDS)
    os._exit(INTERRUPTED)
