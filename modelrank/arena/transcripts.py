"""Gathers everything behind one prediction: its prompt, searches, replies, scoring and hash."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, select

from modelrank.arena.columns import written
from modelrank.arena.record import ArenaQuestion, EventResult, FieldAnswer, ModelEntry
from modelrank.ledger import seal
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.arena import ArenaPrediction


@dataclass(frozen=True)
class TranscriptTurn:
    """One call to the model. `sent` holds only the messages that the call before it lacked."""

    time: datetime
    status: str
    sent: list[dict[str, str]]
    reply: str | None
    reasoning: str | None
    error: str | None
    input_tokens: int | None
    output_tokens: int | None
    seconds: float | None
    cost_usd: float | None


@dataclass(frozen=True)
class Transcript:
    """Everything behind one prediction: its searches, its calls and how it was scored.

    A search whose `query` is null lists the pages that the provider said it drew on. `seal` is the
    first hash in the ledger's chain that covers the prediction, and so shows whether it was changed
    later.
    """

    event: str
    prediction: ModelEntry
    rationale: str
    searches: list[dict[str, Any]]
    turns: list[TranscriptTurn]
    arithmetic: dict[str, str]
    seal: str | None


def transcript(session: Session, result: EventResult, entry: ModelEntry) -> Transcript:
    row = session.get_one(ArenaPrediction, entry.id)
    own = col(Call.id).in_(row.call_ids), col(Call.model_id).is_not(None)
    turns, before = [], list[dict[str, Any]]()
    for call in session.exec(select(Call).where(*own).order_by(col(Call.id))):
        new = [message for message in call.prompt if message not in before]
        turns.append(_turn(call, new))
        before += new
    sums = {q.name: arithmetic(q, a) for q, a in zip(result.fields, entry.answers, strict=True)}
    head = seal.hash_covering(session, "arena_predictions", row.id)
    return Transcript(result.id, entry, row.rationale, row.searches, turns, sums, head)


def _turn(call: Call, new: list[dict[str, Any]]) -> TranscriptTurn:
    asked = [each.get("function", {}) for each in call.detail.get("tool_calls") or ()]
    lines = [call.reply, *(f"{f.get('name')}({f.get('arguments')})" for f in asked)]
    return TranscriptTurn(
        time=call.time,
        status="searching" if call.status == "hold" else call.status,
        sent=[
            {"role": m["role"], "content": m["content"]} for m in new if m["role"] != "assistant"
        ],
        reply="\n".join(filter(None, lines)) or call.reply,
        reasoning=call.detail.get("reasoning_content"),
        error=call.error,
        input_tokens=call.input_tokens,
        output_tokens=call.output_tokens,
        seconds=call.latency_seconds,
        cost_usd=call.cost_usd,
    )


def arithmetic(question: ArenaQuestion, answer: FieldAnswer) -> str:
    """Returns the calculation of one field's score, as text for the reader."""
    predicted, actual = written(answer.predicted), written(question.actual)
    if answer.score is None:
        return "no actual, so not scored" if question.actual is None else "not scored"
    if answer.predicted is None:
        return "no answer = 0"
    if question.scale is None:
        return f"{predicted} {'is' if answer.score else 'is not'} {actual} = {answer.score:g}"
    minus = f"({actual})" if actual.startswith("-") else actual
    return f"max(0, 100 − |{predicted} − {minus}| × {question.scale:g}) = {answer.score:.6g}"
