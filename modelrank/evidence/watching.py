"""Makes a market due for another forecast when there is something new to read about it.

A *review* is a strategy's forecast of a market that is assigned to it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlmodel import Session, col, or_, select, update

from modelrank.evidence import gather
from modelrank.evidence.fetching import refresh
from modelrank.evidence.gather import Gathered
from modelrank.evidence.ranking import bears_on
from modelrank.evidence.series import series_behind
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Assignment, Market, Strategy
from modelrank.market.exchange import lock_strategy
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate
from modelrank.strategies.rungs import rungs_of

# This many requests are made together, and share one time limit.
AT_ONCE = 8
# A story that is found after a review is not new if it was published this long before the review.
LATE = timedelta(days=1)


@dataclass(frozen=True)
class _Watched:
    market: str
    question: str
    reviewed_at: datetime
    series: frozenset[str]


def watch(router: Router, mandates: Mapping[str, Mandate]) -> int:
    """Checks the strategies' free sources for news, and returns how many reviews became due."""
    followed = [m for m in mandates.values() if gather.has_sources(router, m)]
    with router.ledger.read() as session:
        watched = {m.id: _watched(session, router, m) for m in followed}
    busy = [m for m in followed if watched[m.id]]
    downloads = [d for m in busy for d in gather.own_downloads(router, m, _series(watched[m.id]))]
    for start in range(0, len(downloads), AT_ONCE):
        refresh(router, downloads[start : start + AT_ONCE])
    return sum(_mark(router, mandate, watched[mandate.id]) for mandate in busy)


def _watched(session: Session, router: Router, mandate: Mandate) -> list[_Watched]:
    """Returns the strategy's open markets that were reviewed lately and are not yet due again."""
    reviewed_at, evidence_at = col(Assignment.reviewed_at), col(Assignment.evidence_at)
    lapses = router.clock.now() - timedelta(hours=router.settings.wakeup.review_hours)
    query = (
        select(Market.id, Market.question, reviewed_at)
        .join(Assignment, col(Assignment.market) == Market.id)
        .join(Strategy, col(Strategy.id) == Assignment.strategy)
        .where(Strategy.id == mandate.id, col(Strategy.enabled), ~col(Strategy.paused))
        .where(Market.status == "open", reviewed_at > lapses)
        .where(or_(evidence_at.is_(None), evidence_at <= reviewed_at))
    )
    rows = session.exec(query).all()
    rungs = rungs_of(session, [market for market, _, _ in rows])
    # A strategy that runs code in place of a model forecasts for free, so a change in any of its
    # data series may make it review a market again.
    own = mandate.front.series if mandate.algorithm else ()
    watched = []
    for market, text, at in rows:
        assert at
        series = filter(None, [series_behind(rungs.get(market)), *own])
        watched.append(_Watched(market, text, at, frozenset(series)))
    return watched


def _series(watched: Sequence[_Watched]) -> list[str]:
    return sorted({series for market in watched for series in market.series})


def _mark(router: Router, mandate: Mandate, watched: Sequence[_Watched]) -> int:
    rules = router.settings.evidence
    queries = [] if mandate.algorithm else gather.queries_for(w.question for w in watched)
    found = gather.cached(router, mandate, queries, _series(watched))
    rested = router.clock.now() - timedelta(hours=rules.min_review_hours)
    due = defaultdict(list)
    for market in watched:
        if (mandate.algorithm or rules.max_tokens) and _has_news(market, found, rested):
            due[market.reviewed_at].append(market.market)
    return _make_due(router, mandate.id, due) if due else 0


def _has_news(market: _Watched, found: Gathered, rested: datetime) -> bool:
    """Returns whether a series or a relevant headline is new since the market's last review.

    A headline counts only if that review was at or before `rested`, so that a run of headlines
    cannot cause review after review.
    """
    since = market.reviewed_at
    if any(series.id in market.series and series.first_seen > since for series in found.series):
        return True
    return since <= rested and any(
        article.first_seen > since
        and article.published > since - LATE
        and bears_on(article, market.question)
        for article in found.articles
    )


def _make_due(router: Router, strategy: str, due: Mapping[datetime, list[str]]) -> int:
    """Marks markets as having new evidence, and returns how many were marked.

    `due` maps the time of a review to market ids. A market that was reviewed again since that time
    is skipped, because it has seen the news.
    """
    with router.ledger.write() as session:
        lock(session, "assignments")
        lock_strategy(session, strategy)
        mine = update(Assignment).where(col(Assignment.strategy) == strategy)
        marked = 0
        for reviewed_at, markets in due.items():
            unseen = col(Assignment.market).in_(markets), col(Assignment.reviewed_at) == reviewed_at
            marking = mine.where(*unseen).values(evidence_at=router.clock.now())
            marked += session.exec(marking).rowcount
        return marked
