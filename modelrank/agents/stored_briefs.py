"""Keeps each panel's brief, and reads it back so that it can be asked again.

A *stored brief* is all that a panel was shown: the mandate, notes, markets, prices and evidence.
It is named by the wakeup in which the panel sat. Panels that sat before briefs were stored have
only the prompt that was sent to a model, and `load` makes a brief of that.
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
    """A brief of which only the prompt was kept. `matter` is that prompt's second message.

    Its instructions and mandate can be changed, but not what it says of the markets.
    """

    matter: str = ""

    def messages(self) -> list[Message]:
        return [super().messages()[0], {"role": "user", "content": self.matter}]


@cache
def brief_adapter() -> TypeAdapter[MarketBrief]:
    return TypeAdapter(MarketBrief)


def keep(session: Session, wakeup: str, brief: MarketBrief) -> None:
    """Stores a panel's brief, compressed and with any keys struck out."""
    data = brief_adapter().dump_python(brief, mode="json", exclude={"sources"})
    packed = zlib.compress(json.dumps(redacted(data)).encode())
    append(session, PanelBrief, [{"wakeup": wakeup, "packed": packed}])


def load(session: Session, wakeup: str, rules: Wakeups) -> MarketBrief | None:
    """Returns the brief of a wakeup's panel, or None if neither it nor a plain prompt was kept.

    `rules` are today's settings. They give the form of the answer where only the prompt was kept.
    """
    packed = session.exec(select(PanelBrief.packed).where(PanelBrief.wakeup == wakeup)).first()
    if packed is None:
        return _from_prompt(session, session.get_one(Wakeup, wakeup), rules)
    return brief_adapter().validate_python(json.loads(zlib.decompress(packed)))


def _from_prompt(session: Session, wakeup: Wakeup, rules: Wakeups) -> PromptedBrief | None:
    rows = session.exec(select(PanelAnswer).where(PanelAnswer.wakeup == wakeup.id)).all()
    # Only a plain model's call has the very key of its attempt. A recipe may change its prompt.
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
