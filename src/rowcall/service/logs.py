"""Logs as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from rowcall.errors import trace

STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in STANDARD},
        }
        if record.exc_info and (error := record.exc_info[1]):
            line["traceback"] = trace(error)
        return json.dumps(line, default=str)


def log_as_json() -> None:
    """Sends the service's logs to stderr. Other libraries stay silent, as they may log secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    for name in ("rowcall", "uvicorn.error", "apscheduler"):
        logger = logging.getLogger(name)
        logger.handlers = [handler]
        logger.propagate = False
        logger.setLevel(logging.INFO if name == "rowcall" else logging.WARNING)
