"""Recorded forecasts: through calibration, sizing and the exchange, with no model called."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, cast

from sqlmodel import Session, col, select

from modelrank.agents.context import Fleet
from modelrank.agents.panel_rows import add_rows
from modelrank.agents.trading import Result, act_on, review_of
from modelrank.config.models import ModelSettings
from modelrank.entrants.brief import Card, MarketBrief
from modelrank.entrants.entrant import Attempt, Recording
from modelrank.feeds.records import Listing, RecordedCall, Tape
from modelrank.forms.binary import Forecasts
from modelrank.ledger import meta, pool
from modelrank.ledger.database import BATCH, appending_at_the_end
from modelrank.ledger.market_events import events_among, events_of
from modelrank.ledger.tables import UNFINISHED, Call, Market, Model, Strategy, Wakeup
from modelrank.market import listings
from modelrank.market.exchange import Account
from modelrank.router import spend
from modelrank.router.request import Answer, Status


def enrol_recorded(session: Session, fleet: Fleet, tape: Tape) -> None:
    """The tape's models are the pool, and its strategies the fleet."""
    meta.put(session, "pool", pool.RECORDED)
    names = sorted({call.model for call in tape.calls})
    pool.sync_pool(session, [ModelSettings(name=name, model=pool.RECORDED) for name in names])
    rules = fleet.settings.strategies
    for name in sorted({call.strategy for call in tape.calls}):
        cash = rules.starting_cash
        row = session.get(Strategy, name) or Strategy(id=name, starting_cash=cash, cash=cash)
        row.title, row.enabled = name, name not in rules.disabled
        session.add(row)


def panel_markets(tape: Tape) -> dict[str, list[str]]:
    """By wakeup, the markets in whose panel it has a row.

    A market's panel is the replies at its earliest forecast time, and of one model's, the first.
    """
    earliest: dict[str, datetime] = {}
    for call in tape.calls:
        if call.status in ("ok", "hold"):
            for listing in call.listings:
                earliest.setdefault(listing.id, call.time)
    first: dict[tuple[str, str], str] = {}
    for call in tape.calls:
        for listing in call.listings:
            if call.status != "error" and earliest.get(listing.id) == call.time:
                first.setdefault((listing.id, call.model), call.wakeup)
    found = defaultdict(list)
    for (market, _), wakeup in first.items():
        found[wakeup].append(market)
    return dict(found)


def lots(calls: Iterable[RecordedCall]) -> Iterator[list[RecordedCall]]:
    """Runs of one instant's calls that saw the same prices, each short enough for a transaction."""
    lot: list[RecordedCall] = []
    seen: dict[str, Listing] = {}
    for call in calls:
        if len(lot) == BATCH or any(seen.get(x.id, x) != x for x in call.listings):
            yield lot
            lot, seen = [], {}
        lot.append(call)
        seen |= {listing.id: listing for listing in call.listings}
    if lot:
        yield lot


def play(
    fleet: Fleet, calls: Sequence[RecordedCall], on_panel: Mapping[str, Collection[str]]
) -> list[Result]:
    """One lot, but for the calls that an earlier run finished.

    A recording has no reply to lose in a crash. So its steps need not be stored one by one, as
    the graph stores them, at several times the CPU.
    """
    with fleet.ledger.write() as session:
        known = select(Wakeup).where(col(Wakeup.id).in_([call.wakeup for call in calls]))
        begun = {wakeup.id: wakeup for wakeup in session.exec(known)}
        calls = [x for x in calls if x.wakeup not in begun or begun[x.wakeup].status in UNFINISHED]
        lot = _Lot(session, fleet, calls)
        wakeups = [begun.get(call.wakeup) or lot.open(call) for call in calls]
        session.flush()
        with appending_at_the_end(session):
            return [
                lot.close(call, wakeup, on_panel.get(call.wakeup, ()))
                for call, wakeup in zip(calls, wakeups, strict=True)
            ]


class _Lot:
    """All that its calls read is loaded once."""

    def __init__(self, session: Session, fleet: Fleet, calls: Sequence[RecordedCall]) -> None:
        self.session, self.fleet = session, fleet
        seen = {listing.id: listing for call in calls for listing in call.listings}
        listings.mirror(session, list(seen.values()), fleet.settings.exchange.liquidity)
        self.events = events_of(session, seen)
        self.models = {model.name: model for model in session.exec(select(Model))}
        markets: dict[str, set[str]] = defaultdict(set)
        for call in calls:
            markets[call.strategy].update(listing.id for listing in call.listings)
        self.accounts = {name: Account(session, name, markets[name]) for name in sorted(markets)}
        self.curves = {
            (strategy, model): fleet.calibrator.curve(session, strategy, self.models[model].id)
            for strategy, model in {(x.strategy, x.model) for x in calls if x.probabilities}
        }

    def open(self, call: RecordedCall) -> Wakeup:
        model = self.models[call.model]
        who: dict[str, Any] = {"time": call.time, "strategy": call.strategy, "model_id": model.id}
        wakeup = Wakeup(id=call.wakeup, markets=[listing.id for listing in call.listings], **who)
        row = Call(
            key=f"wakeup/{call.wakeup}",
            request_id=f"recorded/{call.wakeup}",
            purpose="fleet",
            wakeup=call.wakeup,
            status=call.status,
            cost_usd=call.cost_usd,
            cost_source=None if call.cost_usd is None else "recorded",
            **who,
        )
        self.session.add_all([wakeup, row])
        self.accounts[call.strategy].strategy.wakeups += 1
        spend.count(model, row)
        return wakeup

    def close(self, call: RecordedCall, wakeup: Wakeup, on_panel: Collection[str]) -> Result:
        account, settings = self.accounts[call.strategy], self.fleet.settings
        cards = [_card(account.markets[listing.id]) for listing in call.listings]
        events = events_among(self.events, [card.id for card in cards])
        brief = MarketBrief("", "", call.time, "", cards, settings.wakeup, events=events)
        attempt = Attempt(self.fleet.router, f"wakeup/{call.wakeup}", "fleet", call.wakeup)
        said = _entrant(call).answer(brief, attempt)
        add_rows(self.session, brief, on_panel, self.models[call.model].id, attempt, said)
        answer, calibrated = brief.mended(said), {}
        if answer.value:
            curve = self.curves[call.strategy, call.model]
            calibrated = curve.adjust_all(answer.value.probabilities, events)
        review = review_of(account, brief, call.time)
        return act_on(account, wakeup, brief, answer, calibrated, settings, review)


def _card(market: Market) -> Card:
    return Card(market.id, market.question, "", market.group, market.closes_at, market.price, 0.0)


def _entrant(call: RecordedCall) -> Recording[Forecasts]:
    forecasts = Forecasts(call.probabilities) if call.probabilities else None
    error = None if call.status in ("ok", "hold") else "recorded as a failed call"
    return Recording(Answer(cast(Status, call.status), forecasts, error))
