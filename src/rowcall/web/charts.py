"""Lays out the dashboard's charts. x and y are in percent, so that a chart fits any width."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from itertools import count, groupby
from typing import NamedTuple

from rowcall.core.model.results import Verdict
from rowcall.export import day_words
from rowcall.views.trend import Point, Trend


class Tick(NamedTuple):
    at: float
    label: str


class Bar(NamedTuple):
    y: float
    height: float


class Column(NamedTuple):
    """One day of a chart, which reaches from `x` to `x` plus the chart's `width`."""

    point: Point
    x: float
    bar: Bar | None


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    width: float
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    # This SVG path, in a 100 by 100 box, draws the target's line or the tolerance band.
    path: str
    # Where the check's definition was changed.
    changes: list[float]


def counts_chart(trend: Trend) -> Chart:
    """Charts each day's rows, with bars for the source and a line for the target."""
    totals = {point.day: point.total for point in trend.points if point.total}
    most_rows = max((max(total.source, total.target) for total in totals.values()), default=1)
    top = _round_up(most_rows, parts=2)

    def y(rows: float) -> float:
        return round(100 - 100 * rows / top, 2)

    line = _steps(trend, {day: y(total.target) for day, total in totals.items()})
    return _chart(
        trend,
        {day: (y(total.source), 100) for day, total in totals.items()},
        [Tick(y(rows), _short(rows)) for rows in (0, top / 2, top)],
        "".join("M" + "L".join(points) for points in line),
    )


def difference_chart(trend: Trend) -> Chart:
    """Charts each day's target rows minus its source rows, over the band that is tolerated.

    The scale is a square root, so that one lost day does not flatten the band and the small misses.
    """
    bars = {}
    allowed = {}
    for day, mark, total in trend.points:
        if total:
            delta = total.target - total.source
            is_ok = mark.state == Verdict.OK
            # Segments that are off in both directions must not cancel out on a day that is not ok.
            bars[day] = (max(delta, 0), min(delta, 0)) if is_ok else (total.over, -total.short)
            # Logged drops, changes under way and an earlier tolerance allow more on their day.
            tolerated = float(trend.watched.check.rules.tolerance.allowance(total.source))
            allowed[day] = max(tolerated, abs(delta)) if is_ok else tolerated
    ends = [abs(end) for bar in bars.values() for end in bar]
    reach = _round_up(max([*ends, *allowed.values(), 4]), parts=4)

    def y(rows: float) -> float:
        return round(50 - 50 * math.copysign(math.sqrt(abs(rows) / reach), rows), 2)

    upper = _steps(trend, {day: y(rows) for day, rows in allowed.items()})
    lower = _steps(trend, {day: y(-rows) for day, rows in allowed.items()})
    marks = (-reach, -reach / 4, 0, reach / 4, reach)
    return _chart(
        trend,
        {day: (y(over), y(short)) for day, (over, short) in bars.items()},
        [Tick(y(rows), f"+{_short(rows)}" if rows > 0 else _short(rows)) for rows in marks],
        "".join(
            "M" + "L".join(above + below[::-1]) + "Z"
            for above, below in zip(upper, lower, strict=True)
        ),
    )


def _chart(
    trend: Trend,
    bars: Mapping[date, tuple[float, float]],
    y_ticks: list[Tick],
    path: str,
) -> Chart:
    width = 100 / len(trend.points)
    columns = []
    for index, point in enumerate(trend.points):
        top, bottom = bars.get(point.day, (0, 0))
        bar = Bar(top, round(bottom - top, 2)) if bottom > top else None
        columns.append(Column(point, round(index * width, 3), bar))
    labelled = columns[len(columns) // 6 :: max(1, len(columns) // 3)]
    x_ticks = [
        Tick(round(column.x + width / 2, 2), day_words(column.point.day, column.point.day))
        for column in labelled
    ]
    days = map(trend.watched.check.rules.calendar.day_of, trend.changes)
    changes = [round(min(100, (day - trend.first).days * width), 3) for day in days]
    return Chart(columns, round(width, 3), x_ticks, y_ticks, path, changes)


def _steps(trend: Trend, heights: Mapping[date, float]) -> list[list[str]]:
    """Gives the points of a stepped line, in pieces: a day that was not counted leaves a gap."""
    days = [point.day for point in trend.points]
    width = 100 / len(trend.points)
    stretches = groupby(enumerate(days), key=lambda pair: pair[1] in heights)
    return [
        [
            f"{(index + edge) * width:.2f} {heights[day]}"
            for index, day in stretch
            for edge in (0, 1)
        ]
        for is_counted, stretch in stretches
        if is_counted
    ]


def _round_up(value: float, parts: int) -> int:
    """Rounds up to a number that suits the end of an axis, and has so many parts of whole rows."""
    ends = (step * int(10**power) for power in count() for step in (2, 4, 6, 8, 10, 12, 16))
    return next(end for end in ends if end >= value and end % parts == 0)


def _short(value: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.3g}{letter}"
    return f"{value:.3g}"
