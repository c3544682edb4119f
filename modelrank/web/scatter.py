"""Lays out a chart of models against their cost, with each model's name beside its point.

The `scatter` macro draws it as SVG, so it needs no script and can be printed. Horizontal positions
are percentages of the plot's width, so they suit any screen. Vertical ones are pixels from the top.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from statistics import median
from typing import NamedTuple

from modelrank.display.formats import dollars
from modelrank.stats.choice import LEAST_USD

HEIGHT = 270
# The models' names are placed twice, for plots at least this many pixels wide, and board.css shows
# one of the two layouts. On a wider plot the names only move further apart.
WIDTHS = {"on-narrow": 260, "on-wide": 500}
LETTER_WIDTH, LINE_HEIGHT, GAP = 7, 16, 10
LONGEST_NAME = 24


@dataclass(frozen=True)
class Reported:
    """One model's input to the chart: its figure `value`, and its cost `usd`.

    `low` and `high` are the ends of its error bar, and `note` describes the point in words.
    """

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
    """One model's point as it is drawn. `top` and `bottom` are the ends of its error bar."""

    of: Reported
    name: str
    x: float
    y: float
    top: float
    bottom: float
    places: dict[str, NamePlace]  # by the keys of WIDTHS


@dataclass(frozen=True)
class Scatter:
    """A chart that is ready to draw.

    Each tick is a position and its label. `zero` is the vertical position of the value 0.
    """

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
    """Lays out the chart, or returns None if there are no rows.

    `write` formats the vertical axis's labels. Earlier rows get the better places for their names.
    """
    if not rows:
        return None
    # A log scale has no zero, so a free model is drawn at the tiny cost LEAST_USD.
    costs = [log10(row.usd or LEAST_USD) for row in rows]
    left, right = min(costs) - 0.25, max(costs) + 0.25
    low, high = _heights(rows)

    def across(cost: float) -> float:
        return round(100 * (cost - left) / (right - left), 1)

    def down(value: float) -> float:
        return round(HEIGHT * min(max((high - value) / (high - low), 0), 1), 1)

    spots = [(across(cost), down(row.value)) for cost, row in zip(costs, rows, strict=True)]
    names = [_shortened(row.name) for row in rows]
    layouts = {key: _lay_out(names, spots, width) for key, width in WIDTHS.items()}
    points = []
    for index, (row, (x, y)) in enumerate(zip(rows, spots, strict=True)):
        places = {key: layout[index] for key, layout in layouts.items()}
        points.append(Plotted(row, names[index], x, y, down(row.high), down(row.low), places))
    return Scatter(
        points,
        x_ticks=[(across(log10(usd)), dollars(usd)) for usd in _round_costs(left, right)],
        y_ticks=[(down(value), write(value)) for value in _round_values(low, high)],
        zero=down(0),
    )


def _heights(rows: Sequence[Reported]) -> tuple[float, float]:
    """Returns the lowest and the highest value of the vertical axis, which always includes 0.

    An unusually long error bar, such as a new model's, is cut so that it does not squash the rest.
    """
    reach = median(row.high - row.low for row in rows)
    low = min(0, *(max(row.low, row.value - reach) for row in rows))
    high = max(0, *(min(row.high, row.value + reach) for row in rows))
    room = (high - low) * 0.06 or 0.01
    return low - room, high + room


def _lay_out(names: list[str], spots: list[tuple[float, float]], width: int) -> list[NamePlace]:
    """Returns where to write each point's name, in a plot that is `width` pixels wide."""
    dots = [(x * width / 100, y) for x, y in spots]
    places = []
    written: list[_Area] = []
    for name, dot in zip(names, dots, strict=True):
        # A name keeps further from other points than from its own, so that it is not misread.
        reaches = [GAP - 1 if other == dot else 1.5 * GAP for other in dots]
        taken = [_Area(x - far, x + far, y) for (x, y), far in zip(dots, reaches, strict=True)]
        place, area = _free_place(*dot, len(name) * LETTER_WIDTH, taken + written, width)
        places.append(place)
        written.append(area)
    return places


def _free_place(
    x: float, y: float, length: float, taken: list[_Area], width: int
) -> tuple[NamePlace, _Area]:
    """Returns where to write a name beside the point (x, y), and the area that it then takes.

    It chooses the nearest place that is inside the plot and overlaps nothing `taken`. If there is
    none, it chooses the place with the fewest such faults.
    """

    def area_of(place: NamePlace) -> _Area:
        start = x + place.right - {"start": 0, "middle": length / 2, "end": length}[place.anchor]
        return _Area(start, start + length, y + place.down)

    def faults(place: NamePlace) -> int:
        area = area_of(place)
        is_inside = area.left >= 0 and area.right <= width + GAP
        return sum(map(area.covers, taken)) + 2 * (not is_inside)

    best = min(_places(y), key=faults)
    return best, area_of(best)


def _places(y: float) -> Iterator[NamePlace]:
    """Yields the possible places for the name of a point at height `y`, nearest first.

    The first are level with the point. The rest lie on fixed lines that all names share, so that
    names stack without wasted space.
    """
    lines = range(LINE_HEIGHT // 2, HEIGHT, LINE_HEIGHT)
    for down in (0, *sorted((round(line - y, 1) for line in lines), key=abs)):
        yield NamePlace("start", GAP, down)
        yield NamePlace("end", -GAP, down)
        yield NamePlace("middle", 0, down)


def _shortened(name: str) -> str:
    """Shortens a long name by cutting its middle, since long names often differ only at the end."""
    kept = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: kept - 1]}…{name[-kept:]}"


def _round_costs(left: float, right: float) -> list[float]:
    """Returns up to five round costs between 10**left and 10**right, for the axis's ticks."""
    powers = range(floor(left), ceil(right) + 1)
    digits = (1, 2, 5) if right - left < 1.7 else (1,)
    costs = [digit * 10.0**power for power in powers for digit in digits]
    inside = [usd for usd in costs if left <= log10(usd) <= right]
    return inside[:: ceil(len(inside) / 5)]


def _round_values(low: float, high: float) -> list[float]:
    unit = 10.0 ** floor(log10((high - low) / 6))
    step = next(digit * unit for digit in (1, 2, 5, 10) if (high - low) / (digit * unit) <= 6)
    return [number * step for number in range(ceil(low / step), floor(high / step) + 1)]
