"""The ledger's tables as rows of plain values, in ledger order and at full precision."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any

from sqlalchemy import case, func, select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col

from modelrank.config.entrants import Competitor
from modelrank.feeds.exporting import Export
from modelrank.leaderboard import consensus, event_exports, short_tape, tape_panels, withheld
from modelrank.leaderboard.answers import SUBJECT, TABLES, joined, load_panels
from modelrank.leaderboard.facts import micros
from modelrank.leaderboard.hindsight import REMEMBERED, remembered
from modelrank.leaderboard.loading import load_strategies
from modelrank.ledger import meta, pool
from modelrank.ledger import tables as t
from modelrank.ledger.exclusions import counts, reason_of
from modelrank.ledger.outcomes import DECIDED, status_at
from modelrank.ledger.tables.exclusions import Exclusion, Wording
from modelrank.ledger.tables.market_events import EventAnswer
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer
from modelrank.router import spend
from modelrank.router.purposes import RANKED


@dataclass(frozen=True)
class ExportSource:
    """What an export reads from: one view of the ledger, the ledger's time and its entrants."""

    session: Session
    now: datetime
    members: Mapping[int, pool.Member]
    entrants: Sequence[Competitor]
    whole: bool = False
    """Give the whole tape, even if it is too large to be read back."""
    on_site: bool = False

    def rows(self, query: Any) -> Iterator[dict[str, Any]]:
        """Yields each row of the query by column name, with `model` beside any `model_id`."""
        for found in self.session.execute(query, execution_options={"yield_per": 2000}).mappings():
            row = dict(found)
            if "model_id" in row:
                row["model"] = self.members[row["model_id"]].label if row["model_id"] else None
            if row.get("entrant"):
                row["entrant"] = self.members[row["entrant"]].label
            yield row


def source_of(session: Session, now: datetime, models: Sequence[Competitor] = ()) -> ExportSource:
    return ExportSource(
        session, meta.replay_time(session) or now, pool.members(session, models), models
    )


def stored(table: Any, header: str, *order: Any, **derived: Any) -> Export[ExportSource]:
    """Returns an export of one table's columns, in the order of its key unless `order` is given."""
    query = _query(table, header, *order, **derived)
    return Export(header, lambda source: source.rows(query))


def _query(table: Any, header: str, *order: Any, **derived: Any) -> Any:
    known = {**table.__table__.c, **{name: sql.label(name) for name, sql in derived.items()}}
    wanted = [known["model_id" if name == "model" else name] for name in header.split()]
    return select(*wanted).order_by(*(order or table.__table__.primary_key))


def _of_calls(header: str, **derived: Any) -> Export[ExportSource]:
    query = _query(t.Call, header, *_CALL_ORDER, **derived)

    def rows(source: ExportSource) -> Iterator[dict[str, Any]]:
        return source.rows(query.where(withheld.ON_SITE) if source.on_site else query)

    return Export(header, rows)


def _markets(source: ExportSource) -> Iterator[dict[str, Any]]:
    query = select(t.Market).order_by(col(t.Market.created_at), col(t.Market.id))
    for market in source.session.scalars(query, execution_options={"yield_per": 2000}):
        derived = {"status": status_at(market, source.now), "group": market.counted_group}
        yield market.model_dump() | derived


def _models(source: ExportSource) -> Iterator[dict[str, Any]]:
    return (
        {"id": i, "model": member.label, **vars(member)} for i, member in source.members.items()
    )


def _consensus(source: ExportSource) -> Iterator[dict[str, Any]]:
    return map(vars, consensus.outlooks(source.session, source.now))


def _readable_tape(source: ExportSource) -> Iterator[dict[str, Any]]:
    if source.whole:
        return _tape(source)
    return short_tape.readable(lambda: _tape(source), EXPORTS["tape"].columns)


