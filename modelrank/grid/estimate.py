"""Estimates what the grid will cost, before any model is called."""

from dataclasses import dataclass

from modelrank.config.grid import Grid
from modelrank.config.settings import Settings
from modelrank.entrants.estimates import attempt_usd, unpriced
from modelrank.grid.asking import grid_panel
from modelrank.grid.cells import CELLS, DAY, cadence
from modelrank.grid.form import ANSWER_TOKENS, ChartBrief
from modelrank.grid.payload import WORDING

# A chart is mostly digits, which take more tokens than words do.
CHARACTERS_PER_TOKEN = 2
_USUAL_ROW = "2024-01-01 00:00,42283.58,42554.57,42261.02,42475.23,1271.7\n"


@dataclass(frozen=True)
class GridEstimate:
    """The expected number of calls and their cost in dollars, without reasoning tokens.

    `unpriced` names the models with no known price, which are counted at the price that the budget
    assumes for them.
    """

    calls: float
    usd: float
    unpriced: list[str]
    warnings: list[str]


def questions_per_day(rules: Grid) -> float:
    return len(rules.instruments) * sum(DAY / cadence(cell, rules.slot_hours) for cell in CELLS)


def estimate(settings: Settings, questions: float) -> GridEstimate:
    panel, text = grid_panel(settings), WORDING + _USUAL_ROW * settings.grid.chart_candles
    tokens = len(text) / CHARACTERS_PER_TOKEN, ANSWER_TOKENS
    return GridEstimate(
        questions * len(panel),
        questions * sum(attempt_usd(model, settings, *tokens) for model in panel),
        unpriced(panel, settings),
        [f"{m.name}: {problem}." for m in panel if (problem := ChartBrief(text).misfit(m))],
    )
