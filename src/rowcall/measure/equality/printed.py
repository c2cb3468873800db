"""Fields of the types that loaders copy as text: addresses, ranges, points, and any other."""

import json
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from ipaddress import IPv6Interface, ip_interface
from typing import Any

from rowcall.connectors.engines.base.functions import Sized
from rowcall.core.model.results import How
from rowcall.measure.equality.binary import decodings
from rowcall.measure.equality.field import Field, Plain, Value, as_text
from rowcall.measure.equality.numbers import NUMBER
from rowcall.measure.equality.spoilt_text import how_text_differs

INSTANT = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?([-+]\d\d(:\d\d){0,2}|Z)")
MAC_ADDRESS = re.compile(r"[0-9a-f]{2}([-:.]?[0-9a-f]{2}){5}(([-:.]?[0-9a-f]{2}){2})?")
RANGE = re.compile(r"([\[(])([^,]*),([^,]*)([\])])")
POINT = re.compile(r"(?i)(?:point ?)?\( ?([^ ,]+)[ ,]+([^ ,]+) ?\)")
# A point as well-known binary, in little-endian order. MySQL has four more bytes before it.
WKB_POINT = struct.Struct("<BIdd")


@dataclass(frozen=True)
class Printed(Field):
    """A value that is compared by its printed form, whichever zone the server printed it in."""

    # Whether both sides are likely to print it alike. If not, hashing it in SQL would be in vain.
    prints_alike: bool = False

    def _read(self, raw: Any) -> Plain:
        return with_instants_in_utc(as_text(raw))

    def how(self, source: Value, target: Value) -> How:
        return how_text_differs(source, target)

    def text(self) -> Sized | None:
        return self._sized(self._own_text) if self.prints_alike else None


class Address(Printed):
    """An IP address with or without the mask of a single host, or a MAC address."""

    def _read(self, raw: Any) -> Plain:
        text = as_text(raw).strip().lower()
        if "mac" in self._types and MAC_ADDRESS.fullmatch(text):
            return bytes.fromhex(re.sub("[-:.]", "", text)).hex(":")
        address = ip_interface(text)
        is_one_host = address.network.prefixlen == address.max_prefixlen
        # A type for IPv6 alone holds an address of IPv4 as ::ffff:10.0.0.1.
        if is_one_host and isinstance(address, IPv6Interface) and "6" in self._types:
            return str(address.ipv4_mapped or address.ip)
        return str(address.ip if is_one_host else address)

    @property
    def _types(self) -> str:
        return f"{self.column.type_name} {self.other.type_name}"

    def how(self, source: Value, target: Value) -> How:
        has_lost_its_mask = str(source).partition("/")[0] == target
        return How.TRUNCATED if has_lost_its_mask else How.OTHER


class Range(Printed):
    """A range, or several, by the values of their bounds."""

    def _read(self, raw: Any) -> Plain:
        return RANGE.sub(_range_text, as_text(raw).strip()).replace(", ", ",")


def _range_text(found: re.Match[str]) -> str:
    opening, lower, upper, closing = found.groups()
    return f"{opening}{_bound_text(lower)},{_bound_text(upper)}{closing}"


def _bound_text(printed: str) -> str:
    """Python's drivers print a missing bound as None, and a time without quotes."""
    text = printed.strip().strip('"')
    if NUMBER.fullmatch(text) and Decimal(text).is_finite():
        return as_text(Decimal(text))
    with suppress(ValueError, OverflowError):
        return as_text(datetime.fromisoformat(text)).removesuffix(" 00:00:00")
    return "" if text == "None" else text


class Point(Printed):
    """A point as (1,2), as POINT(1 2), as JSON or a record with x and y, or in binary."""

    def _read(self, raw: Any) -> Plain:
        x, y = _coordinates(raw)
        return f"({as_text(float(x))},{as_text(float(y))})"

    def how(self, source: Value, target: Value) -> How:
        return How.OTHER


def _coordinates(raw: Any) -> Sequence[Any]:
    if isinstance(raw, bytes) and (point := _from_binary(raw)):
        return point
    if isinstance(raw, str | bytes):
        text = as_text(raw).strip()
        if found := POINT.fullmatch(text):
            return found.groups()
        for data in decodings(text.encode()):
            if point := _from_binary(data):
                return point
        raw = json.loads(text)
    both = (raw.get("x"), raw.get("y")) if isinstance(raw, dict) else raw
    if not isinstance(both, list | tuple) or not all(isinstance(n, int | float) for n in both):
        raise ValueError
    return both


def _from_binary(data: bytes) -> tuple[float, float] | None:
    if len(data) - WKB_POINT.size not in (0, 4):
        return None
    order, kind, x, y = WKB_POINT.unpack(data[-WKB_POINT.size :])
    is_a_little_endian_point = order == 1 and kind == 1
    return (x, y) if is_a_little_endian_point else None


def with_instants_in_utc(text: str) -> str:
    return INSTANT.sub(_instant_text, text)


def _instant_text(found: re.Match[str]) -> str:
    with suppress(ValueError, OverflowError):
        return f"{as_text(datetime.fromisoformat(found[0]))}+00"
    return found[0]
