"""Writes a ledger as a *tape*: the file of prices, forecasts and outcomes that `replay` reads.

A tape also carries the evidence that was shown, and the answers of *panels*, in which every entrant
is asked the same question. A tape that `replay` would refuse as too large is shortened.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import accumulate, groupby, tee
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from sqlalchemy import case, func, select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col

from modelrank.config.files import MB
from modelrank.config.logs import log
from modelrank.evidence.own_files import MARK
from modelrank.feeds import table as table_files
from modelrank.feeds.exporting import csv_lines
from modelrank.feeds.legs import threshold_time
from modelrank.feeds.tape_calls import CAUGHT_UP, LIVE, evidence_cell
from modelrank.leaderboard.answers import costs_of_attempts, counted_rows, joined
from modelrank.ledger.exclusions import counts
from modelrank.ledger.market_events import load_events
from modelrank.ledger.outcomes import DECIDED
from modelrank.ledger.tables import Call, Forecast, Market, Model, Quote, Strategy, Wakeup
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer
from modelrank.router import spend
from modelrank.router.purposes import RANKED
from modelrank.stats.events import Event, Leg

if TYPE_CHECKING:
    from modelrank.leaderboard.exports import ExportSource

Row = dict[str, Any]
LEG_COLUMNS = "form label threshold direction exhaustive event_title"
HEADER = f"""id question time price closes_at background group outcome resolved_at model
    probability strategy cost_usd wakeup call_status category {LEG_COLUMNS}
    evidence panel markets_asked retried"""
# Replies are stored as they arrive, so the ids of calls depend on timing; this order does not.
CALL_ORDER = (col(Call.time), col(Call.key), col(Call.id))


def tape_rows(source: "ExportSource") -> Iterator[Row]:
    """Yields the rows of the file that `replay` reads.

    It yields them all if `source.whole` is set, or if the file would be small enough to be read
    back. Otherwise it yields only the models' answers and the opening prices, from as far back as
    will fit.
    """
    columns = HEADER.split()
    most = table_files.MAX_BYTES
    room = most - len(",".join(columns)) - 1
    if source.whole or all(total <= room for total in accumulate(_sizes(_whole(source), columns))):
        yield from _whole(source)
        return
    since = _first_day(_essential(_whole(source)), columns, room)
    log.warning(
        f"The whole tape is over the {most / MB:g} MB that can be read back. This one "
        f"has the forecasts and opening prices since {since}. `export tape --whole` writes all."
    )
    described = set()
    for row in _essential(_whole(source)):
        if row["time"].date() >= since:
            yield row | {"background": ""} if row["id"] in described else row
            described.add(row["id"])


def _sizes(rows: Iterable[Row], columns: Sequence[str]) -> Iterator[int]:
    lines = csv_lines(columns, rows)
    next(lines)  # the header
    return (len(line.encode(errors="replace")) for line in lines)


def _essential(rows: Iterable[Row]) -> Iterator[Row]:
    """Yields only the rows of models' answers, and each market's opening price.

    Evidence is kept only on the first row of each question that all entrants were asked.
    """
    opened = set()
    panels = set()
    for row in rows:
        if row.get("panel") and row["wakeup"] not in panels:
            panels.add(row["wakeup"])
        else:
            row["evidence"] = None
        if row.get("model") or row["id"] not in opened:
            yield row
        opened.add(row["id"])


def _first_day(rows: Iterable[Row], columns: Sequence[str], room: int) -> date:
    """Returns the earliest day from which the rows fit in `room` bytes, or else the last day.

    Each market's background is counted once.
    """
    by_day: Counter[date] = Counter()
    latest: dict[str, Row] = {}
    rows, measured = tee(rows)
    bare = (row | {"background": ""} for row in measured)
    for row, size in zip(rows, _sizes(bare, columns), strict=True):
        by_day[row["time"].date()] += size
        latest[row["id"]] = row
    for row, size in zip(latest.values(), _sizes(latest.values(), ["background"]), strict=True):
        by_day[row["time"].date()] += size
    days = sorted(by_day, reverse=True)
    totals = accumulate(by_day[day] for day in days)
    fitting = [day for day, total in zip(days, totals, strict=True) if total <= room]
    return min(fitting, default=days[0])


def _whole(source: "ExportSource") -> Iterator[Row]:
    """Yields every row of the file in order of time: prices, answers, and calls that gave none."""
    markets = _markets(source)
    quotes = select(col(Quote.time), col(Quote.market), col(Quote.price))
    sightings = source.rows(quotes.order_by(col(Quote.time), col(Quote.id)))
    prices: dict[str, float | None] = {}
    counted = counted_rows(source.session, source.entrants)
    live = _answers(source, PanelAnswer, counted[PanelAnswer], LIVE)
    late = _answers(source, CaughtUpAnswer, counted[CaughtUpAnswer], CAUGHT_UP)
    merged = heapq.merge(sightings, live, late, _calls(source), key=itemgetter("time"))
    for row in _with_evidence(source.session, merged):
        prices[row["market"]] = row.setdefault("price", prices.get(row["market"]))
        yield markets[row["market"]] | row
    # A market that follows no outside price is moved by our bets, which store no quote. So its last
    # price gets a row of its own.
    for market in markets.values():
        if prices.get(market["id"]) != market["price"]:
            yield market | {"time": source.now}


def _markets(source: "ExportSource") -> dict[str, Row]:
    """Returns, by market, the cells that all of its rows share."""
    session = source.session
    table: Any = Market.__table__  # type: ignore[attr-defined]
    markets = {
        row["id"]: _market(row) for row in source.rows(select(table, DECIDED.label("decided")))
    }
    # A replay refuses a multi-market question whose outcomes contradict each other, so the markets
    # of such a question are written as plain ones.
    for event in (x.event for x in load_events(session) if x.stands and not x.conflict):
        for leg in event.legs:
            markets[leg.id] |= leg_cells(event, leg)
    # A market with no category takes that of the strategy which put it to all entrants, unless that
    # is the default.
    subjects = select(col(PanelAnswer.market), col(Strategy.category)).where(*joined(PanelAnswer))
    lacking = col(Market.category).is_(None), col(Strategy.category) != "other"
    for market_id, subject in session.execute(subjects.where(*lacking).distinct()):
        markets[market_id]["category"] = subject
    _join_groups(list(markets.values()))
    return markets


def _join_groups(markets: list[Row]) -> None:
    """Gives one group to markets that are the same question on different exchanges.

    Groups that hold a multi-market question stay apart, since a replay takes the name of the group
    as that question's id.
    """
    with_events = {market["joined_group"] for market in markets if market.get("form")}
    for market in markets:
        if market["joined_group"] not in with_events:
            market["group"] = market["joined_group"]


def _market(row: Mapping[str, Any]) -> Row:
    market = {name: row[name] for name in ("id", "question", "group", "price", "category")}
    market["joined_group"] = row["joined_group"] or row["group"]
    market |= {"background": row["description"], "closes_at": row["closes_at"] or "N/A"}
    if row["decided"]:
        outcome = row["resolution_probability"] if row["outcome"] == "MKT" else row["outcome"]
        market |= {"outcome": outcome, "resolved_at": row["decided_at"]}
    return market


def _calls(source: "ExportSource") -> Iterator[Row]:
    call, wakeup, forecast = Call, Wakeup, Forecast
    gave = (col(forecast.wakeup) == call.wakeup) & (col(call.status) == "ok") & counts(forecast)
    time = func.coalesce(forecast.time, wakeup.finished_at).label("time")
    # The file cannot say that a failed call may have been billed, so it gives the cost that the
    # board counts for that call.
    failure = case((spend.BILLED, spend.COST))
    cost = case((col(call.status) == "error", failure), else_=call.cost_usd).label("cost_usd")
    later: Any = aliased(call)
    follows = later.wakeup == call.wakeup, later.model_id == call.model_id, later.id > call.id
    retried = select(later.id).where(*follows, later.purpose == call.purpose).exists()
    has_panel = select(col(PanelAnswer.id)).where(col(PanelAnswer.wakeup) == call.wakeup).exists()
    columns: Any = (
        *(time, wakeup.markets, call.id, call.wakeup, call.strategy, call.model_id),
        *(call.key, call.cost_source, retried.label("retried"), has_panel.label("has_panel")),
        *(call.status, cost, forecast.market, forecast.price, forecast.raw),
    )
    query = (
        select(*columns)
        .select_from(call)
        .join(wakeup, col(wakeup.id) == call.wakeup)
        .join(Model, (col(Model.id) == call.model_id) & (col(Model.id) == wakeup.model_id))
        .outerjoin(forecast, gave)
        .where(col(call.purpose).in_(RANKED), col(wakeup.finished_at).is_not(None))
        .order_by(time, col(forecast.id).nulls_first(), *CALL_ORDER)
    )
    whole_costs = _costs_of_recipes(source.session)
    for row in source.rows(query):
        shared = {name: row[name] for name in ("model", "strategy", "cost_usd", "wakeup")}
        if row["cost_source"] == spend.FREE:
            shared["cost_usd"] = whole_costs.get(row["id"], 0.0)
        shared |= {"time": row["time"], "call_status": row["status"]}
        if row["market"] is not None:
            seen = {name: row[name] for name in ("market", "price")}
            yield shared | seen | {"probability": row["raw"]}
        else:
            if row["status"] == "ok":
                shared["call_status"] = "error"  # its forecasts are all excluded, but it still cost
            shared["probability"] = "hold" if row["status"] == "hold" else None
            if not row["has_panel"]:
                yield shared | {"market": row["markets"][0], "wakeup": None}
            elif row["retried"]:
                yield shared | {"market": row["markets"][0], "retried": True}
            else:  # this turn's rows from `_answers` take their cost from these calls
                yield from (shared | {"market": market} for market in row["markets"])


def _costs_of_recipes(session: Session) -> dict[int, float | None]:
    """Returns the whole cost of each try by an entrant of several calls, such as an ensemble.

    The key is the id of the try's last call. The exported file has only that call, so it must carry
    the cost of the others.
    """
    ranked = col(Call.purpose).in_(RANKED)
    ending = ranked, col(Call.cost_source) == spend.FREE, col(Call.model_id).is_not(None)
    last = select(col(Call.key), func.max(Call.id)).where(*ending).group_by(col(Call.key))
    ids = {row[0]: row[1] for row in session.execute(last)}
    wakeups = select(col(Call.wakeup)).where(*ending).correlate(None)
    costs = spend.by_attempt(session, ids, ranked, col(Call.wakeup).in_(wakeups), unbilled=0.0)
    return {ids[key]: spend.known(usd) for key, usd in costs.items()}


def leg_cells(event: Event, leg: Leg) -> Row:
    """Returns the `LEG_COLUMNS`, which describe a market's place in its event."""
    return {
        "form": event.form,
        "label": leg.label,
        "threshold": threshold_time(leg.threshold or 0) if event.dated else leg.threshold,
        "direction": leg.direction,
        "exhaustive": event.exhaustive if event.form == "choice" else None,
        "event_title": event.title,
    }


