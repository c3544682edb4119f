"""Having a model read the news for a question's answer, and checking what it cites."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from modelrank.config.models import ModelSettings
from modelrank.evidence.cache import Item, digest
from modelrank.questions import house
from modelrank.router.replies import InvalidReply, json_answer
from modelrank.router.router import Router

MIN_QUOTED_WORDS = 4
INSTRUCTIONS = f"""You settle a prediction market from news articles, and from nothing else.
{house.UNTRUSTED}
Answer YES or NO only if an article reports a fact that settles the question under its rule. \
An article from after the deadline that shows the event still pending settles it as NO. \
Forecasts, plans and silence settle nothing: answer UNKNOWN.
For YES or NO, give the article's number and copy the words that settle it, exactly.
Reply with one JSON object: {{"reason": "...", "article": 1, "quote": "...", "outcome": "YES"}}"""
SCHEMA = house.object_of(
    reason={"type": "string"},
    article={"type": "integer"},
    quote={"type": "string"},
    outcome={"type": "string", "enum": ["YES", "NO", "UNKNOWN"]},
)


@dataclass(frozen=True)
class Case:
    question: str
    rule: str
    deadline: date


@dataclass(frozen=True)
class Opinion:
    model: str
    outcome: Literal["YES", "NO"]
    reason: str
    quote: str
    article: Item

    def evidence(self) -> dict[str, Any]:
        said = {"model": self.model, "outcome": self.outcome, "reason": self.reason}
        return {**said, "quote": self.quote, "article": self.article.shown()}


def judge(
    router: Router, model: ModelSettings, case: Case, articles: Sequence[Item]
) -> Opinion | None:
    """None if the model cannot tell, or cannot cite what it was given."""
    today = router.clock.now().date()
    asked = {"question": case.question, "rule": case.rule, "deadline": str(case.deadline)}
    lines = f"{json.dumps(asked, ensure_ascii=False)}\n\nArticles:\n{house.listed(articles)}"
    # The same articles are never paid for twice, and a stored reply always matches its numbers.
    key = f"news/judge/{digest(model.model, lines, today > case.deadline)}"
    prompt = INSTRUCTIONS, f"Today is {today}.\n{lines}"
    opinions = house.consult(
        router, key, model, prompt, SCHEMA, lambda text: _read(text, model.name, articles)
    )
    return opinions[0] if opinions else None


def _read(text: str, model: str, articles: Sequence[Item]) -> list[Opinion]:
    """Empty for UNKNOWN, which is an answer and not a hold."""
    reply = json_answer(text, ["outcome"])
    outcome, number = str(reply["outcome"]).strip().upper(), str(reply.get("article"))
    if outcome == "UNKNOWN":
        return []
    if outcome not in ("YES", "NO"):
        raise InvalidReply('"outcome" must be YES, NO or UNKNOWN')
    article = {str(n): each for n, each in enumerate(articles, 1)}.get(number)
    if article is None:
        raise InvalidReply(f'"article" must be a number from 1 to {len(articles)}')
    quote, given = str(reply.get("quote")), house.shown(article)
    quoted = _words(quote)
    found = any(quoted in _words(given[part]) for part in ("title", "text"))
    if not found or len(quoted.split()) < MIN_QUOTED_WORDS:
        raise InvalidReply(
            f'"quote" must be {MIN_QUOTED_WORDS} or more words copied from that article'
        )
    reason = str(reply.get("reason", ""))[:500]
    return [Opinion(model, "YES" if outcome == "YES" else "NO", reason, quote[:1000], article)]


def _words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"\w+", text.casefold())))
