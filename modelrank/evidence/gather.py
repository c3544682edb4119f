"""All that there is to read about a group of markets, for one mandate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlmodel import Session

from modelrank.evidence import cache, series, sources
from modelrank.evidence.archive import reading
from modelrank.evidence.cache import Item
from modelrank.evidence.fetching import Want, refresh
from modelrank.evidence.series import Series
from modelrank.evidence.wording import query_for
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate
from modelrank.strategies.rungs import rungs_of

MAX_QUERIES = 8


@dataclass(frozen=True)
class Gathered:
    series: Sequence[Series] = ()
    articles: Sequence[Item] = ()


def has_sources(router: Router, mandate: Mandate) -> bool:
    """Told from the settings alone, so that a fleet with nothing to read pays nothing for it."""
    settings = router.settings
    return (
        settings.evidence.archive is not None
        or bool(mandate.files)
        or series.reachable(settings)
        or bool(sources.feed_wants(settings, mandate))
        or bool(sources.query_wants(router, "anything", 1, paid=True))
    )


def gather(
    router: Router, mandate: Mandate, questions: Mapping[str, str], *, search: bool
) -> Gathered:
    """`questions` is by market id. With `search`, their wording is searched for too."""
    days = router.settings.evidence.max_age_days
    queries = queries_for(questions.values())[:MAX_QUERIES] if search else []
    with reading(router) as session:
        rungs = rungs_of(session, questions)
    behind = filter(None, (series.series_behind(rungs.get(market)) for market in questions))
    ids = list(dict.fromkeys([*behind, *mandate.front.series]))
    asked = [w for query in queries for w in sources.query_wants(router, query, days, paid=True)]
    refresh(router, asked + own_wants(router, mandate, ids))
    with reading(router) as session:
        return cached(session, router, mandate, queries, ids)


def queries_for(questions: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(query_for, questions))))


def own_wants(router: Router, mandate: Mandate, series_ids: Iterable[str]) -> list[Want]:
    """The free requests: the mandate's feeds, its search, and these series."""
    news = sources.mandate_wants(router, mandate, router.settings.evidence.max_age_days)
    return news + series.series_wants(router.settings, series_ids, router.clock.now())


def cached(
    session: Session,
    router: Router,
    mandate: Mandate,
    queries: Sequence[str],
    series_ids: Iterable[str],
) -> Gathered:
    now = router.clock.now()
    topics = [*sources.mandate_topics(mandate), *map(sources.query_topic, queries)]
    articles = cache.articles(session, topics, now, router.settings.evidence.max_age_days)
    return Gathered(series.series_at(session, series_ids, now), articles)
