"""Checks the token and account for Metaculus and Manifold. Nothing is ordered or posted."""

from functools import partial

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Settings
from modelrank.config.venues import ManifoldSettings, MetaculusSettings
from modelrank.feeds.http import SourceError
from modelrank.feeds.mirrors import manifold
from modelrank.mirrors.sync import addresses
from modelrank.operations.doctor.check import Check, Skipped, advise, private
from modelrank.venues.manifold import ManifoldVenue
from modelrank.venues.metaculus import Metaculus
from modelrank.venues.venue import explained


def venue_checks(fleet: Fleet) -> list[Check]:
    settings = fleet.settings
    return [Check(f"venue {x}", partial(_check, settings, x)) for x in settings.venues.enabled]


def _check(settings: Settings, name: str) -> str:
    own = settings.venues.enabled[name]
    if settings.offline and own.url is None:
        raise Skipped("offline = true, and its table gives no url")
    try:
        if isinstance(own, MetaculusSettings):
            found, advice = _metaculus(settings, own)
        else:
            assert isinstance(own, ManifoldSettings)
            found, advice = _manifold(settings, own)
    except ModelRankError as error:
        raise ModelRankError(explained(error)) from None
    found += "; submit is on." if own.submit else "; submit is off."
    return advise(found, advice)


def _metaculus(settings: Settings, own: MetaculusSettings) -> tuple[str, list[str]]:
    """Returns a description of the Metaculus account, and any advice about it."""
    with Metaculus.connect(own, own.token_env, offline=settings.offline) as venue:
        account = venue.account()
        advice = [
            f'The tournament "{name}" shows no post. Check its name.'
            for name in own.tournaments
            if not _has_posts(venue, name)
        ]
    if account.is_bot is False:
        advice.append("The account is a person's. The bot tournaments need a bot's token.")
    return f"the token is that of {private(account.username or account.id)}", advice


def _has_posts(venue: Metaculus, tournament: str | int) -> bool:
    try:
        return next(venue.posts(tournaments=tournament), None) is not None
    except SourceError as error:
        raise ModelRankError(f"tournament {tournament}: {explained(error)}") from None


def _manifold(settings: Settings, own: ManifoldSettings) -> tuple[str, list[str]]:
    """Returns a description of the Manifold account, and any advice about it."""
    with ManifoldVenue.connect(own, own.api_key_env, offline=settings.offline) as venue:
        account = venue.account()
    advice = []
    if not account.is_bot:
        advice.append("Manifold's rules ask that the account be marked as a bot.")
    if account.balance < own.mana_per_day:
        advice.append("The balance is under mana_per_day.")
    if manifold.Manifold not in addresses(settings):
        advice.append("[mirrors.manifold] is off, so there will be no trades to send.")
    if own.entrant not in [entrant.name for entrant in settings.pool]:
        advice.append(f"{own.entrant} has compete = false, so it makes no trades.")
    return f"{private(account.username)} has {private(f'{account.balance:,.0f}')} mana", advice
