"""Puts evidence into a brief, as far as it fits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from modelrank.entrants.brief import Evidence, MarketBrief, pool_room
from modelrank.entrants.quantity_brief import QuantityBrief
from modelrank.evidence import own_files, ranking
from modelrank.evidence.gather import Gathered
from modelrank.feeds.own_files import OwnFile
from modelrank.router.prices import message_tokens
from modelrank.router.router import Router

B = TypeVar("B", bound=MarketBrief | QuantityBrief)
MAX_TEXT_CHARS = 500


def informed(
    brief: B,
    router: Router,
    questions: Collection[str],
    found: Gathered,
    files: Sequence[OwnFile] = (),
) -> B:
    """Returns the brief with as much evidence as fits.

    The user's own files come first, but take only half of the room if there is other evidence.
    """
    settings = router.settings
    used = message_tokens(brief.messages())
    tokens = min(used + settings.evidence.max_tokens, pool_room(settings))
    best = ranking.rank(found.articles, questions, router.clock.now())
    outside = shown(replace(found, articles=best))
    for_files = (tokens - used) // (2 if outside else 1)
    own = own_files.excerpts(files, questions, for_files)
    return with_evidence(brief, [*own, *outside], tokens)


def with_evidence(brief: B, ranked: Evidence, tokens: int) -> B:
    """Returns the brief with each item of evidence, best first, that fits within `tokens`."""
    for item in ranked:
        longer = replace(brief, evidence=[*brief.evidence, item])
        if longer.fits(tokens):
            brief = longer
    return brief


def shown(found: Gathered) -> list[Mapping[str, Any]]:
    cut = [replace(article, text=article.text[:MAX_TEXT_CHARS]) for article in found.articles]
    return [item.shown() for item in [*(series.item() for series in found.series), *cut]]
