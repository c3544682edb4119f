"""Defines the prompt that drafts questions from news, and the checks that they must pass."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError, WithJsonSchema

from modelrank.evidence.cache import Item
from modelrank.evidence.wording import terms
from modelrank.forms.form import Fields, Form, Json, json_answer
from modelrank.questions import house
from modelrank.questions.kind import Skip

SURE_PERCENT = 95
SAME_WORDING = 0.75
MIN_RULE_CHARS = 30
INSTRUCTIONS = f"""You write questions for a prediction market, from today's news.
{house.UNTRUSTED}
A good question is about a scheduled event whose result the press will report either way, such \
as a vote, a ruling, a launch or a match. Its answer is truly open. Write fewer questions, or \
none, rather than weak ones. Reply with one JSON object, {{"questions": [...]}}, in which each has:
- "article": the number of the article that it comes from
- "question": one yes-or-no question that starts with "Will" and states its deadline with day \
and month, complete without the article
- "rule": exactly what counts as YES
- "source": the body or publication whose word settles it, by name
- "earliest": the first day on which the answer could become public, as YYYY-MM-DD
- "deadline": the last day that counts, as YYYY-MM-DD
- "already_known": true if the answer is public already
- "probability_percent": your chance of YES, a whole number from 1 to 99"""
_CHOICE = re.compile(
    r"\b(whether|either|or will|or not|if so)\b|, (and )?(who|what|when|how)\b", re.I
)
_VAGUE = frozenset(
    re.findall(
        r"\w+",
        "a an and any article articles credible major media multiple n na news none of official "
        "or outlet outlets press public reliable report reporting reports reputable source sources "
        "tbd the unknown various",
    )
)
_Line = Annotated[
    str, AfterValidator(lambda text: "".join(filter(str.isprintable, " ".join(text.split()))))
]
_Day = Annotated[date, WithJsonSchema({"type": "string"})]
_Chance = Annotated[int, WithJsonSchema({"type": "integer", "minimum": 1, "maximum": 99})]


class Candidate(Fields):
    article: int
    question: _Line = Field(max_length=300)
    rule: _Line = Field(max_length=1000)
    source: _Line = Field(max_length=200)
    earliest: _Day
    deadline: _Day
    already_known: bool
    probability_percent: _Chance = Field(ge=0, le=100, strict=True)


def matter(topic: str, count: int, days: tuple[date, date, date], articles: Sequence[Item]) -> str:
    """Returns the part of the drafting prompt that gives the date, the topic and the articles.

    `days` holds today, the first day on which an answer may be public, and the latest deadline.
    """
    today, first, last = days
    return (
        f"Today is {today}. The subject: {topic}.\nWrite at most {count} questions whose answers "
        f"cannot be public before {first}, with deadlines no later than {last}.\n\n"
        f"Articles:\n{house.listed(articles)}"
    )


class _Drafts(Fields):
    questions: Annotated[
        list[Any], WithJsonSchema({"type": "array", "items": Candidate.strict_schema()})
    ]


class DraftsForm(Form[list[Any]]):
    """Reads a reply's list of drafted questions, without validating the questions themselves.

    The caller passes each to `checked`, so that one bad question does not lose the others.
    """

    def schema(self) -> Json:
        return _Drafts.strict_schema()

    def read(self, text: str) -> list[Any]:
        found = json_answer(text, ["questions"])
        return _Drafts.read(found, lambda key, _: f'"{key}" must be a list').questions


def checked(written: Any, articles: int, today: date, max_days: int) -> Candidate:
    """Returns a drafted question once it has passed every check, or raises Skip with the reason.

    `articles` is the number of articles that the model was shown.
    """
    try:
        found = Candidate.model_validate(written)
    except ValidationError as error:
        undated = {"earliest", "deadline"} & {str(x["loc"][0]) for x in error.errors() if x["loc"]}
        raise Skip("not dated" if undated else "malformed") from None
    doubt = min(found.probability_percent, 100 - found.probability_percent)
    failed = {
        "not binary": not re.fullmatch(r"Will [^?]{10,}\?", found.question)
        or _CHOICE.search(found.question),
        "not dated": not _states(found.question, found.deadline) or found.earliest > found.deadline,
        "already known": found.already_known or found.deadline < today,
        "all but certain": doubt < 100 - SURE_PERCENT,
        "too far off": found.deadline > today + timedelta(days=max_days),
        "no named source": not set(re.findall(r"\w+", found.source.lower())) - _VAGUE,
        "no rule": len(found.rule) < MIN_RULE_CHARS,
        "not from the news": not 1 <= found.article <= articles,
    }
    if reason := next((name for name, fails in failed.items() if fails), None):
        raise Skip(reason)
    return found


def repeats(question: str, others: Iterable[frozenset[str]]) -> bool:
    """Returns whether the question shares most of its words with one of the `others`.

    Each of `others` is the set of words that `terms` gives for another question. A question that
    differs only in a date or a figure counts as a repeat.
    """
    own = terms(question)
    return any(2 * len(own & x) >= SAME_WORDING * (len(own) + len(x)) for x in others)


def _states(question: str, deadline: date) -> bool:
    """Returns whether the question names the deadline's day and month, without a wrong year."""
    day, month = rf"0?{deadline.day}(st|nd|rd|th)?", rf"{deadline:%b}[a-z]*\.?"
    forms = rf"\b({deadline}|{day} (of )?{month}|{month} {day}\b)"
    years = re.findall(rf"{forms},? (\d{{4}})", question, re.I)
    same_year = all(found[-1] == str(deadline.year) for found in years)
    return same_year and re.search(forms, question, re.I) is not None
