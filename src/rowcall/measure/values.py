"""One text for a value, whatever type an engine's driver has for it."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from rowcall.core.measures import EXACT


def as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, bytes | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, float | Decimal):
        return f"{Decimal(str(value)).normalize(EXACT):f}" if value else "0"
    if isinstance(value, timedelta) and value.days == 0:
        value = (datetime.min + value).time()  # MySQL's TIME
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return str(value)
