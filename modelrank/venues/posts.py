"""Reads the questions out of Metaculus's posts.

A post holds one question, a group of them, or a *conditional*: a pair that ask the same thing, one
supposing that another question resolves Yes and one that it resolves No.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BeforeValidator, Field

from modelrank.entrants.question import Question
from modelrank.venues.payloads import Axis
from modelrank.venues.venue import VenueReply, changed

STEPS = 200
MAX_BACKGROUND_CHARS = 4000
Text = Annotated[str, BeforeValidator(lambda given: "" if given is None else given)]


class _Wording(VenueReply):
    title: Text = ""
    description: Text = ""
    resolution_criteria: Text = ""
    fine_print: Text = ""

    @property
    def rules(self) -> str:
        return _paragraphs(self.resolution_criteria, self.fine_print)


class _Mine(VenueReply):
    latest: dict[str, Any] | None
    score_data: dict[str, Any] | None = None


class _State(VenueReply):
    """The few fields that keep track of a question, even if its others cannot be read."""

    id: int
    status: str
    scheduled_close_time: AwareDatetime
    actual_close_time: AwareDatetime | None = None
    label: Text = ""
    resolution: str | None = None
    my_forecasts: _Mine | None = None


class _Scaling(VenueReply):
    range_min: float | None = None
    range_max: float | None = None
    zero_point: float | None = None


class _Question(_Wording):
    type: Literal["binary", "multiple_choice", "numeric", "discrete", "date"]
    scheduled_resolve_time: AwareDatetime | None = None
    options: list[str] | None = None
    unit: Text = ""
    scaling: _Scaling | None = None
    open_lower_bound: bool | None = None
    open_upper_bound: bool | None = None
    inbound_outcome_count: int | None = Field(default=None, ge=1, le=10_000)

    def axis(self) -> Axis:
        scaling = self.scaling or _Scaling()
        low = scaling.range_min
        high = scaling.range_max
        if low is None or high is None or low >= high:
            raise changed("scaling")
        if scaling.zero_point is not None and low <= scaling.zero_point <= high:
            raise changed("scaling.zero_point")
        if self.open_lower_bound is None or self.open_upper_bound is None:
            raise changed("open_lower_bound or open_upper_bound")
        steps = self.inbound_outcome_count or STEPS
        bounds = self.open_lower_bound, self.open_upper_bound
        return Axis(low, high, scaling.zero_point, *bounds, steps)


class _Group(_Wording):
    questions: list[Any]


class _Conditional(VenueReply):
    condition: _Wording
    condition_child: _Wording
    question_yes: Any
    question_no: Any


class _Post(VenueReply):
    id: int
    title: Text = ""
    question: Any = None
    group_of_questions: _Group | None = None
    conditional: _Conditional | None = None
    notebook: Any = None

    def entries(self) -> Iterator[tuple[str, Any, _Wording]]:
        """Yields each question's title, its unparsed fields, and the wording that it shares."""
        if group := self.group_of_questions:
            yield from ((self.title, each, group) for each in group.questions)
        elif both := self.conditional:
            for outcome, each in (("Yes", both.question_yes), ("No", both.question_no)):
                shared = _given(both, outcome)
                yield shared.title, each, shared
        elif self.question is not None:
            yield self.title, self.question, _Wording()
        elif self.notebook is None:
            raise changed("question")


@dataclass(frozen=True)
class Posted:
    """One Metaculus question. A forecast is addressed to its `id`, and a comment to its `post`."""

    post: int
    title: str
    state: _State
    reply: Any
    shared: _Wording  # the wording that it takes from its group or its conditional

    @property
    def id(self) -> int:
        return self.state.id

    @property
    def subject(self) -> str:
        return f"metaculus:{self.id}"

    @property
    def closes_at(self) -> datetime:
        return self.state.actual_close_time or self.state.scheduled_close_time

    @property
    def is_forecast(self) -> bool:
        return bool(self.state.my_forecasts and self.state.my_forecasts.latest is not None)

    @property
    def scores(self) -> dict[str, float]:
        given = self.state.my_forecasts and self.state.my_forecasts.score_data
        return {name: x for name, x in (given or {}).items() if isinstance(x, int | float)}

    @property
    def shape(self) -> str:
        """Returns a digest of the options or range, which must not change after an answer."""
        question, axis = self.asked()
        return hashlib.sha256(ascii((question.options, axis)).encode()).hexdigest()[:8]

    def asked(self) -> tuple[Question, Axis | None]:
        """Returns the question as it is put to an entrant, with its axis if it is numeric.

        Raises `SourceError` if a field is not as expected.
        """
        own = _Question.read(self.reply)
        background = (self.shared.description or own.description)[:MAX_BACKGROUND_CHARS]
        criteria = _paragraphs(
            self.shared.rules or own.rules, background and f"Background: {background}"
        )
        if not self.title:
            raise changed("title")
        # The entrant is given the time of resolution, not the close of forecasting. That may be
        # within the hour, and would be mistaken for the deadline of the event itself.
        ends = own.scheduled_resolve_time
        if own.type == "binary":
            return Question(self.title, ends, criteria), None
        if own.type == "multiple_choice":
            options = tuple(dict.fromkeys(own.options or ()))
            if len(options) < 2:
                raise changed("options")
            return Question(self.title, ends, criteria, options), None
        axis = own.axis()
        if own.type == "discrete":
            criteria = _paragraphs(criteria, axis.discrete_values())
        scale = axis.scale(own.unit, dated=own.type == "date")
        return Question(self.title, ends, criteria, scale=scale), axis


def questions_in(
    reply: Any, noting: Callable[[str], AbstractContextManager[Any]] = nullcontext
) -> Iterator[Posted]:
    """Yields the questions of one post.

    Each is read within `noting(label)`, which may catch its error so that the rest are still read.
    """
    post = _Post.read(reply)
    for title, entry, shared in post.entries():
        with noting(f"post {post.id}"):
            state = _State.read(entry)
            label = f" ({state.label})" if post.group_of_questions and state.label else ""
            yield Posted(post.id, title + label, state, entry, shared)


def _given(both: _Conditional, outcome: str) -> _Wording:
    child = both.condition_child
    return _Wording(
        title=f'If "{both.condition.title}" resolves {outcome}: {child.title}',
        description=child.description,
        resolution_criteria=_paragraphs(
            f"Suppose that the condition resolves {outcome}; otherwise this is annulled.",
            f"The condition: {both.condition.rules}",
            f"The question: {child.rules}",
        ),
    )


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts)))
