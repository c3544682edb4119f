"""Worlds in which the truth about each forecaster is known.

Every group of related markets on a tape is played many times through the product's die, sizing
and exchange arithmetic, each time with fresh noise and a fresh bankroll. Those plays are the
population: its figures are the truth, and a world is a random draw of plays from it.
"""

import random
from collections import defaultdict
from dataclasses import dataclass, replace
from math import exp, log, sqrt

import numpy as np

from modelrank.agents.sizing import Book, LastTrade, decide
from modelrank.config.settings import Settings
from modelrank.feeds.records import Tape
from modelrank.leaderboard import facts
from modelrank.leaderboard.facts import Markets, Record
from modelrank.leaderboard.standings import Standing, Standings, rank_models
from modelrank.ledger.pool import Member
from modelrank.market.amm import Reserves, clamp_price
from modelrank.market.exchange import split_at_flat
from modelrank.router import die

SETTINGS = Settings()
# The share of a forecaster's error that is common to all the markets of a group.
CORRELATION = 0.5
# The time of every reading, by which each market has closed.
END = 2**62


@dataclass(frozen=True)
class Forecaster:
    """It sees a signal that the outcome shifts by `insight` standard deviations, updates the price
    on it by Bayes' rule, multiplies the log odds by `boldness`, and adds `noise` standard
    deviations of error to them."""

    name: str
    insight: float
    usd_per_call: float
    noise: float = 0.4
    boldness: float = 1.0

    def forecast(self, price: float, happens: bool, signal_error: float, error: float) -> float:
        signal = self.insight * (happens - 0.5) + signal_error
        odds = log(price / (1 - price)) + self.insight * signal
        odds = self.boldness * odds + self.noise * error
        return min(max(round(1 / (1 + exp(-odds)), 2), 0.01), 0.99)


@dataclass
class Question:
    prices: dict[int, float]  # by time
    outcome: float | None
    known_at: int


def groups_of(tape: Tape) -> list[list[Question]]:
    groups = defaultdict(dict)
    for listing in tape.listings:
        ending = tape.endings.get(listing.id)
        if ending and (
            listing.time >= ending.halts_at or ending.verdict.outcome not in ("YES", "NO")
        ):
            continue
        known = (
            (float(ending.verdict.outcome == "YES"), facts.micros(ending.known_at))
            if ending
            else (None, 0)
        )
        question = groups[listing.group or listing.id].setdefault(listing.id, Question({}, *known))
        question.prices[facts.micros(listing.time)] = clamp_price(listing.price)
    return [list(group.values()) for group in groups.values()]


def long_shots(groups: list[list[Question]]) -> list[list[Question]]:
    """Only the markets that were never priced between 0.1 and 0.9."""
    kept = ([q for q in g if not any(0.1 < p < 0.9 for p in q.prices.values())] for g in groups)
    return [group for group in kept if group]


class Population:
    def __init__(self, groups, forecasters: list[Forecaster], plays: int, seed: int) -> None:
        self.members = {n: Member(f.name, "", False, True) for n, f in enumerate(forecasters, 1)}
        table = _Table(forecasters, random.Random(seed))
        for _ in range(plays):
            for group in groups:
                table.play(group)
        self.size = plays * len(groups)
        self.markets, self.record, self.owners = table.facts()
        self.resolved_per_play = self.markets.decided.sum() / self.size

    def truth(self) -> dict[str, Standing]:
        """Profits here are sums over the whole population; see `plays_for`."""
        return {s.model: s for s in self._rank(self.record, self.markets).models}

    def plays_for(self, resolved_markets: int) -> int:
        return round(resolved_markets / self.resolved_per_play)

    def world(self, resolved_markets: int, rng: np.random.Generator) -> Standings:
        """The board of a world with about this many resolved markets."""
        plays = rng.integers(self.size, size=self.plays_for(resolved_markets))
        index, drawn = _rows_of(self.markets.group, plays)
        markets = Markets(**{name: column[index] for name, column in vars(self.markets).items()})
        shift = np.searchsorted(drawn, np.arange(len(plays))) - np.searchsorted(
            self.markets.group, plays
        )
        tables = {}
        for name, rows in vars(self.record).items():
            at, play = _rows_of(self.owners[name], plays)
            columns = {key: column[at] for key, column in vars(rows).items()}
            if "market" in columns:
                columns["market"] += shift[play]
            tables[name] = type(rows)(**columns)
        # Codes are random, as the product's hashes of group names are.
        codes = rng.integers(2**56, size=len(plays))
        return self._rank(Record(**tables), replace(markets, group=codes[drawn]))

    def _rank(self, record: Record, markets: Markets) -> Standings:
        return rank_models(record, markets, self.members, END, SETTINGS.leaderboard.min_groups)


