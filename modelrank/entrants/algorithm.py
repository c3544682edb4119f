"""Runs a strategy's Python algorithm in place of a model. An error in it fails one turn only."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from modelrank.config.errors import FAULTS
from modelrank.config.logs import log
from modelrank.config.secrets import excerpt, redact
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.forms.binary import Forecasts, is_probability
from modelrank.router.request import Answer, InvalidReply
from modelrank.strategies.algorithm import Algorithm, Article, Market, Rung, Situation, View
from modelrank.strategies.importing import describe
from modelrank.strategies.rungs import rungs_of


@dataclass(frozen=True)
class OneAlgorithm:
    algorithm: Algorithm

    def answer(self, brief: MarketBrief, attempt: Attempt) -> Answer[Forecasts]:
        markets = [card.id for card in brief.cards]
        with attempt.router.ledger.read() as session:
            situation = _situation(brief, rungs_of(session, markets))
        try:
            given = self.algorithm.forecast(situation)
            forecasts = _checked(given, markets, brief.rules.reason_chars)
        except FAULTS as fault:
            error = redact(str(fault)) if isinstance(fault, InvalidReply) else describe(fault)
            log.warning("an algorithm failed", error=error)
            return Answer("invalid", error=error)
        return Answer("ok", forecasts) if forecasts.probabilities else Answer("hold")


def _situation(brief: MarketBrief, rungs: Mapping[str, Rung]) -> Situation:
    return Situation(
        brief.now,
        [Market(**vars(card), rung=rungs.get(card.id)) for card in brief.cards],
        {series.id: dict(series.values) for series in brief.sources.series},
        [Article(x.title, x.url, x.source, x.date, x.text) for x in brief.sources.articles],
    )


def _checked(answer: object, markets: Collection[str], reason_chars: int) -> Forecasts:
    if not isinstance(answer, Mapping):
        raise InvalidReply(f"forecast must return a dict by market id, not {excerpt(answer)}")
    for market in answer:
        if market not in markets:
            raise InvalidReply(f"forecast gave {excerpt(market)}, which is not one of its markets")
    forecasts = Forecasts({})
    for market in filter(answer.__contains__, markets):
        view = answer[market] if isinstance(answer[market], View) else View(answer[market])
        chance = view.probability
        if not is_probability(chance):
            given = excerpt(chance)
            raise InvalidReply(f"forecast gave {given} for {market}, not a number from 0 to 1")
        forecasts.probabilities[market] = float(chance)
        forecasts.reasons[market] = redact(str(view.reason))[:reason_chars]
    return forecasts
