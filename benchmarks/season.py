"""The markets and the six forecasters of `benchmarks.ninety_days`.

3,000 markets are open at any time, and each group that closes is replaced by one of its kind. A
market's true log odds are its price's plus a hidden shift. A model sees a share of that shift, and
adds an error of its own. Prices stay where they open.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from modelrank.feeds.records import Listing

START = datetime(2026, 1, 1, tzinfo=UTC)
# Each kind's open groups, the markets in one, and whether it is sport.
KINDS = (
    ("game", 700, 1, True),
    ("event", 30, 10, True),
    ("single", 900, 1, False),
    ("ladder", 120, 5, False),
    ("event", 50, 10, False),
)
# Dollars for a million tokens read, and how far its skill is behind the best. Writing costs five
# times as much.
MODELS = {
    "best": (4.0, 0.0),
    "second": (2.0, 0.008),
    "third": (2.0, 0.010),
    "middling": (0.75, 0.012),
    "cheap": (0.1, 0.014),
    "cheapest": (0.1, 0.016),
}
NEWCOMER, NEWCOMERS_LEAD = "newcomer", 0.008
BEST_SEES = 0.7
ROWS_TO_TUNE = 400_000
# In log odds. It makes two models' scores on one market differ about as much as real models' do.
ERROR = 0.6
CRITERIA = "This market resolves YES if that is so at its close, and otherwise resolves NO. " * 5


@dataclass(frozen=True)
class Draw:
    outcome: np.ndarray
    shift: np.ndarray
    errors: np.ndarray  # by model and market


class Season:
    def __init__(self, mandates, days, seed):
        rng = np.random.default_rng(seed)
        self.listings = []
        self._kinds = []
        for kind, groups, size, is_sport in KINDS:
            topics = [
                mandate.front.keywords
                for mandate in mandates.values()
                if mandate.front.keywords and (mandate.front.category == "sport") == is_sport
            ]
            for _ in range(groups):
                self._keep_open(kind, size, topics[rng.integers(len(topics))], days, rng)
        self.index = {listing.id: n for n, listing in enumerate(self.listings)}
        self.price = np.array([listing.price for listing in self.listings])
        self.closes = np.array([(x.closes_at - START) / timedelta(days=1) for x in self.listings])
        self.group = np.unique([x.group for x in self.listings], return_inverse=True)[1]
        self.qualifies = np.array([_qualifies(listing, days) for listing in self.listings])
        self._is_event = np.array(self._kinds) == "event"
        self._sees = self._shares_seen(rng)

    def _keep_open(self, kind, size, keywords, days, rng):
        opens = 0.0
        while opens < days:
            life = rng.uniform(2, 7) if kind == "game" else np.exp(rng.uniform(*np.log([7, 180])))
            # The first of them have been open for a while already.
            closes = opens + life * (1 if opens else rng.uniform(0.05, 1))
            group = f"g{len(self.listings):06}"
            words = " and ".join(rng.choice(keywords, 2))
            times = START + timedelta(days=opens), START + timedelta(days=closes)
            for price in _prices(kind, size, rng):
                name = f"q{len(self.listings)}"
                question = f"Will {words} come to pass? ({name})"
                self.listings.append(
                    Listing(name, question, times[0], price, times[1], CRITERIA, group)
                )
                self._kinds.append(kind)
            opens = closes

    def draw(self, rng):
        """One way that it may go. A ladder's rungs move together, and an event has one YES."""
        count = len(self.price)
        groups = self.group.max() + 1
        shift = np.where(
            self._is_event, rng.normal(size=count), rng.normal(size=groups)[self.group]
        )
        chance = expit(logit(self.price) + shift)
        luck = rng.random(groups)[self.group]
        share = chance / np.bincount(self.group, chance)[self.group]
        upto = np.cumsum(share) - self.group
        won = (upto - share <= luck) & (luck < upto)
        outcome = np.where(self._is_event, won, luck < chance)
        shared = rng.normal(size=(len(MODELS), groups))[:, self.group]
        errors = (shared + rng.normal(size=(len(MODELS), count))) / np.sqrt(2)
        return Draw(outcome.astype(float), shift, errors)

    def forecasts(self, draw):
        """By model and market, in whole percents."""
        return self._forecast(self._sees[:, None], draw.shift, draw.errors)

    def newcomers_forecasts(self, draw, rng):
        """It sees what the best model sees, with an error small enough to lead that one."""
        errors = self.draw(rng).errors[0]
        draws = [self.draw(rng) for _ in range(1 + ROWS_TO_TUNE // len(self.price))]

        def skill(scale):
            said = (
                (self._forecast(BEST_SEES, x.shift, scale * x.errors[0]), x.outcome) for x in draws
            )
            return np.mean([self.skill(*pair)[self.qualifies].mean() for pair in said])

        wanted = skill(1) + NEWCOMERS_LEAD
        scale = brentq(lambda x: skill(x) - wanted, 0, 1, xtol=1e-3)
        return self._forecast(BEST_SEES, draw.shift, scale * errors)

    def skill(self, forecasts, outcome):
        return (self.price - outcome) ** 2 - (forecasts - outcome) ** 2

    def _forecast(self, sees, shift, errors):
        odds = logit(self.price) + sees * shift + ERROR * errors
        return np.clip(np.round(expit(odds), 2), 0.01, 0.99)

    def _shares_seen(self, rng):
        """Those that put each model as far behind the best as MODELS says, on panels' markets."""
        draws = [self.draw(rng) for _ in range(1 + ROWS_TO_TUNE // len(self.price))]

        def skill(sees):
            said = ((self._forecast(sees, x.shift, x.errors[0]), x.outcome) for x in draws)
            return np.mean([self.skill(*pair)[self.qualifies].mean() for pair in said])

        best = skill(BEST_SEES)
        return np.array(
            [
                brentq(lambda x, gap=gap: best - gap - skill(x), 0, BEST_SEES, xtol=1e-3)
                for _, gap in MODELS.values()
            ]
        )


def _prices(kind, size, rng):
    if kind == "game":
        prices = rng.uniform(0.2, 0.8, 1)
    elif kind == "event":
        prices = rng.dirichlet(np.full(size, 0.5))
    elif kind == "ladder":
        prices = expit(np.linspace(3.5, -3.5, size) + rng.normal())
    else:
        prices = expit(rng.normal(-1, 2, 1))
    return np.clip(prices, 0.005, 0.995).round(3).tolist()


def _qualifies(listing, days):
    """For a panel, at some time in the season."""
    return 0.02 <= listing.price <= 0.98 and listing.closes_at < START + timedelta(days=days + 30)