def _rows_of(owner, plays):
    """The rows that belong to each of `plays`, and for each row its place in `plays`."""
    start, end = np.searchsorted(owner, plays), np.searchsorted(owner, plays, "right")
    place = np.repeat(np.arange(len(plays)), end - start)
    return np.arange(len(place)) + (end - np.cumsum(end - start))[place], place


class _Table:
    """Plays groups one after another, and keeps the rows that a ledger would."""

    def __init__(self, forecasters: list[Forecaster], rng: random.Random) -> None:
        self.models, self.rng = {f.name: (n, f) for n, f in enumerate(forecasters, 1)}, rng
        self.weights = die.weights({f.name: f.usd_per_call for f in forecasters}, SETTINGS.die)
        self.markets, self.bets, self.forecasts, self.calls = [], [], [], []
        self.charges = []
        self.played = 0

    def play(self, group: list[Question]) -> None:
        self.group, self.first, self.errors = group, len(self.markets), {}
        last = [question.prices[max(question.prices)] for question in group]
        self.happens = [
            self.rng.random() < price if q.outcome is None else q.outcome == 1
            for q, price in zip(group, last, strict=True)
        ]
        for question, price in zip(group, last, strict=True):
            self.markets.append((self.played, price, question.outcome, question.known_at))
        size = SETTINGS.wakeup.group_size
        for strategy in range(SETTINGS.strategies.per_market):
            self.cash, self.books = SETTINGS.strategies.starting_cash, {}
            for time in sorted({time for question in group for time in question.prices}):
                seen = [n for n, question in enumerate(group) if time in question.prices]
                for start in range(0, len(seen), size):
                    self._wake(strategy, time, seen[start : start + size])
        self.played += 1

    def _wake(self, strategy: int, time: int, seen: list[int]) -> None:
        model, forecaster = self.models[die.pick(self.weights, self.rng.random())]
        self.calls.append((model, strategy, time, forecaster.usd_per_call, self.played))
        if model not in self.errors:
            self.errors[model] = list(zip(self._errors(), self._errors(), strict=True))
        for n in seen:
            price, row = self.group[n].prices[time], (model, strategy, time, self.first + n)
            view = forecaster.forecast(price, self.happens[n], *self.errors[model][n])
            self.charges.append((*row, forecaster.usd_per_call, len(seen)))
            self.forecasts.append((*row, view, view, price))
            self._trade(row, n, price, view)

    def _errors(self) -> list[float]:
        common, own = self.rng.gauss(0, sqrt(CORRELATION)), sqrt(1 - CORRELATION)
        return [common + self.rng.gauss(0, own) for _ in self.group]

    def _trade(self, row: tuple, n: int, price: float, view: float) -> None:
        shares, paid, last = self.books.get(n, (0.0, 0.0, None))
        in_group = sum(book[1] for book in self.books.values())
        reserves = Reserves.at(price, SETTINGS.exchange.liquidity)
        book = Book(self.cash, self.cash + in_group, shares, paid, in_group, last)
        side, stake, _ = decide(reserves, view, book, SETTINGS.sizing)
        for leg in split_at_flat(reserves, side, stake, shares) if stake else ():
            shares += leg.shares if side == "YES" else -leg.shares
            paid = paid + leg.stake - leg.redeemed if shares else 0.0
            self.cash -= leg.stake - leg.redeemed
            self.books[n] = shares, paid, LastTrade(view, price, price)
            self.bets.append((*row, side == "YES", leg.stake, leg.shares, leg.price_before))

    def facts(self) -> tuple[Markets, Record, dict]:
        """With the play that each row of each table belongs to."""
        play, price, outcome, known_at = _arrays(self.markets)
        outcome, liquidity = outcome.astype(float), np.full(len(play), SETTINGS.exchange.liquidity)
        decided = ~np.isnan(outcome)
        state = decided, decided, decided, known_at, known_at
        markets = Markets(play, price, liquidity, outcome, *state)
        *who, cost, called_in = _arrays(self.calls)
        never = np.zeros(len(cost), bool)
        record = Record(
            facts.Bets(*_arrays(self.bets)),
            facts.scored(facts.ForecastRows(*_arrays(self.forecasts)), markets),
            facts.Calls(*who, who[0], never, never, never, ~never, cost, never),
            facts.WakeupRows(*who, never),
            facts.Charges(*_arrays(self.charges)),
        )
        in_markets = "bets", "forecasts", "charges"
        owners = {name: play[getattr(record, name).market] for name in in_markets}
        return markets, record, owners | {"calls": called_in, "wakeups": called_in}


def _arrays(rows: list[tuple]) -> list:
    return [np.array(column) for column in zip(*rows, strict=True)]
