"""Works out how often each entrant can sit on a panel, within the panels' share of the budget.

In a *panel*, the entrants all answer the same prompt so that they can be compared. An entrant's
*rate* is the number of markets a day that it can afford to answer in panels. Its *chance* is that
rate as a share of all the markets that get a panel.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import inf, isnan
from statistics import fmean

from sqlmodel import Session, col, func, select

from modelrank.agents import queue
from modelrank.config.clock import midnight
from modelrank.config.entrants import Competitor
from modelrank.config.settings import Settings
from modelrank.entrants import estimates
from modelrank.entrants.brief import INSTRUCTIONS
from modelrank.evidence.gather import has_sources
from modelrank.ledger import meta
from modelrank.ledger.tables import Model
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.router import availability, costly_calls, prices, spend
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate

TOKENS_PER_CARD = 250
ROWS_MEASURED = 2000
KEPT_FOR = timedelta(hours=1)
# The chances are worked out again this soon while any entrant's cost is only a guess, which may be
# far out.
GUESS_KEPT_FOR = timedelta(minutes=1)


def rates(markets: float, costs: Mapping[str, float], settings: Settings) -> dict[str, float]:
    """Returns how many of the day's `markets` each entrant can afford to answer for comparison.

    `costs` holds each entrant's dollars for one market. Each may spend the same part of the budget
    for these comparisons. What a cheap one does not need goes to the more expensive ones.
    """
    share = settings.panels.budget_share
    wanted = {}
    for name, cost in costs.items():
        # Comparisons get only the same share of an entrant's own daily cap, which leaves the rest
        # for the answers that are traded on.
        own_cap = settings.competitor_named(name).usd_per_day
        wanted[name] = min(markets * cost, inf if own_cap is None else own_cap * share)
    left = settings.budget.usd_per_day * share
    found = {}
    for served, name in enumerate(sorted(wanted, key=wanted.__getitem__)):
        usd = min(wanted[name], left / (len(wanted) - served))
        found[name] = markets if usd >= markets * costs[name] else usd / costs[name]
        left -= usd
    return found


def likely_cost(
    router: Router, mandates: Mapping[str, Mandate], model: Competitor, markets: float
) -> float:
    """Returns the estimated dollars for an entrant to answer a brief of this many markets.

    The estimate assumes the most evidence that is allowed, and no reasoning tokens.
    """
    settings = router.settings
    around = [
        prices.estimate_tokens(INSTRUCTIONS + mandate.body)
        + (settings.evidence.max_tokens if has_sources(router, mandate) else 0)
        for mandate in mandates.values()
        if mandate.front.enabled and not mandate.front.algorithm
    ]
    read = fmean(around or [0]) + markets * TOKENS_PER_CARD
    return estimates.attempt_usd(model, settings, read, settings.wakeup.reply_tokens(markets))


def measured_costs(session: Session) -> dict[int, float]:
    """Returns, by model id, the mean dollars for one market of its recent `PanelAnswer` rows.

    The whole cost of each prompt is included, even that of markets that got no row. A model with an
    unknown cost is left out.
    """
    newest = session.exec(select(func.max(PanelAnswer.id))).one() or 0
    recent = col(PanelAnswer.id) > newest - ROWS_MEASURED
    spent = spend.by_panel_attempt(session, recent)
    rows = session.exec(select(PanelAnswer.model_id, PanelAnswer.attempt).where(recent)).all()
    usd: dict[int, float] = defaultdict(float)
    for model_id, attempt in sorted(set(rows)):
        usd[model_id] += spent[attempt]
    counts = Counter(model_id for model_id, _ in rows)
    return {key: total / counts[key] for key, total in usd.items() if not isnan(total)}


def members(session: Session, settings: Settings) -> list[Model]:
    """Returns the records of the entrants that are neither paused nor too expensive to call."""
    pool = availability.pool_rows(session, settings)
    expensive = costly_calls.too_expensive(pool, settings)
    return [model for model in pool if not model.paused and model.name not in expensive]


@dataclass
class Chances:
    """Caches each entrant's chance of being asked a prompt that is put to all for comparison.

    The chance is below 1 if the budget cannot pay for all of its answers. In a replay it is always
    1.
    """

    router: Router
    mandates: Mapping[str, Mandate]
    _known: dict[int, float] = field(default_factory=dict)
    _until: datetime | None = None

    def current(self, session: Session) -> dict[int, float]:
        """Returns the chances by model id, and works them out again if they are out of date."""
        now = self.router.clock.now()
        pool = members(session, self.router.settings)
        if meta.replay_time(session):
            return {model.id: 1.0 for model in pool}
        if not self._until or now >= self._until or self._known.keys() != {m.id for m in pool}:
            self._measure(session, pool, now)
        return self._known

    def _measure(self, session: Session, pool: list[Model], now: datetime) -> None:
        settings = self.router.settings
        measured = measured_costs(session)
        costs = {m.name: measured[m.id] if m.id in measured else self._guess(m) for m in pool}
        markets = max(1, _markets_a_day(session, now, settings))
        each = rates(markets, costs, settings)
        self._known = {model.id: each[model.name] / markets for model in pool}
        self._until = now + (KEPT_FOR if self._known.keys() <= measured.keys() else GUESS_KEPT_FOR)

    def _guess(self, row: Model) -> float:
        settings = self.router.settings
        size = settings.wakeup.group_size
        listed = likely_cost(self.router, self.mandates, settings.competitor_named(row.name), size)
        return (spend.per_answer(row) or listed) / size


def _markets_a_day(session: Session, now: datetime, settings: Settings) -> int:
    """Returns how many markets a day are put to all the entrants for comparison.

    That is the number in the last 24 hours or, if more, today's with those that are waiting. A
    flood of new markets thus lowers at once each entrant's chance of being asked.
    """

    def held_since(time: datetime) -> int:
        markets = func.count(col(PanelAnswer.market).distinct())
        return session.exec(select(markets).where(PanelAnswer.time >= time)).one()

    due = queue.first_reviews(session, now, settings)
    waiting = len({row.market for row in due if row.place == queue.Place.PANEL})
    return max(held_since(now - timedelta(days=1)), held_since(midnight(now)) + waiting)
