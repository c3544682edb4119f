"""Plays recorded forecasts through calibration, sizing and the exchange, calling no model.

A *lot* is a run of recorded calls that is handled in one transaction.

A *panel* is several models' answers to the same market at the same time. A *tape* is the file that
is replayed, and one with a `panel` column lists those answers in rows of their own. In any other
tape, a market's panel is the replies at its earliest forecast time. Each panel is stored with its
prompt, so that a model added later can be asked the same.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import cast

from sqlmodel import Session, col, select

from modelrank.agents import stored_briefs
from modelrank.agents.answer_rows import add_rows, market_rows
from modelrank.agents.context import Fleet
from modelrank.agents.trading import Result, act_on, review_of
from modelrank.config.models import ModelSettings
from modelrank.entrants.brief import Card, MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.feeds.records import Listing, RecordedCall, Tape
from modelrank.feeds.tape_calls import CAUGHT_UP
from modelrank.forms.binary import Forecasts
from modelrank.ledger import meta, pool
from modelrank.ledger.database import BATCH, append, appending_at_the_end
from modelrank.ledger.market_events import events_among, events_of
from modelrank.ledger.tables import UNFINISHED, Call, Market, Model, Strategy, Wakeup
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer, PanelBrief
from modelrank.market import listings
from modelrank.market.exchange import Account
from modelrank.router import spend
from modelrank.router.purposes import CATCH_UP, Purpose
from modelrank.router.request import Answer, Status
from modelrank.stats.events import Event

# A file of recorded forecasts has no instructions for its strategies, so the prompts that are built
# from it use this title and text.
TITLE = "Forecaster"
MANDATE = "Forecast each of these markets."


class InferredPanels:
    """Finds the replies on which to compare models, in a recording with no `panel` column.

    A market's *panel* is each model's first reply at the earliest time that the market was
    answered.
    """

    def __init__(self, tape: Tape) -> None:
        calls = [] if tape.marks_panels else tape.calls
        earliest: dict[str, datetime] = {}
        for call in calls:
            if call.status in ("ok", "hold"):
                for listing in call.listings:
                    earliest.setdefault(listing.id, call.time)
        first: dict[tuple[str, str], str] = {}
        for call in calls:
            for listing in call.listings:
                if call.status != "error" and earliest.get(listing.id) == call.time:
                    first.setdefault((listing.id, call.model), call.wakeup)
        # For each recorded turn, the markets on which its answer is compared with other models'.
        self.markets: dict[str, list[str]] = defaultdict(list)
        openers: dict[str, str] = {}
        for (market, _), wakeup in first.items():
            self.markets[wakeup].append(market)
            openers.setdefault(market, wakeup)
        # The turns that gave the first such answer on some market. Their prompts are stored, so
        # that a model added later can be asked the same.
        self.openers = set(openers.values())


def enrol_recorded(session: Session, fleet: Fleet, tape: Tape) -> None:
    """Records the models and strategies of the replayed file as those that take part.

    Entrants that were later asked the file's questions with `modelrank catch-up` keep competing
    too.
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
    """Splits calls recorded at one time into short runs in which each market has a single price."""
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
    those of a real call are, which would take several times the CPU.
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
    """Plays a run of recorded calls, loading their markets, accounts and calibration only once."""

    def __init__(self, session: Session, fleet: Fleet, calls: Sequence[RecordedCall]) -> None:
        self.session = session
        self.fleet = fleet
        seen = {listing.id: listing for call in calls for listing in call.listings}
        listings.mirror(session, list(seen.values()), fleet.settings.exchange.liquidity)
        self.events = events_of(session, seen)
        self.models = _recorded_models(session)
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
            _call_row(x, f"{key}/try-{n}", "fleet", model) for n, x in enumerate(call.retried, 1)
        ]
        rows.append(_call_row(call, key, "fleet", model))
        self.session.add_all([wakeup, *rows])
        self.accounts[call.strategy].strategy.wakeups += 1
        for row in rows:
            spend.add_to_sums(model, row)
        return wakeup

    def close(self, call: RecordedCall, wakeup: Wakeup, panels: InferredPanels) -> Result:
        account, settings = self.accounts[call.strategy], self.fleet.settings
        cards = [_card_of_market(account.markets[listing.id]) for listing in call.listings]
        events = events_among(self.events, [card.id for card in cards])
        brief = _brief_of(self.fleet, call, cards, events)
        attempt = Attempt(self.fleet.router, f"wakeup/{call.wakeup}", "fleet", call.wakeup)
        said, on_panel = _answer_of(call), panels.markets.get(call.wakeup, ())
        if call.wakeup in panels.openers:
            stored_briefs.keep(self.session, call.wakeup, brief)
        add_rows(self.session, brief, on_panel, self.models[call.model].id, attempt, said)
        answer, calibrated = brief.mended(said), {}
        if answer.value:
            curve = self.curves[call.strategy, call.model]
            calibrated = curve.adjust_all(answer.value.probabilities, events)
        review = review_of(account, brief, call.time)
        return act_on(account, wakeup, brief, answer, calibrated, settings, review)


