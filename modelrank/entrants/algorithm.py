"""Putting a wakeup's group to an algorithm, whose faults cost that wakeup and no more."""

from collections.abc import Collection, Mapping
from numbers import Real

from modelrank.agents.context import Fleet
from modelrank.agents.opening import Plan
from modelrank.config.logs import log
from modelrank.config.secrets import redact
from modelrank.entrants.model import Opinion
from modelrank.evidence.gather import Gathered
from modelrank.forms.binary import Forecasts
from modelrank.strategies.algorithm import Article, Market, Situation, View
from modelrank.strategies.importing import FAULTS, describe
from modelrank.strategies.rungs import rungs_of


class _Nonsense(Exception):
    pass


def ask_algorithm(fleet: Fleet, plan: Plan, gathered: Gathered) -> Opinion:
    mandate = fleet.mandates.get(plan.strategy)
    if mandate is None or mandate.algorithm is None:
        return Opinion("unfit", error="the strategy no longer has an algorithm")
    situation, markets = _situation(fleet, plan, gathered), [card.id for card in plan.brief.cards]
    try:
        answer = mandate.algorithm.forecast(situation)
        views = _checked(answer, markets, fleet.settings.wakeup.reason_chars)
    except FAULTS as fault:
        error = redact(str(fault)) if isinstance(fault, _Nonsense) else describe(fault)
        log.warning("an algorithm failed", error=error)
        return Opinion("invalid", error=error)
    return Opinion("ok", views) if views.probabilities else Opinion("hold")


def _situation(fleet: Fleet, plan: Plan, gathered: Gathered) -> Situation:
    cards = plan.brief.cards
    with fleet.ledger.read() as session:
        rungs = rungs_of(session, [card.id for card in cards])
    return Situation(
        plan.brief.now,
        [Market(**vars(card), rung=rungs.get(card.id)) for card in cards],
        {series.id: dict(series.values) for series in gathered.series},
        [Article(x.title, x.url, x.source, x.published, x.text) for x in gathered.articles],
    )


def _checked(answer: object, markets: Collection[str], reason_chars: int) -> Forecasts:
    if not isinstance(answer, Mapping):
        raise _Nonsense(f"forecast must return a dict by market id, not {answer!r:.60}")
    for market in answer:
        if market not in markets:
            raise _Nonsense(f"forecast gave {market!r:.60}, which is not one of its markets")
    views = Forecasts({})
    for market in filter(answer.__contains__, markets):
        view = answer[market] if isinstance(answer[market], View) else View(answer[market])
        chance: object = view.probability
        if not isinstance(chance, Real) or isinstance(chance, bool) or not 0 <= float(chance) <= 1:
            raise _Nonsense(f"forecast gave {chance!r:.60} for {market}, not a number from 0 to 1")
        views.probabilities[market] = float(chance)
        views.reasons[market] = redact(str(view.reason))[:reason_chars]
    return views