def _answers(source: ExportSource) -> Iterator[dict[str, Any]]:
    """Yields each panel row, with its scores if it counts."""
    session, entrants = source.session, source.entrants
    scored = load_panels(session, load_strategies(session), entrants, excluded_too=True).answers
    is_scored = scored.counts(micros(source.now))
    about: Any = t.Wakeup.strategy, SUBJECT.label("subject")
    too_early = case((remembered(session, entrants), REMEMBERED))
    reasons = reason_of(PanelAnswer), func.coalesce(reason_of(CaughtUpAnswer), too_early)
    queries = (
        select(x.__table__, *about, reason.label("excluded")).where(*joined(x)).order_by(x.id)
        for x, reason in zip(TABLES, reasons, strict=True)
    )
    for n, row in enumerate(chain.from_iterable(map(source.rows, queries))):
        row["caught_up"] = bool(scored.caught_up[n])
        row["cost_usd"] = spend.known(float(scored.cost[n]))
        row["counts"] = bool(is_scored[n]) and not row["excluded"]
        if row["counts"]:
            row |= {"skill": float(scored.skill[n]), "paper_profit": float(scored.paper_profit[n])}
        yield row


def _tape(source: ExportSource) -> Iterator[dict[str, Any]]:
    """Yields a tape's rows in order of time: prices, panel answers, forecasts and other calls."""
    markets = {row["id"]: _tape_market(row) for row in source.rows(_TAPE_MARKETS)}
    for market_id, cells in event_exports.tape_cells(source.session).items():
        markets[market_id] |= cells
    for market_id, subject in tape_panels.subjects(source.session).items():
        markets[market_id]["category"] = subject
    _join_groups(list(markets.values()))
    quotes = select(col(t.Quote.time), col(t.Quote.market), col(t.Quote.price))
    sightings = source.rows(quotes.order_by(col(t.Quote.time), col(t.Quote.id)))
    prices: dict[str, float | None] = {}
    panels = tape_panels.panel_rows(source.session, source.rows, source.entrants)
    merged = heapq.merge(sightings, panels, _tape_calls(source), key=lambda row: row["time"])
    for row in tape_panels.with_evidence(source.session, merged):
        prices[row["market"]] = row.setdefault("price", prices.get(row["market"]))
        yield markets[row["market"]] | row
    # Trades move a native market without a quote, so its last price gets a row of its own.
    for market in markets.values():
        if prices.get(market["id"]) != market["price"]:
            yield market | {"time": source.now}


_TAPE_MARKETS = select(t.Market.__table__, DECIDED.label("decided"))  # type: ignore[attr-defined]


def _join_groups(markets: list[dict[str, Any]]) -> None:
    """Gives one group to markets that are the same question on different exchanges.

    Groups that hold an event stay apart, since on a tape a group names its event.
    """
    with_events = {market["joined_group"] for market in markets if market.get("form")}
    for market in markets:
        if market["joined_group"] not in with_events:
            market["group"] = market["joined_group"]


def _tape_market(row: Mapping[str, Any]) -> dict[str, Any]:
    market = {name: row[name] for name in ("id", "question", "group", "price", "category")}
    market["joined_group"] = row["joined_group"] or row["group"]
    market |= {"background": row["description"], "closes_at": row["closes_at"] or "N/A"}
    if row["decided"]:
        outcome = row["resolution_probability"] if row["outcome"] == "MKT" else row["outcome"]
        market |= {"outcome": outcome, "resolved_at": row["decided_at"]}
    return market


def _tape_calls(source: ExportSource) -> Iterator[dict[str, Any]]:
    call, wakeup, forecast = t.Call, t.Wakeup, t.Forecast
    gave = (col(forecast.wakeup) == call.wakeup) & (col(call.status) == "ok") & counts(forecast)
    time = func.coalesce(forecast.time, wakeup.finished_at).label("time")
    # A tape cannot say that a failure may have been billed, so it gives what that counts as.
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
        .join(t.Model, (col(t.Model.id) == call.model_id) & (col(t.Model.id) == wakeup.model_id))
        .outerjoin(forecast, gave)
        .where(col(call.purpose).in_(RANKED), col(wakeup.finished_at).is_not(None))
        .order_by(time, col(forecast.id).nulls_first(), *_CALL_ORDER)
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
                shared["call_status"] = "error"  # all that it gave is excluded, and its cost stays
            shared["probability"] = "hold" if row["status"] == "hold" else None
            if not row["has_panel"]:
                yield shared | {"market": row["markets"][0], "wakeup": None}
            elif row["retried"]:
                yield shared | {"market": row["markets"][0], "retried": True}
            else:  # its panel's rows name this wakeup, and take their cost from its calls
                yield from (shared | {"market": market} for market in row["markets"])


