"""One call in the form of a real wakeup, to see that a model answers and how fast."""

import uuid
from datetime import timedelta

from sqlmodel import col, select

from modelrank.config.errors import ModelRankError
from modelrank.config.models import ModelSettings
from modelrank.entrants.brief import Card, MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.forms.binary import BinaryForm
from modelrank.ledger.tables import Call
from modelrank.router.request import Request
from modelrank.router.router import Router

QUESTIONS = (
    "Will a fair coin, tossed tomorrow, land heads?",
    "Will a fair die, rolled tomorrow, show a six?",
    "Will a card drawn tomorrow from a full deck be a heart?",
)


def trial_request(router: Router, model: ModelSettings) -> tuple[Request, BinaryForm]:
    """Its mark comes early, so that a server's cache of prompts does not flatter its speed."""
    mark = uuid.uuid4().hex[:12]
    now = router.clock.now()
    cards = [Card(q, q, "Resolves YES if so.", q, now + timedelta(days=2), 0.5) for q in QUESTIONS]
    brief = MarketBrief("Chance", "Give the odds.", now, "", cards, router.settings.wakeup)
    first, *rest = brief.messages()
    messages = [first | {"content": f"Trial {mark}.\n{first['content']}"}, *rest]
    once = model.model_copy(update={"attempts": 1})
    attempt = Attempt(router, f"trial/{mark}", "trial")
    return attempt.request(once, messages, brief.form()), brief.form()


def trial_call(router: Router, model: ModelSettings) -> Call:
    request, form = trial_request(router, model)
    answer = router.call(request, form.read)
    if answer.status == "error":
        raise ModelRankError(answer.error)
    with router.ledger.read() as session:
        stored = select(Call).where(Call.key == request.key).order_by(col(Call.id).desc())
        return session.exec(stored.limit(1)).one()


def throughput(call: Call) -> float | None:
    """Tokens a second, read and written alike, as the cost of electricity counts them."""
    if not (call.input_tokens and call.latency_seconds):
        return None
    return float(f"{(call.input_tokens + (call.output_tokens or 0)) / call.latency_seconds:.3g}")
