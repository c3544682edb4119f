"""A chart of models against their cost, with each point named where it stands.

The `scatter` macro draws it as SVG, so it needs no script and prints as it is. Across, a place is a
percentage of the plot's width, whatever the screen. Down, it is in pixels from the top.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from statistics import median
from typing import NamedTuple

from modelrank.display.formats import dollars
from modelrank.stats.choice import LEAST_USD

HEIGHT = 270
# Names are laid out for a phone's plot. On a wider one they only move further apart.
NARROWEST = 260
LETTER_WIDTH, LINE_HEIGHT, GAP = 7, 16, 10
LONGEST_NAME = 24


@dataclass(frozen=True)
class Reported:
    """A model's figure and its cost. `low` and `high` are the ends of its bar."""

    name: str
    model_id: int
    usd: float
    value: float
    low: float
    high: float
    note: str
    stands_out: bool = False


class NamePlace(NamedTuple):
    """Where a name is written, in pixels from its point. `anchor` is SVG's text-anchor."""

    anchor: str
    right: float
    down: float


@dataclass(frozen=True)
class Plotted:
    of: Reported
    name: str
    x: float
    y: float
    top: float
    bottom: float
    place: NamePlace


@dataclass(frozen=True)
class Scatter:
    """Each tick is a place and its text. `zero` is the height at which the figure is 0."""

    points: list[Plotted]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    zero: float
    height: int = HEIGHT


class _Area(NamedTuple):
    left: float
    right: float
    y: float

    def covers(self, other: "_Area") -> bool:
        is_level = round(abs(self.y - other.y)) < LINE_HEIGHT
        return is_level and self.left < other.right and other.left < self.right


def scatter(rows: Sequence[Reported], write: Callable[[float], str]) -> Scatter | None:
    """The chart, or None without rows. Earlier rows get the better places for their names."""
    if not rows:
        return None
    # A log scale has no zero, so a free model stands at the least cost that the pick counts.
    costs = [log10(row.usd or LEAST_USD) for row in rows]
    left, right = min(costs) - 0.25, max(costs) + 0.25
    low, high = _heights(rows)

    def across(cost: float) -> float:
        return round(100 * (cost - left) / (right - left), 1)

    def down(value: float) -> float:
        return round(HEIGHT * min(max((high - value) / (high - low), 0), 1), 1)

    spots = [(across(cost), down(row.value)) for cost, row in zip(costs, rows, strict=True)]
    named: list[_Area] = []
    points = []
    for row, (x, y) in zip(rows, spots, strict=True):
        # A name keeps further from other points than from its own, so that it is not misread.
        dots = [_around(*spot, GAP - 1 if spot == (x, y) else 2 * GAP) for spot in spots]
        name = _shortened(row.name)
        place, area = _free_place(x * NARROWEST / 100, y, len(name) * LETTER_WIDTH, dots + named)
        named.append(area)
        points.append(Plotted(row, name, x, y, down(row.high), down(row.low), place))
    return Scatter(
        points,
        x_ticks=[(across(log10(usd)), dollars(usd)) for usd in _round_costs(left, right)],
        y_ticks=[(down(value), write(value)) for value in _round_values(low, high)],
        zero=down(0),
    )


def _around(x: float, y: float, reach: float) -> _Area:
    return _Area(x * NARROWEST / 100 - reach, x * NARROWEST / 100 + reach, y)


def _heights(rows: Sequence[Reported]) -> tuple[float, float]:
    """The range of the vertical axis. A newcomer's long bar is cut, or it would squash the rest."""
    reach = median(row.high - row.low for row in rows)
    low = min(0, *(max(row.low, row.value - reach) for row in rows))
    high = max(0, *(min(row.high, row.value + reach) for row in rows))
    room = (high - low) * 0.06 or 0.01
    return low - room, high + room


def _free_place(x: float, y: float, width: float, taken: list[_Area]) -> tuple[NamePlace, _Area]:
    """The nearest place that lies in the plot and covers nothing, or else covers the least."""

    def area_of(place: NamePlace) -> _Area:
        start = x + place.right - {"start": 0, "middle": width / 2, "end": width}[place.anchor]
        return _Area(start, start + width, y + place.down)

    def faults(place: NamePlace) -> int:
        area = area_of(place)
        is_inside = area.left >= 0 and area.right <= NARROWEST + GAP and 0 <= area.y <= HEIGHT - 6
        return sum(map(area.covers, taken)) + 2 * (not is_inside)

    best = min(_places(), key=faults)
    return best, area_of(best)


def _places() -> Iterator[NamePlace]:
    for lines in range(HEIGHT // LINE_HEIGHT):
        for down in (-lines * LINE_HEIGHT, lines * LINE_HEIGHT):
            yield NamePlace("start", GAP, down)
            yield NamePlace("end", -GAP, down)
            yield NamePlace("middle", 0, down)


def _shortened(name: str) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    kept = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: kept - 1]}…{name[-kept:]}"


def _round_costs(left: float, right: float) -> list[float]:
    """At most five, between two powers of ten."""
    powers = range(floor(left), ceil(right) + 1)
    digits = (1, 2, 5) if right - left < 1.7 else (1,)
    costs = [digit * 10.0**power for power in powers for digit in digits]
    inside = [usd for usd in costs if left <= log10(usd) <= right]
    return inside[:: ceil(len(inside) / 5)]


def _round_values(low: float, high: float) -> list[float]:
    unit = 10.0 ** floor(log10((high - low) / 6))
    step = next(digit * unit for digit in (1, 2, 5, 10) if (high - low) / (digit * unit) <= 6)
    return [number * step for number in range(ceil(low / step), floor(high / step) + 1)]
