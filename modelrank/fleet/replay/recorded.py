"""Plays recorded forecasts through calibration, sizing and the exchange, calling no model.

A *lot* is a run of recorded calls that is handled in one transaction.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlmodel import Session, col, select

from modelrank.agents import stored_briefs
from modelrank.agents.context import Fleet
from modelrank.agents.panel_rows import add_rows
from modelrank.agents.trading import Result, act_on, review_of
from modelrank.config.models import ModelSettings
from modelrank.entrants.brief import Card
from modelrank.entrants.entrant import Attempt
from modelrank.feeds.records import Listing, RecordedCall, Tape
from modelrank.fleet.replay.recorded_panels import (
    InferredPanels,
    answer_of,
    brief_of,
    call_row,
    recorded_models,
)
from modelrank.ledger import meta, pool
from modelrank.ledger.database import BATCH, appending_at_the_end
from modelrank.ledger.market_events import events_among, events_of
from modelrank.ledger.tables import UNFINISHED, Market, Model, Strategy, Wakeup
from modelrank.ledger.tables.panels import CaughtUpAnswer
from modelrank.market import listings
from modelrank.market.exchange import Account
from modelrank.router import spend


def enrol_recorded(session: Session, fleet: Fleet, tape: Tape) -> None:
    """Records the tape's models and strategies as those that take part.

    Entrants that have since caught up on the tape's panels stay in the pool too.
    """
    meta.put(session, "pool", pool.RECORDED)
    names = sorted({call.model for call in tape.calls})
    pool.sync_pool(session, [ModelSettings(name=name, model=pool.RECORDED) for name in names])
    for newcomer in session.exec(
        select(Model).where(col(Model.id).in_(select(CaughtUpAnswer.model_id)))
    ):
        newcomer.in_pool = True
    rules = fleet.settings.strategies
    for name in sorted({call.strategy for call in tape.calls}):
        cash = rules.starting_cash
        row = session.get(Strategy, name) or Strategy(id=name, starting_cash=cash, cash=cash)
        row.title, row.enabled = name, name not in rules.disabled
        session.add(row)


def lots(calls: Iterable[RecordedCall]) -> Iterator[list[RecordedCall]]:
    """Splits one instant's calls into short runs in which each market has a single price."""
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


def play(fleet: Fleet, calls: Sequence[RecordedCall], panels: InferredPanels) -> list[Result]:
    """Plays recorded calls in one transaction, skipping those that an earlier run finished.

    A recording has no paid reply to lose in a crash. So its steps need not be stored one by one, as
    a live wakeup's are, which would take several times the CPU.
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
                lot.close(call, wakeup, panels) for call, wakeup in zip(calls, wakeups, strict=True)
            ]


class _Lot:
    """Plays a run of recorded calls, loading the markets, accounts and curves for all only once."""

    def __init__(self, session: Session, fleet: Fleet, calls: Sequence[RecordedCall]) -> None:
        self.session, self.fleet = session, fleet
        seen = {listing.id: listing for call in calls for listing in call.listings}
        listings.mirror(session, list(seen.values()), fleet.settings.exchange.liquidity)
        self.events = events_of(session, seen)
        self.models = recorded_models(session)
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
        wakeup = Wakeup(id=call.wakeup, time=call.time, strategy=call.strategy, model_id=model.id)
        wakeup.markets = [listing.id for listing in call.listings]
        wakeup.evidence = call.evidence
        key = f"wakeup/{call.wakeup}"
        rows = [
            call_row(x, f"{key}/try-{n}", "fleet", model) for n, x in enumerate(call.retried, 1)
        ]
        rows.append(call_row(call, key, "fleet", model))
        self.session.add_all([wakeup, *rows])
        self.accounts[call.strategy].strategy.wakeups += 1
        for row in rows:
            spend.add_to_sums(model, row)
        return wakeup

    def close(self, call: RecordedCall, wakeup: Wakeup, panels: InferredPanels) -> Result:
        account, settings = self.accounts[call.strategy], self.fleet.settings
        cards = [_card(account.markets[listing.id]) for listing in call.listings]
        events = events_among(self.events, [card.id for card in cards])
        brief = brief_of(self.fleet, call, cards, events)
        attempt = Attempt(self.fleet.router, f"wakeup/{call.wakeup}", "fleet", call.wakeup)
        said, on_panel = answer_of(call), panels.markets.get(call.wakeup, ())
        if call.wakeup in panels.openers:
            stored_briefs.keep(self.session, call.wakeup, brief)
        add_rows(self.session, brief, on_panel, self.models[call.model].id, attempt, said)
        answer, calibrated = brief.mended(said), {}
        if answer.value:
            curve = self.curves[call.strategy, call.model]
            calibrated = curve.adjust_all(answer.value.probabilities, events)
        review = review_of(account, brief, call.time)
        return act_on(account, wakeup, brief, answer, calibrated, settings, review)


def _card(market: Market) -> Card:
    about = market.question, market.description, market.group
    return Card(market.id, *about, market.closes_at, market.price)
