"""Collects the articles and data series that one strategy may read about a group of markets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from modelrank.evidence import cache, series, sources
from modelrank.evidence.cache import Item, reading
from modelrank.evidence.fetching import Download, refresh
from modelrank.evidence.series import DataSeries
from modelrank.evidence.wording import query_for
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate
from modelrank.strategies.rungs import rungs_of

MAX_QUERIES = 8


@dataclass(frozen=True)
class Gathered:
    series: Sequence[DataSeries] = ()
    articles: Sequence[Item] = ()


def has_sources(router: Router, mandate: Mandate) -> bool:
    """Returns whether the strategy has any source of evidence at all.

    This needs only the settings, so callers can skip all work on evidence when there is none.
    """
    settings = router.settings
    return (
        settings.evidence.archive is not None
        or bool(mandate.files)
        or series.reachable(settings)
        or bool(sources.feed_downloads(settings, mandate))
        or bool(sources.query_downloads(router, "anything", 1, paid=True))
    )


def gather(
    router: Router, mandate: Mandate, questions: Mapping[str, str], *, search: bool
) -> Gathered:
    """Refreshes and returns a strategy's evidence for `questions`, which are keyed by market id.

    With `search`, the news is also searched for the key words of each question.
    """
    days = router.settings.evidence.max_age_days
    queries = queries_for(questions.values())[:MAX_QUERIES] if search else []
    with reading(router) as session:
        rungs = rungs_of(session, questions)
    behind = filter(None, (series.series_behind(rungs.get(market)) for market in questions))
    ids = list(dict.fromkeys([*behind, *mandate.front.series]))
    asked = [
        d for query in queries for d in sources.query_downloads(router, query, days, paid=True)
    ]
    refresh(router, asked + own_downloads(router, mandate, ids))
    return cached(router, mandate, queries, ids)


def queries_for(questions: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(query_for, questions))))


def own_downloads(router: Router, mandate: Mandate, series_ids: Iterable[str]) -> list[Download]:
    """Returns the free requests for a strategy's feeds, its own search, and these data series."""
    news = sources.mandate_downloads(router, mandate, router.settings.evidence.max_age_days)
    return news + series.series_downloads(router.settings, series_ids, router.clock.now())


def cached(
    router: Router, mandate: Mandate, queries: Sequence[str], series_ids: Iterable[str]
) -> Gathered:
    """Returns what the cache holds for a strategy's own sources, these queries and these series."""
    now = router.clock.now()
    topics = [*sources.mandate_topics(mandate), *map(sources.query_topic, queries)]
    with reading(router) as session:
        articles = cache.articles(session, topics, now, router.settings.evidence.max_age_days)
        return Gathered(series.series_at(session, series_ids, now), articles)