def _card_of_market(market: Market) -> Card:
    about = market.question, market.description, market.group
    return Card(market.id, *about, market.closes_at, market.price)


def play_panels(fleet: Fleet, calls: Sequence[RecordedCall]) -> None:
    """Stores answers that only compare models and do not trade, skipping those already stored."""
    by_wakeup = defaultdict(list)
    for call in calls:
        by_wakeup[call.wakeup].append(call)
    with fleet.ledger.write() as session:
        models = _recorded_models(session)
        for wakeup, answers in by_wakeup.items():
            if not session.exec(select(PanelBrief.id).where(PanelBrief.wakeup == wakeup)).first():
                _store_panel(session, fleet, answers, models)


def _store_panel(
    session: Session, fleet: Fleet, calls: Sequence[RecordedCall], models: dict[str, Model]
) -> None:
    first = next((call for call in calls if call.evidence), calls[0])
    seen = {x.id: _card_of_listing(session, x) for call in calls for x in call.listings}
    wakeup = session.get(Wakeup, first.wakeup)
    if wakeup is None:
        wakeup = Wakeup(id=first.wakeup, time=first.time, strategy=first.strategy, status="hold")
        wakeup.markets, wakeup.finished_at = list(seen), first.time
        session.add(wakeup)
    wakeup.evidence = wakeup.evidence or first.evidence
    stored_briefs.keep(session, wakeup.id, _brief_of(fleet, first, list(seen.values())))
    for call in calls:
        model, is_late = models[call.model], call.panel == CAUGHT_UP
        purpose: Purpose = CATCH_UP if is_late else "panel"
        key = f"{purpose}/{wakeup.id}/{model.id}"
        if wakeup.model_id == model.id and not is_late:
            # This answer also traded, and its call is billed only once.
            key = f"wakeup/{wakeup.id}"
        else:
            session.add(_call_row(call, key, purpose, model))
        attempt = Attempt(fleet.router, key, purpose, wakeup.id)
        brief = _brief_of(
            fleet, call, [_card_of_listing(session, listing) for listing in call.listings]
        )
        rows = market_rows(brief, seen, model.id, attempt, _answer_of(call))
        asked = {"markets_asked": max(call.markets_asked, len(rows))}
        append(session, CaughtUpAnswer if is_late else PanelAnswer, [row | asked for row in rows])


def _card_of_listing(session: Session, seen: Listing) -> Card:
    description = seen.description or session.get_one(Market, seen.id).description
    group = seen.group or seen.id
    return Card(seen.id, seen.question, description, group, seen.closes_at, seen.price)


def _answer_of(call: RecordedCall) -> Answer[Forecasts]:
    forecasts = Forecasts(call.probabilities) if call.probabilities else None
    error = None if call.status in ("ok", "hold") else "recorded as a failed call"
    return Answer(cast(Status, call.status), forecasts, error)


def _recorded_models(session: Session) -> dict[str, Model]:
    recorded = session.exec(select(Model).where(Model.litellm_id == pool.RECORDED))
    return {model.name: model for model in recorded}


def _brief_of(
    fleet: Fleet, call: RecordedCall, cards: Sequence[Card], events: Sequence[Event] = ()
) -> MarketBrief:
    rules = fleet.settings.wakeup
    return MarketBrief(TITLE, MANDATE, call.time, "", cards, rules, call.evidence, events=events)


def _call_row(call: RecordedCall, key: str, purpose: str, model: Model) -> Call:
    return Call(
        key=key,
        request_id=f"recorded/{key}",
        time=call.time,
        purpose=purpose,
        wakeup=call.wakeup,
        strategy=None if call.panel else call.strategy,
        model_id=model.id,
        status=call.status,
        cost_usd=call.cost_usd,
        cost_source=None if call.cost_usd is None else "recorded",
    )
