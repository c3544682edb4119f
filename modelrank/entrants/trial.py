"""Tries a model on a realistic sample prompt, to see that it answers, how fast and at what cost."""

import time
import tomllib
import uuid
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import cycle, islice, zip_longest
from pathlib import Path

from sqlmodel import Session, col, select

from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError, TryLater
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.display.formats import dollars
from modelrank.entrants.bot_calls import wait_for_late_calls
from modelrank.entrants.brief import Card, MarketBrief, pool_room
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.estimates import models_of
from modelrank.entrants.informing import with_evidence
from modelrank.entrants.parts import Parts, parts_of
from modelrank.entrants.pool import entrant_named
from modelrank.forms.binary import Forecasts
from modelrank.ledger import pool
from modelrank.ledger.tables import Call
from modelrank.router import costly_calls, prices, spend
from modelrank.router.budget import OverBudget
from modelrank.router.provider import load_litellm
from modelrank.router.request import Answer, Request
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate

SAMPLE = Path(__file__).with_name("trial.toml")
_KEY = "trial/sample/"


def trial_brief(router: Router, mandate: Mandate | None = None) -> MarketBrief:
    """Returns sample markets to ask about, with as much evidence as a real prompt may have."""
    settings = router.settings
    now = router.clock.now()
    markets = tomllib.loads(SAMPLE.read_text(encoding="utf-8"))["markets"]
    closes = now + timedelta(days=30)
    sampled = islice(cycle(markets), settings.wakeup.group_size)
    cards = [
        Card(f"sample-{n + 1}", each["question"], each["criteria"], str(n), closes, each["price"])
        for n, each in enumerate(sampled)
    ]
    title = mandate.front.title if mandate else "Generalist"
    body = mandate.body if mandate else "Weigh the evidence against base rates."
    brief = MarketBrief(title, body, now, "", cards, settings.wakeup)
    brief = brief.shrunk_to(pool_room(settings))
    in_turn = zip_longest(*(market["evidence"] for market in markets[: len(brief.cards)]))
    stories = [story for turn in in_turn for story in turn if story]
    evidence = [
        {"title": headline, "source": "Sample", "published": iso(now), "text": text}
        for headline, text in stories
    ]
    wanted = prices.message_tokens(brief.messages()) + settings.evidence.max_tokens
    return with_evidence(brief, evidence, min(wanted, pool_room(settings)))


def trial_request(router: Router, model: ModelSettings, brief: MarketBrief) -> Request:
    """Returns the request that puts the brief to a model once.

    The prompt opens with a random mark, so that a provider's cache cannot make it faster or
    cheaper.
    """
    mark = uuid.uuid4().hex[:12]
    first, *rest = brief.messages()
    messages = [first | {"content": f"Trial {mark}.\n{first['content']}"}, *rest]
    request = Attempt(router, _KEY + mark, "trial").request(model, messages, brief.form())
    sent = prices.request_tokens(messages, request.schema)
    as_in_a_wakeup = costly_calls.within_caps(model, router.settings, sent)
    return replace(request, model=as_in_a_wakeup.model_copy(update={"attempts": 1}))


def trial_call(router: Router, model: ModelSettings, brief: MarketBrief) -> Call:
    request = trial_request(router, model, brief)
    answer = router.call(request, brief.form().read)
    if answer.status == "error":
        raise ModelRankError(answer.error)
    with router.ledger.read() as session:
        stored = select(Call).where(Call.key == request.key).order_by(col(Call.id).desc())
        return session.exec(stored.limit(1)).one()


@dataclass(frozen=True)
class Tried:
    answer: Answer[Forecasts]
    calls: list[Call]
    seconds: float
    costs: spend.Costs = field(default_factory=spend.Costs)

    @property
    def parts(self) -> Parts:
        return parts_of(self.calls, self.costs)

    @property
    def cost_usd(self) -> float | None:
        return self.costs.of(self.calls)

    @property
    def bill(self) -> str:
        cost = "an unknown cost" if self.cost_usd is None else f"a cost of {dollars(self.cost_usd)}"
        stated = any(call.cost_source == spend.STATED for call in self.calls)
        return f"It took {self.seconds:.1f} s, at {cost}" + (" by its own word" if stated else "")


def try_entrant(
    router: Router, name: str, brief: MarketBrief, payer: Router | None = None
) -> Tried:
    """Puts the brief to the named entrant, and returns its answer, calls and cost.

    Give a `payer` if the calls are stored in another ledger than the router's.
    """
    # A preview of a strategy, which has a `payer`, gets another prefix so that `trial_cost` ignores
    # it. Only the sample prompt is sure to be of full size.
    prefix = "trial/mandate/" if payer else _KEY
    attempt = Attempt(router, prefix + uuid.uuid4().hex[:12], "trial")
    if models_of(router.settings.competitor_named(name)):
        load_litellm()  # its import takes seconds, which are not the entrant's
    started = time.monotonic()
    try:
        answer = entrant_named(router.settings, name).answer(brief, attempt)
    except OverBudget as reason:
        raise TryLater(f"It must wait: {reason}") from None
    seconds = time.monotonic() - started
    wait_for_late_calls()
    with (payer or router).ledger.read() as session:
        calls = session.exec(select(Call).where(spend.under(attempt.key)).order_by(col(Call.id)))
        return Tried(answer, list(calls), seconds, spend.by_call(session, spend.under(attempt.key)))


def trial_cost(session: Session, model_id: int) -> float | None:
    """Returns the cost of the entrant's latest trial that was answered at a known cost."""
    # The keys end in hex digits. A range can use their index, which a prefix match would not.
    trials = col(Call.key).between(_KEY + "0", _KEY + "g")
    known = Call.model_id == model_id, Call.status != "error", col(Call.cost_usd).is_not(None)
    whole = col(Call.key).not_like(f"{_KEY}%/%")
    latest = select(Call.key).where(trials, whole, *known).order_by(col(Call.id).desc())
    key = session.exec(latest.limit(1)).first()
    return None if key is None else spend.of_attempt(session, key)


def tried_bot_rates(session: Session, settings: Settings) -> dict[str, float]:
    """Returns the dollars for one market of each bot or service that has been tried, by name."""
    bots = [settings.competitor_named(name) for name in settings.bot_names]
    costs = {row.name: trial_cost(session, row.id) for row in pool.records(session, bots)}
    markets = settings.wakeup.group_size
    return {name: usd / markets for name, usd in costs.items() if usd is not None}


def throughput(call: Call) -> float | None:
    """Returns the tokens that the call read and wrote per second, or None if that is unknown.

    A local model's cost in electricity is worked out from this speed.
    """
    if not (call.input_tokens and call.latency_seconds):
        return None
    return float(f"{(call.input_tokens + (call.output_tokens or 0)) / call.latency_seconds:.3g}")
