"""One model's research on one brief: rounds of searching, then its answer.

Every call and search has a key, and none is bought twice, so work that was cut off is simply
started again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

from modelrank.config.models import ModelSettings
from modelrank.entrants import search_tool
from modelrank.entrants.entrant import Attempt, Brief
from modelrank.entrants.research_setup import OWN_TOOLS, Setup, without_refused
from modelrank.forms.form import Json, repair
from modelrank.router.failures import Fault
from modelrank.router.prices import message_tokens
from modelrank.router.reply import is_paused_turn
from modelrank.router.request import Answer, Message, Request
from modelrank.router.web_search import WebSearch

CLOSING = "Your research is over: there are no more searches. Answer now with what you have."
# What a provider needs back to go on with its own turn, such as signed reasoning.
REPLAYED = (
    "tool_calls",
    "thinking_blocks",
    "reasoning_content",
    "reasoning_items",
    "provider_specific_fields",
)
SPARE_TOKENS = 600
T = TypeVar("T")


@dataclass
class Trail:
    """The setup of one research and its searches so far, which a caller may store to resume it."""

    setup: Setup
    keys: list[str] = field(default_factory=list)
    searches: list[Json] = field(default_factory=list)
    count: int = 0


@dataclass
class Research(Generic[T]):
    """One model's work on one brief, in which it may search before it answers.

    `checkpoint` is called before and after anything is bought, and may raise to stop the research.
    """

    brief: Brief[T]
    attempt: Attempt
    model: ModelSettings
    max_searches: int
    max_rounds: int
    trail: Trail
    checkpoint: Callable[[], None] = lambda: None
    tools: search_tool.Tools = field(default_factory=search_tool.ExaSearch)
    # Text that tells the model to research. It is added to a prompt that does not say so itself.
    invitation: str = ""

    def answer(self) -> Answer[T]:
        """Returns the model's answer, going without any part of its setup that it refuses."""
        settings = self.attempt.router.settings
        answer = self._run()
        while lesser := without_refused(self.trail.setup, answer.faults, settings):
            # A refusal in mid-research starts it anew, but the searches made so far stay spent.
            self.trail.setup = lesser
            answer = self._run()
        return answer

    @property
    def _left(self) -> int:
        return self.max_searches - self.trail.count

    def _key(self, step: object) -> str:
        return f"{self.attempt.key}/{self.trail.setup.tag}/{step}"

    def _run(self) -> Answer[T]:
        talk = self.brief.messages()
        if self.invitation:
            talk[-1]["content"] += f"\n\n{self.invitation}"
        answer = None
        rounds = 0 if self.trail.setup.search == "none" else self.max_rounds
        for number in range(1, rounds + 1):
            if self._left <= 0:
                break
            latest = self._call(self._searching(number, talk))
            if answer and Fault.REQUEST in latest.faults:
                # The provider rejected the conversation once the model's earlier reply was in it.
                # The request for the final answer starts afresh, so go on to that.
                break
            answer = latest
            self._note_own_searches(number, answer)
            if not _wants_more(answer):
                break
            talk = [*talk, _own_turn(answer)]
            # Providers require a result for every tool call, even for one over the limit.
            for place, use in enumerate(answer.detail.get("tool_calls") or (), 1):
                result = self._search(number, place, use)
                talk.append({"role": "tool", "tool_call_id": use.get("id"), "content": result})
            if not self._fits(talk):
                break
        closing = self._closing(answer.reply if answer and _wants_more(answer) else None)
        if answer is None or _wants_more(answer) or answer.status == "unasked":
            answer = self._call(closing)
        if not answer.needs_repair:
            return answer
        repaired = self._call(repair(closing, answer))
        return answer if repaired.status == "unasked" else repaired

    @cached_property
    def _researching(self) -> Attempt:
        """The attempt with an earlier deadline, which leaves a third of the time for the answer."""
        if self.attempt.deadline is None:
            return self.attempt
        left = self.attempt.deadline - self.attempt.router.clock.now()
        return replace(self.attempt, deadline=self.attempt.deadline - abs(left) / 3)

    def _request(self, step: str, messages: Sequence[Message]) -> Request:
        setup = self.trail.setup
        model = self.model
        if not setup.enforced and model.response_format == "json_schema":
            model = model.model_copy(update={"response_format": "none"})
        options = {} if setup.reasoning == "none" else {"reasoning_effort": setup.reasoning}
        request = self.attempt.request(model, messages, self.brief.form())
        # A provider may refuse a schema only when a tool is sent too. So the router, which would
        # remember that for every later call, loosens the format only for OWN_TOOLS. For other
        # searches, `answer` drops the schema for this research alone.
        steps_down = setup.search == OWN_TOOLS
        return replace(request, key=self._key(step), options=options, steps_down=steps_down)

    def _searching(self, number: int, talk: list[Message]) -> Request:
        request = self._request(str(number), talk)
        if self.trail.setup.search == OWN_TOOLS:
            # A local server that is held to a schema can never call a tool.
            request = replace(request, schema=None, deadline=self._researching.deadline)
        if self.trail.setup.search != "provider":
            tools = [tool.declared() for tool in self.tools.offered]
            return replace(request, options={**request.options, "tools": tools})
        own = WebSearch(self.trail.setup.provider, self._left, self.trail.setup.usd_per_search)
        return replace(request, search=own)

    def _closing(self, last_words: str | None) -> Request:
        """Returns the request for the final answer, with the searches' results as text.

        It is a fresh conversation with no tools, since a model may ignore being told not to use
        one.
        """
        if self.trail.setup.search == "none" and not self.trail.count:
            return self._request("answer", self.brief.messages())
        made = [each for each in self.trail.searches if each["query"] is not None]
        found = [search_tool.shown(each, self._room) for each in made]
        parts = ["Your searches:", *found] if found else []
        parts += ["Your notes:", last_words[: self._room]] if last_words else []
        ask = {"role": "user", "content": "\n".join([*parts, CLOSING])}
        return self._request("answer", [*self.brief.messages(), ask])

    def _call(self, request: Request) -> Answer[T]:
        self._spending(request.key)
        return self.attempt.router.call(request, self.brief.form().read)

    def _spending(self, key: str) -> None:
        if key not in self.trail.keys:
            self.trail.keys.append(key)
        self.checkpoint()

    def _note_own_searches(self, number: int, answer: Answer[T]) -> None:
        self.trail.count += answer.detail.get("search_count", 0)
        key = self._key(number)
        found = list(answer.detail.get("searches", ()))
        if cited := answer.detail.get("cited"):
            found.append({"query": None, "results": cited})
        if not any(each["key"] == key for each in self.trail.searches):
            self.trail.searches += [{"key": key, "round": number, **each} for each in found]

    def _search(self, number: int, place: int, call: Json) -> str:
        offered = self.tools.offered
        asked = [(tool.name, query) for tool in offered if (query := tool.query_of(call))]
        if not asked:
            return search_tool.usage(offered)
        if self._left <= 0:
            return "Not searched: the limit is reached."
        key = self._key(f"{number}/search-{place}")
        found = next((each for each in self.trail.searches if each["key"] == key), None)
        if found is None:
            self._spending(key)
            result = self.tools.use(self._researching, key, *asked[0])
            found = {"key": key, "round": number, **result}
            self.trail.searches.append(found)
        self.trail.count += 1
        self.checkpoint()
        return search_tool.shown(found, self._room)

    @cached_property
    def _room(self) -> int | None:
        """The bytes that each search may take for all to fit the context window, or None if any."""
        if self.model.window is None:
            return None
        used = message_tokens(self.brief.messages()) + self.model.output_limit + SPARE_TOKENS
        shares = self.max_searches + 1
        return max(0, int(2.5 * (self.model.window - used) / shares))

    def _fits(self, talk: list[Message]) -> bool:
        window = self.model.window
        return window is None or message_tokens(talk) + self.model.output_limit <= window


def _own_turn(answer: Answer[T]) -> Message:
    """Returns the model's reply as a message to send back to it."""
    said = {name: answer.detail[name] for name in REPLAYED if answer.detail.get(name)}
    if details := said.get("provider_specific_fields", {}).get("reasoning_details"):
        # OpenRouter wants these on the message itself, and not where LiteLLM has filed them.
        del said["provider_specific_fields"]
        said["reasoning_details"] = details
    return {"role": "assistant", "content": answer.reply or None, **said}


def _wants_more(answer: Answer[T]) -> bool:
    """Returns whether the model stopped to use a tool. The status is "hold" for a pass too."""
    has_stopped = is_paused_turn(answer.detail) or answer.detail.get("tool_calls")
    return answer.status == "hold" and bool(has_stopped)
