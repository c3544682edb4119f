"""The cache of news and data for prompts. It may be pruned, since each turn of a strategy stores
its own copy of what was shown.
"""

from datetime import datetime

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose


class CachedArticle(SQLModel, table=True):
    """An article as a feed or a search first returned it.

    Later edits are not stored, since they could show a replay what happened afterwards.
    """

    __tablename__ = "articles"

    # A digest of the feed's address or of the query.
    topic: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    title: str = prose()
    url: str = prose()
    source: str = prose()
    text: str = prose()
    # This is never after `first_seen_at`, and equals it if the article has no date.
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
