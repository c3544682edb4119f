"""Keeps what the entrants were asked for comparison, so that it can be asked again later.

In a *panel*, the entrants all answer the same *brief*: a strategy's instructions and notes, the
markets, their prices and the evidence. A stored brief is named by the *wakeup*, the strategy's
turn, in which the panel was held. Panels from before briefs were stored have only the prompt that
was sent to a model, and `load` makes a brief of that.
"""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter
from sqlmodel import Session, col, select

from modelrank.config.secrets import redacted
from modelrank.config.trading import Wakeups
from modelrank.entrants.brief import INSTRUCTIONS, Card, MarketBrief
from modelrank.ledger.database import append
from modelrank.ledger.tables import Call, Market, Wakeup
from modelrank.ledger.tables.panels import PanelAnswer, PanelBrief
from modelrank.router.request import Message
from modelrank.stats.events import Event

_BEFORE_TITLE = INSTRUCTIONS.partition("{title}")[0]


@dataclass(frozen=True)
class PromptedBrief(MarketBrief):
    """A past question that is rebuilt from the messages sent to a model, as nothing else was kept.

    `matter` is the second message, which shows the markets and cannot be changed. The instructions
    in the first message can be.
    """

    matter: str = ""

    def messages(self) -> list[Message]:
        return [super().messages()[0], {"role": "user", "content": self.matter}]


@cache
def brief_adapter() -> TypeAdapter[MarketBrief]:
    return TypeAdapter(MarketBrief)


def keep(session: Session, wakeup: str, brief: MarketBrief) -> None:
    """Stores all that the entrants were shown in this turn, compressed and without API keys."""
    data = brief_adapter().dump_python(brief, mode="json", exclude={"sources"})
    packed = zlib.compress(json.dumps(redacted(data)).encode())
    append(session, PanelBrief, [{"wakeup": wakeup, "packed": packed}])


def load(session: Session, wakeup: str, rules: Wakeups) -> MarketBrief | None:
    """Returns what the entrants were asked in a strategy's past turn, or None if it was not kept.

    `rules` are today's settings. They give the form of the answer for old turns, of which only the
    messages sent to a model were kept.
    """
    packed = session.exec(select(PanelBrief.packed).where(PanelBrief.wakeup == wakeup)).first()
    if packed is None:
        return _from_prompt(session, session.get_one(Wakeup, wakeup), rules)
    return brief_adapter().validate_python(json.loads(zlib.decompress(packed)))


def _from_prompt(session: Session, wakeup: Wakeup, rules: Wakeups) -> PromptedBrief | None:
    rows = session.exec(select(PanelAnswer).where(PanelAnswer.wakeup == wakeup.id)).all()
    # Only a plain model's prompt is stored under the attempt's own key. That is the one wanted,
    # since an ensemble or a researcher may have changed its prompt.
    sent = select(Call.prompt).where(col(Call.key).in_({row.attempt for row in rows}))
    prompt = next((list(each) for each in session.exec(sent) if _is_standard(each)), None)
    if prompt is None:
        return None
    title, _, mandate = prompt[0]["content"].removeprefix(_BEFORE_TITLE).partition("\n\n")
    as_asked: dict[str, PanelAnswer | Market] = {row.market: row for row in rows}
    cards = []
    for market in (session.get_one(Market, name) for name in wakeup.markets):
        then = as_asked.get(market.id, market)
        cards.append(Card(market.id, market.question, "", market.group, then.closes_at, then.price))
    return PromptedBrief(
        title=title,
        mandate=mandate,
        now=rows[0].time,
        notes="",
        cards=cards,
        rules=rules,
        evidence=wakeup.evidence,
        events=TypeAdapter(list[Event]).validate_python(wakeup.events),
        matter=prompt[1]["content"],
    )


def _is_standard(prompt: Sequence[Message]) -> bool:
    return len(prompt) == 2 and str(prompt[0].get("content")).startswith(_BEFORE_TITLE)
