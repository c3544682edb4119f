"""Each declared entrant: what it needs, and one whole attempt."""

from collections.abc import Iterator
from functools import partial

from modelrank.agents.context import Fleet
from modelrank.config.entrants import Recipe
from modelrank.config.errors import ModelRankError
from modelrank.config.secrets import secret
from modelrank.display.formats import count
from modelrank.entrants import estimates
from modelrank.entrants.bot import check_loads
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.research_setup import exa_access
from modelrank.entrants.trial import try_entrant
from modelrank.evidence.sources import query_downloads
from modelrank.ledger import meta, pool
from modelrank.operations.doctor.check import Advice, Check, Skipped


def entrant_checks(fleet: Fleet, recipe: Recipe, brief: MarketBrief) -> Iterator[Check]:
    yield Check(f"{recipe.name}: recipe", partial(_recipe, fleet, recipe))
    at_most = estimates.most_usd(recipe, fleet.settings, brief.tokens[0])
    yield Check(f"{recipe.name}: trial", partial(_trial, fleet, recipe, brief), at_most)


def _recipe(fleet: Fleet, recipe: Recipe) -> str:
    rules = recipe.rules
    if rules.python:
        check_loads(rules, fleet.settings)
        return f"{rules.python} loads"
    if rules.url:
        if rules.api_key_env and not secret(rules.api_key_env):
            raise ModelRankError(f"{rules.api_key_env} is not set")
        return "a service, whose cost is its own word; only the trial shows whether it answers"
    members = count(len(recipe.members), "member")
    if not rules.research:
        return members
    if exa_access(fleet.settings):
        return f"{members}, searching with Exa"
    if not query_downloads(fleet.router, "anything", 1, paid=False):
        raise Advice("it researches, but no search under [evidence] is on")
    return f"{members}, searching for free"


def _trial(fleet: Fleet, recipe: Recipe, brief: MarketBrief) -> str:
    with fleet.ledger.write() as session:
        if pool.register(session, recipe).paused or meta.is_paused(session):
            raise Skipped("it is paused")
    tried = try_entrant(fleet.router, recipe.name, brief)
    if tried.answer.status not in ("ok", "hold"):
        raise ModelRankError(f"{tried.answer.error}. {tried.bill}")
    parts = tried.parts
    report = f"answered {count(len(brief.cards), 'market')}. {tried.bill}"
    advice = [f"Member {x.number}, {x.model}, failed: {x.error}" for x in parts.members if x.error]
    if recipe.rules.research and not parts.lookups:
        advice.append("It used no tool, so see that its model can call them")
    if tried.cost_usd is None:
        advice.append("With no known cost, its ratios are n/a")
    if advice:
        raise Advice(". ".join([report, *advice]))
    return report
