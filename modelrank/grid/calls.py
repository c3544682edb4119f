"""Holds the models' price forecasts, or *calls*, as NumPy columns, to score a year in one pass."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from modelrank.grid.cells import CELL_SECONDS, CELLS
from modelrank.stats.scores import Floats, Ints

Flags = NDArray[np.bool_]
SIDES = {"long": 1, "sideways": 0, "short": -1}
SIDE_NAMES = {vote: name for name, vote in SIDES.items()}
STATUSES = ("ok", "invalid", "absent")
OK, INVALID, ABSENT = range(3)
# A trade's target or stop may be at most this many percent from its entry price, since no price can
# fall further. A larger figure is most often a price that was given by mistake.
MAX_DISTANCE = 100
DISTANCE_RULE = f"a percentage above 0 and up to {MAX_DISTANCE}"


@dataclass(frozen=True)
class GridCalls:
    """A table of price forecasts as parallel arrays, with one row for each model and question.

    `model`, `instrument`, `cell` and `status` are indexes into `models`, `instruments`, CELLS and
    STATUSES. `side` is 1 for long, -1 for short and 0 for sideways. `take_profit` and `stop_loss`
    are distances from the entry price, in percent. `cost` is in dollars, and is NaN if unknown.
    """

    models: tuple[str, ...]
    instruments: tuple[str, ...]
    model: Ints
    instrument: Ints
    cell: Ints
    slot: Ints
    status: Ints
    side: Ints
    confidence: Floats
    take_profit: Floats
    stop_loss: Floats
    cost: Floats

    def __len__(self) -> int:
        return len(self.slot)

    def __getitem__(self, rows: Any) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, **{name: column[rows] for name, column in self.columns().items()})

    def columns(self) -> dict[str, Any]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: column for name, column in found.items() if isinstance(column, np.ndarray)}

    def split(self, keys: Ints) -> Iterator[tuple[int, Self]]:
        """Yields each distinct key, lowest first, with its calls. `keys` has a key per call."""
        return ((key, self[rows]) for key, rows in groups(keys))

    @cached_property
    def horizon(self) -> Ints:
        return CELL_SECONDS[self.cell]

    @cached_property
    def expiry(self) -> Ints:
        return self.slot + self.horizon

    @cached_property
    def question(self) -> Ints:
        """Returns an id for each row's question: its coin, horizon, chart and hour of asking."""
        return (self.slot * len(CELLS) + self.cell) * len(self.instruments) + self.instrument


def is_distance(percent: Any) -> Any:
    """Returns whether a percent, or each in an array, is valid as a trade's target or stop."""
    return (percent > 0) & (percent <= MAX_DISTANCE)


def groups(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Yields each distinct key, lowest first, with the indexes at which it occurs, in order."""
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(rows):
            yield int(keys[rows[0]]), rows
