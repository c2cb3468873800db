"""Lays out the dashboard's charts. x and y are in percent, so that a chart fits any width."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import NamedTuple

from rowcall.audit.trends import DayTotal
from rowcall.core.compare import Tolerance


class Tick(NamedTuple):
    at: float
    label: str


class Column(NamedTuple):
    """One day of a chart, which reaches from `x` to `x` plus the chart's `width`."""

    day: date
    state: str
    total: DayTotal | None
    x: float
    # These are the top and the height of the bar, which shows the source's rows or the difference.
    y: float
    height: float


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    width: float
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    # This SVG path, in a 100 by 100 box, draws the target's line or the tolerance band.
    path: str


def counts_chart(states: Mapping[date, str], totals: Mapping[date, DayTotal]) -> Chart:
    """Charts each day's rows, with bars for the source and a line for the target."""
    top = _round_up(max((max(total) for total in totals.values()), default=1))

    def y(rows: float) -> float:
        return round(100 - 100 * rows / top, 2)

    line = _steps(list(states), {day: y(total.target) for day, total in totals.items()})
    return _chart(
        states,
        totals,
        lambda total: (y(total.source), 100),
        [Tick(y(rows), _short(rows)) for rows in (0, top / 2, top)],
        "".join("M" + "L".join(points) for points in line),
    )


def difference_chart(
    states: Mapping[date, str], totals: Mapping[date, DayTotal], tolerance: Tolerance
) -> Chart:
    """Charts each day's target rows minus its source rows, over the band that is tolerated.

    The scale is a square root, so that one lost day does not flatten the band and the small misses.
    """
    allowed = {day: float(tolerance.allowance(total.source)) for day, total in totals.items()}
    sizes = [abs(total.target - total.source) for total in totals.values()]
    reach = _round_up(max([*sizes, *allowed.values(), 4]))

    def y(rows: float) -> float:
        return round(50 - 50 * math.copysign(math.sqrt(abs(rows) / reach), rows), 2)

    upper, lower = (
        _steps(list(states), {d: y(sign * n) for d, n in allowed.items()}) for sign in (1, -1)
    )
    marks = (-reach, -reach / 4, 0, reach / 4, reach)
    return _chart(
        states,
        totals,
        lambda total: (y(total.target - total.source), 50),
        [Tick(y(rows), "+" * (rows > 0) + _short(rows)) for rows in marks],
        "".join("M" + "L".join(a + b[::-1]) + "Z" for a, b in zip(upper, lower, strict=True)),
    )


def _chart(
    states: Mapping[date, str],
    totals: Mapping[date, DayTotal],
    bar: Callable[[DayTotal], tuple[float, float]],
    y_ticks: list[Tick],
    path: str,
) -> Chart:
    width, columns = 100 / len(states), []
    for index, (day, state) in enumerate(states.items()):
        top, bottom = sorted(bar(totals[day])) if day in totals else (0, 0)
        columns.append(
            Column(
                day, state, totals.get(day), round(index * width, 3), top, round(bottom - top, 2)
            )
        )
    labelled = columns[len(columns) // 10 :: max(1, len(columns) // 5)]
    x_ticks = [Tick(round(c.x + width / 2, 2), f"{c.day:%b} {c.day.day}") for c in labelled]
    return Chart(columns, round(width, 3), x_ticks, y_ticks, path)


def _steps(days: Sequence[date], heights: Mapping[date, float]) -> list[list[str]]:
    """Gives the points of a stepped line, in pieces: a day that was not counted leaves a gap."""
    width = 100 / len(days)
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


def _round_up(value: float) -> float:
    """Rounds up to a number that suits the end of an axis."""
    power = 10 ** math.floor(math.log10(max(value, 1)))
    return float(
        next(step * power for step in (1.2, 1.6, 2, 4, 6, 8, 10) if step * power >= max(value, 2))
    )


def _short(value: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.3g}{letter}"
    return f"{value:.3g}"