def _answers(source: "ExportSource", table: Any, counted: Any, panel: str) -> Iterator[Row]:
    """Yields the table's answers that meet the SQL condition `counted`, in order of time.

    `panel` fills the column of that name, which says whether they were given at the time or later.
    """
    attempts = set(source.session.scalars(select(table.attempt).distinct()))
    bills = costs_of_attempts(source.session, table, attempts)
    copied = "time", "wakeup", "market", "price", "markets_asked", "model", "strategy"
    query = select(table.__table__, col(Wakeup.strategy)).where(*joined(table), counted)
    for row in source.rows(query.order_by(table.time, table.id)):
        yield {name: row[name] for name in copied} | {
            "panel": panel,
            "closes_at": row["closes_at"] or "N/A",
            "probability": "hold" if row["status"] == "hold" else row["probability"],
            "call_status": row["status"],
            "cost_usd": spend.known(bills[row["attempt"]]),
        }


def _with_evidence(session: Session, rows: Iterable[Row]) -> Iterator[Row]:
    """Yields the rows, adding the news and data that the models were shown in each turn (wakeup).

    This evidence goes on the turn's first row, and on the first row of each market that was put to
    all entrants. The private files of a strategy's author are left out.
    """
    wakeups: set[str] = set()
    markets: set[str] = set()
    for wakeup, own in groupby(rows, lambda row: row.get("wakeup")):
        cell = None
        for row in own:
            opens_a_panel = row.get("panel") and row["market"] not in markets
            if wakeup and not row.get("retried") and (opens_a_panel or wakeup not in wakeups):
                row["evidence"] = cell = _evidence(session, wakeup) if cell is None else cell
                wakeups.add(wakeup)
                markets.update([row["market"]] if opens_a_panel else [])
            yield row


def _evidence(session: Session, wakeup: str) -> str:
    items = session.scalars(select(col(Wakeup.evidence)).where(col(Wakeup.id) == wakeup)).one()
    return evidence_cell([item for item in items if MARK not in item])
