"""Reads a strategy's scored forecasts and profits, and says what its author should mend.

Each result belongs to the version of the strategy's file that earned it. A *miss* is a forecast
whose Brier score was worse than the price's. A *habit* is a bias whose 95% interval, by group of
related markets, leaves out zero.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import fsum
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlmodel import Session, col, func

from modelrank.authoring.workspace import Workspace
from modelrank.display.formats import count, percent
from modelrank.leaderboard import figures
from modelrank.leaderboard.facts import group_code
from modelrank.leaderboard.loading import load_bets
from modelrank.leaderboard.totals import scores_of
from modelrank.ledger.outcomes import DECIDED
from modelrank.ledger.tables import Bet, Forecast, Market, Wakeup
from modelrank.ledger.tables.exchange import COUNTED_GROUP
from modelrank.stats.intervals import estimate_mean, interval_of
from modelrank.stats.scores import Floats, brier

MISSES_LISTED = 5
_GROUP = COUNTED_GROUP.label("group")


class Scorable(NamedTuple):
    """A forecast that can be scored, since its market later resolved to YES or NO."""

    strategy: str
    market: str
    time: datetime
    version: str
    group: str
    raw: float
    calibrated: float
    price: float
    outcome: str
    question: str
    reason: str
    weight: float = 1.0


@dataclass(frozen=True)
class VersionResult:
    version: str
    since: datetime | None = None
    wakeups: int = 0
    bets: int = 0
    resolved: float = 0.0
    forecasts: int = 0
    brier: float | None = None
    market_brier: float | None = None


def scorable(session: Session, *where: Any) -> list[Scorable]:
    """Returns the matching forecasts that the board scores, oldest first, with its weights."""
    ids, their_weights, _ = scores_of(session, *where)
    weight = dict(zip(ids.tolist(), their_weights.tolist(), strict=True))
    columns: Any = (
        *(Forecast.id, Forecast.strategy, Forecast.market, Forecast.time, Wakeup.version),
        *(_GROUP, Forecast.raw, Forecast.calibrated, Forecast.price, Market.outcome),
        *(Market.question, Forecast.reason),
    )
    query = select(*columns).join(Wakeup, col(Wakeup.id) == Forecast.wakeup)
    query = query.join(Market, col(Market.id) == Forecast.market).where(DECIDED, *where)
    rows = session.execute(query.order_by(col(Forecast.id)))
    return [Scorable._make((*row[1:], weight[row.id])) for row in rows if row.id in weight]


def latest_scorable(session: Session, strategy: str, most: int) -> list[Scorable]:
    own = col(Forecast.strategy) == strategy
    decided = select(col(Forecast.id)).join(Market).where(DECIDED, own)
    ids = session.scalars(decided.order_by(col(Forecast.id).desc()).limit(most)).all()
    return scorable(session, own, Forecast.id >= ids[-1]) if ids else []


def weights(forecasts: Sequence[Scorable]) -> Floats:
    return np.array([forecast.weight for forecast in forecasts], float)


def briers(forecasts: Sequence[Scorable], of: str) -> Floats:
    """Returns each forecast's Brier score for the field `of`: "raw", "calibrated" or "price"."""
    said = np.array([getattr(f, of) for f in forecasts], float)
    return brier(said, np.array([f.outcome == "YES" for f in forecasts], float))


def mean(values: Floats, weight: Floats) -> float | None:
    return float(values @ weight / weight.sum()) if weight.any() else None


def mean_brier(forecasts: Sequence[Scorable], of: str) -> float | None:
    return mean(briers(forecasts, of), weights(forecasts))


def profits(session: Session, *where: Any) -> tuple[int, dict[str, float]]:
    """Returns the number of matching bets, and their resolved profit by group of related markets.

    Profit is in mana (play money). A group is left out until a market of it that was bet on is
    decided.
    """
    bets, markets = load_bets(session, *where)
    held = figures.holdings(bets, markets)
    names = {group_code(name): name for name in session.scalars(select(_GROUP).distinct())}
    by_group: dict[str, float] = defaultdict(float)
    for market, mana in zip(held.market, figures.marked(held, markets)["resolved"], strict=True):
        if markets.decided[market]:
            by_group[names[markets.group[market]]] += float(mana)
    return len(bets), by_group