def _costs_of_recipes(session: Session) -> dict[int, float | None]:
    """Returns the whole cost of each recipe's attempt, by the id of the attempt's last call.

    A tape has only that last call, so it must carry the cost of the others.
    """
    ranked = col(t.Call.purpose).in_(RANKED)
    ending = ranked, col(t.Call.cost_source) == spend.FREE, col(t.Call.model_id).is_not(None)
    last = select(col(t.Call.key), func.max(t.Call.id)).where(*ending).group_by(col(t.Call.key))
    ids = {row[0]: row[1] for row in session.execute(last)}
    wakeups = select(col(t.Call.wakeup)).where(*ending).correlate(None)
    costs = spend.by_attempt(session, ids, ranked, col(t.Call.wakeup).in_(wakeups), unbilled=0.0)
    return {ids[key]: spend.known(usd) for key, usd in costs.items()}


# Replies are stored as they arrive, so the ids of calls depend on timing; this order does not.
_CALL_ORDER = (col(t.Call.time), col(t.Call.key), col(t.Call.id))
_MARKET_COLUMNS = """id question liquidity price status outcome resolution_probability manual
    decided_at group source mirrored url created_at closes_at"""
_ANSWER_COLUMNS = """time wakeup strategy model market subject price closes_at status probability
    cost_usd counts skill paper_profit reason caught_up excluded"""
_TAPE_COLUMNS = """id question time price closes_at background group outcome resolved_at model
    probability strategy cost_usd wakeup call_status category"""

EXPORTS: dict[str, Export[ExportSource]] = {
    "markets": Export(_MARKET_COLUMNS, _markets),
    "events": Export(event_exports.EVENT_COLUMNS, lambda x: event_exports.event_rows(x.session)),
    "event-answers": stored(
        EventAnswer,
        "time wakeup strategy model event form on_panel markets prices probabilities moved",
        strategy=select(col(t.Wakeup.strategy))
        .where(col(t.Wakeup.id) == EventAnswer.wakeup)
        .scalar_subquery(),
    ),
    "bets": stored(
        t.Bet,
        """id time wakeup strategy model market side stake shares price_before price_after
        position_opened_at redeemed excluded""",
        excluded=reason_of(t.Bet),
    ),
    "forecasts": stored(
        t.Forecast,
        "time wakeup strategy model market raw calibrated price stake rule reason excluded",
        excluded=reason_of(t.Forecast),
    ),
    "answers": Export(_ANSWER_COLUMNS, _answers),
    "calls": _of_calls(
        """time purpose wakeup strategy model status input_tokens output_tokens cost_usd
        cost_source billed entrant served""",
        billed=spend.BILLED,
        entrant=spend.ENTRANT,
    ),
    "transcripts": _of_calls("time key wakeup model status error prompt reply"),
    "wakeups": stored(
        t.Wakeup,
        "id time strategy version model roll weights markets status error notes",
        col(t.Wakeup.time),
        col(t.Wakeup.id),
    ),
    "resolutions": stored(
        t.Resolution, "id time market kind outcome probability manual known_at source evidence"
    ),
    "payouts": stored(t.Payout, "id time market strategy amount reversal"),
    "wordings": stored(Wording, "market replaced_at meaning_changed question description"),
    "exclusions": stored(Exclusion, "time market wakeup model reason"),
    "models": Export("model litellm_id local in_pool id setup served", _models),
    "strategies": stored(t.Strategy, "id title enabled algorithmic version starting_cash cash"),
    "windows": stored(t.Window, "id start reason changed"),
    "tape": Export(
        f"{_TAPE_COLUMNS} {event_exports.LEG_COLUMNS} {tape_panels.COLUMNS}", _readable_tape
    ),
    "consensus": Export(" ".join(consensus.COLUMNS), _consensus),
}
