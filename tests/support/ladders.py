"""Generated ladders, and the FRED series behind them, for a World."""

from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from modelrank.feeds.records import Listing
from modelrank.ledger.tables.questions import Question
from modelrank.market.listings import open_native
from modelrank.strategies.assignments import assign_markets


def offer_ladder(world, prices, subject="UNRATE", measure="level", period="2026-01-01"):
    """`prices` is by threshold. A rung's id is like UNRATE>4.2."""
    now, closes = world.clock.now(), world.clock.now() + timedelta(days=30)
    rungs = {f"{subject}>{threshold}": threshold for threshold in prices}
    listings = [
        Listing(name, f"Will {subject} be above {t}?", now, prices[t], closes, group=subject)
        for name, t in rungs.items()
    ]
    terms = {"resolver": "fred", "subject": subject, "measure": measure, "period": period}
    with world.ledger.write() as session:
        open_native(session, listings, world.fleet.settings.exchange.liquidity)
        session.add_all(
            Question(market=name, threshold=t, direction="above", cancel_at=closes, **terms)
            for name, t in rungs.items()
        )
        assign_markets(session, world.fleet.matcher, now)


def monthly(values, last=date(2025, 12, 1)):
    return {last - relativedelta(months=len(values) - 1 - i): v for i, v in enumerate(values)}


def serve_series(news, series):
    """Serve `series`, a dict of histories that the test may change. Returns the [sources] table."""

    def as_csv(request):
        name = request.query["id"][0]
        rows = "".join(f"{day},{value}\n" for day, value in series.get(name, {}).items())
        return f"observation_date,{name}\n{rows}"

    news.replies["/graph/fredgraph.csv"] = as_csv
    return {"fred": {"url": news.url}}
