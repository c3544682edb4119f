"""Asks a model to settle a question from news articles, and checks the quote that it cites."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, WithJsonSchema

from modelrank.config.models import ModelSettings
from modelrank.entrants.entrant import Prompt
from modelrank.evidence.cache import Item, digest
from modelrank.forms.form import Fields, Form, Json, json_answer
from modelrank.questions import house
from modelrank.router.request import InvalidReply
from modelrank.router.router import Router

MIN_QUOTED_WORDS = 4
INSTRUCTIONS = f"""You settle a prediction market from news articles, and from nothing else.
{house.UNTRUSTED}
Answer YES or NO only if an article reports a fact that settles the question under its rule. \
An article from after the deadline that shows the event still pending settles it as NO. \
Forecasts, plans and silence settle nothing: answer UNKNOWN.
For YES or NO, give the article's number and copy the words that settle it, exactly.
Reply with one JSON object: {{"reason": "...", "article": 1, "quote": "...", "outcome": "YES"}}"""


class _Ruling(Fields):
    """A model's reply on how a question ended.

    Only `outcome` is validated here, since a reply of UNKNOWN needs no article or quote.
    """

    reason: Annotated[object, WithJsonSchema({"type": "string"})]
    article: Annotated[object, WithJsonSchema({"type": "integer"})]
    quote: Annotated[object, WithJsonSchema({"type": "string"})]
    outcome: Annotated[
        Literal["YES", "NO", "UNKNOWN"],
        BeforeValidator(lambda given: str(given).strip().upper()),
        WithJsonSchema({"type": "string", "enum": ["YES", "NO", "UNKNOWN"]}),
    ]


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
    """Returns the model's YES or NO on the case, with the article and the quote that settle it.

    Returns None if the model cannot tell, or if its quote is not in the articles that it was given.
    """
    today = router.clock.now().date()
    asked = {"question": case.question, "rule": case.rule, "deadline": str(case.deadline)}
    lines = f"{json.dumps(asked, ensure_ascii=False)}\n\nArticles:\n{house.listed(articles)}"
    # A stored reply is reused when its key matches, and this key hashes the numbered articles. So
    # judging the same articles is paid for only once before the deadline and once after it, and a
    # stored reply's article number always fits this list.
    key = f"news/judge/{digest(model.model, lines, today > case.deadline)}"
    form = _RulingForm(model.name, articles)
    prompt = Prompt(INSTRUCTIONS, f"Today is {today}.\n{lines}", form)
    opinions = house.consult(router, key, model, prompt)
    return opinions[0] if opinions else None


@dataclass(frozen=True)
class _RulingForm(Form[list[Opinion]]):
    model: str
    articles: Sequence[Item]

    def schema(self) -> Json:
        return _Ruling.strict_schema()

    def read(self, text: str) -> list[Opinion]:
        """Returns a list with the reply's one opinion, or an empty list for UNKNOWN.

        UNKNOWN is not returned as None, which would record that the model declined to answer.
        """
        found = json_answer(text, ["outcome"])
        ruling = _Ruling.read(found, lambda key, _: f'"{key}" must be YES, NO or UNKNOWN')
        if ruling.outcome == "UNKNOWN":
            return []
        article = {str(n): each for n, each in enumerate(self.articles, 1)}.get(str(ruling.article))
        if article is None:
            raise InvalidReply(f'"article" must be a number from 1 to {len(self.articles)}')
        quote = str(ruling.quote)
        given = house.shown(article)
        quoted = _words(quote)
        is_there = any(quoted in _words(given[part]) for part in ("title", "text"))
        if not is_there or len(quoted.split()) < MIN_QUOTED_WORDS:
            raise InvalidReply(
                f'"quote" must be {MIN_QUOTED_WORDS} or more words copied from that article'
            )
        reason = str(ruling.reason or "")[:500]
        return [Opinion(self.model, ruling.outcome, reason, quote[:1000], article)]


def _words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"\w+", text.casefold())))