def by_version(session: Session, strategy: str) -> list[VersionResult]:
    """Returns the results of each version of the strategy that has run, oldest first.

    They cover all time and all models.
    """
    forecasts = scorable(session, Forecast.strategy == strategy)
    since = func.min(Wakeup.time)
    woken = select(col(Wakeup.version), since, func.count()).where(col(Wakeup.strategy) == strategy)
    results = []
    for version, first, wakeups in session.execute(woken.group_by(Wakeup.version).order_by(since)):
        its_wakeups = select(col(Wakeup.id)).where(col(Wakeup.version) == version)
        bets, mana = profits(session, Bet.strategy == strategy, col(Bet.wakeup).in_(its_wakeups))
        own = [forecast for forecast in forecasts if forecast.version == version]
        scores = len(own), mean_brier(own, "raw"), mean_brier(own, "price")
        results.append(VersionResult(version, first, wakeups, bets, fsum(mana.values()), *scores))
    return results


def history(workspace: Workspace, name: str) -> tuple[list[VersionResult], str | None]:
    """Returns each known version of a strategy with its results, and the current version.

    The current version is None if the strategy's file is gone or cannot be read.
    """
    with workspace.ledger.read() as session:
        results = {result.version: result for result in by_version(session, name)}
    known = list(workspace.versions(name))
    # If no version is known, `mandate` raises an error that says why the file cannot be loaded.
    current = workspace.loaded.mandates.get(name) if known else workspace.mandate(name)
    for version in [*known, *([current.version] if current else [])]:
        results.setdefault(version, VersionResult(version))
    return list(results.values()), current.version if current else None


@dataclass(frozen=True)
class Miss:
    """A forecast that did worse than the price. `loss` is its Brier score less the price's."""

    market: str
    question: str
    probability: float
    price: float
    outcome: str
    reason: str
    loss: float


@dataclass(frozen=True)
class Weaknesses:
    """A strategy's worst forecasts, and the biases that its record shows clearly.

    `habits` may hold "too bold" or "too timid", and "leans to YES" or "leans to NO". `summary` says
    the same in sentences, with the figures.
    """

    misses: list[Miss]
    habits: list[str]
    summary: list[str]


def weaknesses_of(forecasts: Sequence[Scorable], min_groups: int) -> Weaknesses:
    groups = [forecast.group for forecast in forecasts]
    misses = _worst_misses(forecasts)
    if len(set(groups)) < min_groups:
        had = count(len(set(groups)), "resolved group")
        return Weaknesses(
            misses, [], [f"Too early to name a habit: {had}, of {min_groups} needed."]
        )

    weight = weights(forecasts)
    said = np.array([forecast.raw for forecast in forecasts])
    happened = np.array([forecast.outcome == "YES" for forecast in forecasts], float)
    # The side that a forecast favours is 1 for YES and -1 for NO. A forecast of 50% has none.
    side = np.sign(said - 0.5)
    sureness = 0.5 + side * (said - 0.5)
    was_right = 0.5 + side * (happened - 0.5)

    def habit(errors: Floats, above: str, below: str) -> str | None:
        ends = interval_of(estimate_mean(errors, groups, weight))
        if ends is None or ends.low <= 0 <= ends.high:
            return None
        return above if ends.low > 0 else below

    def average(values: Floats) -> str:
        return percent(mean(values, weight))

    boldness = habit(sureness - was_right, "too bold", "too timid")
    lean = habit(said - happened, "leans to YES", "leans to NO")
    summary = [
        f"It is {boldness or 'not clearly too bold or too timid'}: it gave the side that it "
        f"favoured {average(sureness)} on average, and that side won {average(was_right)}.",
        f"It {lean or 'has no clear lean'}: it gave YES {average(said)} on average, "
        f"and {average(happened)} ended YES.",
    ]
    return Weaknesses(misses, [name for name in (boldness, lean) if name], summary)


def _worst_misses(forecasts: Sequence[Scorable]) -> list[Miss]:
    """Returns the forecasts that did worst against the price, the worst first.

    Only one is taken from each group of related markets, so that one event cannot fill the list.
    """
    losses = briers(forecasts, "raw") - briers(forecasts, "price")
    worst: dict[str, Miss] = {}
    for index in np.argsort(-losses, kind="stable"):
        loss = round(float(losses[index]), 9)
        if loss <= 0 or len(worst) == MISSES_LISTED:
            break
        x = forecasts[index]
        miss = Miss(x.market, x.question, x.raw, x.price, x.outcome, x.reason, loss)
        worst.setdefault(x.group, miss)
    return list(worst.values())
