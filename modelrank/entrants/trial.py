"""One call in the form of a real wakeup, to see that a model answers and how fast."""

import uuid
from datetime import timedelta

from sqlmodel import col, select

from modelrank.config.errors import ModelRankError
from modelrank.config.models import ModelSettings
from modelrank.entrants import brief
from modelrank.forms.binary import answer_schema, read_views
from modelrank.ledger.tables import Call
from modelrank.router.router import Request, Router

QUESTIONS = (
    "Will a fair coin, tossed tomorrow, land heads?",
    "Will a fair die, rolled tomorrow, show a six?",
    "Will a card drawn tomorrow from a full deck be a heart?",
)


def trial_request(router: Router, model: ModelSettings) -> Request:
    """Its mark comes early, so that a server's cache of prompts does not flatter its speed."""
    mark, now, rules = uuid.uuid4().hex[:12], router.clock.now(), router.settings.wakeup
    closes = now + timedelta(days=2)
    cards = [brief.Card(q, q, "Resolves YES if so.", q, closes, 0.5) for q in QUESTIONS]
    first, *rest = brief.messages(brief.Brief("Chance", "Give the odds.", now, "", cards), rules)
    messages = [first | {"content": f"Trial {mark}.\n{first['content']}"}, *rest]
    once = model.model_copy(update={"attempts": 1})
    return Request(f"trial/{mark}", "trial", once, messages, answer_schema(QUESTIONS, rules))


def trial_call(router: Router, model: ModelSettings) -> Call:
    request, rules = trial_request(router, model), router.settings.wakeup
    answer = router.call(request, lambda text: read_views(text, QUESTIONS, rules))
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
