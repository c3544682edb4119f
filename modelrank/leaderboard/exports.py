"""Gives the ledger's tables as rows of plain values, in ledger order and at full precision."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any

from sqlalchemy import case, func, select
from sqlmodel import Session, col

from modelrank.config.entrants import Competitor
from modelrank.feeds.exporting import Export
from modelrank.leaderboard import consensus, tape, withheld
from modelrank.leaderboard.answers import SUBJECT, TABLES, joined, load_panels
from modelrank.leaderboard.facts import micros
from modelrank.leaderboard.hindsight import REMEMBERED, remembered
from modelrank.ledger import meta, pool
from modelrank.ledger import tables as t
from modelrank.ledger.exclusions import reason_of
from modelrank.ledger.market_events import load_events
from modelrank.ledger.outcomes import status_at
from modelrank.ledger.tables.exclusions import Exclusion, Wording
from modelrank.ledger.tables.market_events import EventAnswer
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer
from modelrank.router import spend


@dataclass(frozen=True)
class ExportSource:
    """What an export reads from: one view of the ledger, the ledger's time and its entrants."""

    session: Session
    now: datetime
    members: Mapping[int, pool.Member]
    entrants: Sequence[Competitor]
    whole: bool = False
    """If true, the `tape` export has every row, even if that is too large for a replay to read."""
    on_site: bool = False
    """If true, the calls that no site lists, such as the operator's own questions, are left out."""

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


def _stored(table: Any, header: str, *order: Any, **derived: Any) -> Export[ExportSource]:
    """Returns an export of one table's columns, in the order of its key unless `order` is given."""
    known = {**table.__table__.c, **{name: sql.label(name) for name, sql in derived.items()}}
    wanted = [known["model_id" if name == "model" else name] for name in header.split()]
    query = select(*wanted).order_by(*(order or table.__table__.primary_key))
    for_site = query.where(withheld.ON_SITE) if table is t.Call else query
    return Export(header, lambda source: source.rows(for_site if source.on_site else query))


def _markets(source: ExportSource) -> Iterator[dict[str, Any]]:
    query = select(t.Market).order_by(col(t.Market.created_at), col(t.Market.id))
    for market in source.session.scalars(query, execution_options={"yield_per": 2000}):
        derived = {"status": status_at(market, source.now), "group": market.counted_group}
        yield market.model_dump() | derived


def _events(source: ExportSource) -> Iterator[dict[str, Any]]:
    """Yields a row for each market (leg) of each event, which is a question made of several."""
    for stored in load_events(source.session):
        shared = {"event": stored.event.id, "conflict": stored.conflict}
        for leg in stored.event.legs if stored.stands else ():
            state = vars(stored.states[leg.id])
            yield shared | state | tape.leg_cells(stored.event, leg) | {"market": leg.id}


def _models(source: ExportSource) -> Iterator[dict[str, Any]]:
    return (
        {"id": i, "model": member.label, **vars(member)} for i, member in source.members.items()
    )


def _consensus(source: ExportSource) -> Iterator[dict[str, Any]]:
    return map(vars, consensus.outlooks(source.session, source.now))


def _answers(source: ExportSource) -> Iterator[dict[str, Any]]:
    """Yields each answer to a question that all entrants were asked, with any scores."""
    session, entrants = source.session, source.entrants
    scored = load_panels(session, entrants, excluded_too=True).answers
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


_MARKET_COLUMNS = """id question liquidity price status outcome resolution_probability manual
    decided_at group source mirrored url created_at closes_at"""
_ANSWER_COLUMNS = """time wakeup strategy model market subject price closes_at status probability
    cost_usd counts skill paper_profit reason caught_up excluded"""

EXPORTS: dict[str, Export[ExportSource]] = {
    "markets": Export(_MARKET_COLUMNS, _markets),
    "events": Export(f"event market {tape.LEG_COLUMNS} price outcome decided_at conflict", _events),
    "event-answers": _stored(
        EventAnswer,
        "time wakeup strategy model event form on_panel markets prices probabilities moved",
        strategy=select(col(t.Wakeup.strategy))
        .where(col(t.Wakeup.id) == EventAnswer.wakeup)
        .scalar_subquery(),
    ),
    "bets": _stored(
        t.Bet,
        """id time wakeup strategy model market side stake shares price_before price_after
        position_opened_at redeemed excluded""",
        excluded=reason_of(t.Bet),
    ),
    "forecasts": _stored(
        t.Forecast,
        "time wakeup strategy model market raw calibrated price stake rule reason excluded",
        excluded=reason_of(t.Forecast),
    ),
    "answers": Export(_ANSWER_COLUMNS, _answers),
    "calls": _stored(
        t.Call,
        """time purpose wakeup strategy model status input_tokens output_tokens cost_usd
        cost_source billed entrant served""",
        *tape.CALL_ORDER,
        billed=spend.BILLED,
        entrant=spend.ENTRANT,
    ),
    "transcripts": _stored(
        t.Call, "time key wakeup model status error prompt reply", *tape.CALL_ORDER
    ),
    "wakeups": _stored(
        t.Wakeup,
        "id time strategy version model roll weights markets status error notes",
        col(t.Wakeup.time),
        col(t.Wakeup.id),
    ),
    "resolutions": _stored(
        t.Resolution, "id time market kind outcome probability manual known_at source evidence"
    ),
    "payouts": _stored(t.Payout, "id time market strategy amount reversal"),
    "wordings": _stored(Wording, "market replaced_at meaning_changed question description"),
    "exclusions": _stored(Exclusion, "time market wakeup model reason"),
    "models": Export("model litellm_id local in_pool id setup served", _models),
    "strategies": _stored(t.Strategy, "id title enabled algorithmic version starting_cash cash"),
    "windows": _stored(t.Window, "id start reason changed"),
    "tape": Export(tape.HEADER, tape.tape_rows),
    "consensus": Export(" ".join(consensus.COLUMNS), _consensus),
}
