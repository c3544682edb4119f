"""The cache of evidence. What a wakeup was shown is kept with the wakeup, so this may be pruned."""

from datetime import date, datetime

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose


class CachedArticle(SQLModel, table=True):
    """An article as one feed or search first gave it. Later edits could leak into a replay."""

    __tablename__ = "articles"

    # A digest of the feed's address or of the query.
    topic: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    title: str = prose()
    url: str = prose()
    source: str = prose()
    text: str = prose()
    # Never after `first_seen_at`, which also stands in when the article has no date.
    published_at: datetime
    first_seen_at: datetime
    last_seen_at: datetime = Field(index=True)


class CachedSeries(SQLModel, table=True):
    """The recent values of a data series, by date. A new value or a revision adds a row."""

    __tablename__ = "series_snapshots"

    series: str = Field(primary_key=True)
    first_seen_at: datetime = Field(primary_key=True)
    last_seen_at: datetime
    observations: dict[str, float] = document(dict)


class FetchPause(SQLModel, table=True):
    """A request whose answer is still fresh, or a source that rests after a failure."""

    __tablename__ = "fetch_pauses"

    key: str = Field(primary_key=True)
    until: datetime


class SearchSpend(SQLModel, table=True):
    """What paid searches have cost or may still cost, held against their share of the budget."""

    __tablename__ = "search_spend"

    day: date = Field(primary_key=True)
    usd: float = 0.0
