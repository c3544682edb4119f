"""Runs one model's research on one brief: rounds of using tools, and then its answer.

Start with `Research`. Its default tool is a web search through Exa, and `web_researcher.py` has
others. Every call and search has a key, and none is bought twice, so work that was cut off is
simply started again.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from modelrank.config.models import ModelSettings
from modelrank.entrants.entrant import Attempt, Brief
from modelrank.entrants.research_setup import OWN_TOOLS, Setup, without_refused
from modelrank.evidence.cache import DATE_UNKNOWN, Item
from modelrank.evidence.sources import ask_exa_in_turn
from modelrank.feeds.http import SourceError
from modelrank.feeds.news import Article
from modelrank.forms.form import Json, repair
from modelrank.ledger.tables import Call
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
MAX_QUERY_CHARS = 300
MAX_RESULTS = 10
TEXT_CHARS = 700
_SEARCH = "Search the web. Gives pages with their date and the start of their text."
T = TypeVar("T")


@dataclass(frozen=True)
class Tool:
    """A tool that a model may call. It takes one argument, which is text."""

    name: str
    argument: str
    description: str
    max_chars: int = MAX_QUERY_CHARS

    def declared(self) -> Json:
        parameters = {
            "type": "object",
            "properties": {self.argument: {"type": "string"}},
            "required": [self.argument],
        }
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}

    def query_of(self, tool_call: Mapping[str, Any]) -> str | None:
        """Returns the call's argument, or None if it is not a well-formed call of this tool."""
        try:
            query = json.loads(tool_call["function"]["arguments"])[self.argument]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        if tool_call["function"].get("name") != self.name or not isinstance(query, str):
            return None
        words = query.replace("\0", " ").split()
        return " ".join(words)[: self.max_chars].encode(errors="replace").decode() or None


class Tools(Protocol):
    @property
    def offered(self) -> Sequence[Tool]: ...

    def use(self, attempt: Attempt, key: str, tool: str, query: str) -> Json:
        """Returns the "query" and its "results", with an "error" on failure. Raises OverBudget."""


class ExaSearch:
    offered = (Tool("search", "query", _SEARCH),)

    def use(self, attempt: Attempt, key: str, tool: str, query: str) -> Json:
        router = attempt.router

        def send(call: Call) -> None:
            page = ask_exa_in_turn(router, call, query)
            found: Json = {"query": query, "results": []}
            if isinstance(page, SourceError):
                found["error"] = page.reason
            else:
                found["results"] = [result_of(article) for article in page.articles[:MAX_RESULTS]]
            call.reply = json.dumps(found)

        price = router.settings.evidence.exa.usd_per_search
        call = router.pay(replace(attempt.expense(), key=key, usd=price), send)
        if call.reply is None:
            return {"query": query, "results": [], "error": call.error or "its results were lost"}
        return dict(json.loads(call.reply))


def result_of(found: Item | Article, text_chars: int | None = TEXT_CHARS) -> Json:
    published = found.date if isinstance(found, Item) else found.published
    return {
        "title": found.title,
        "url": found.url,
        "published": published.date().isoformat() if published else DATE_UNKNOWN,
        "text": found.text[:text_chars],
    }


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
    tools: Tools = field(default_factory=ExaSearch)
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
        """Returns the attempt with an earlier deadline, leaving a third of the time to answer."""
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
        found = [_shown(each, self._room) for each in made]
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
            return _usage(offered)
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
        return _shown(found, self._room)

    @cached_property
    def _room(self) -> int | None:
        """Returns how many bytes each search's results may take, so that all fit in the prompt.

        It is None if the size of the model's context window is unknown.
        """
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
    """Returns whether the model stopped to use a tool.

    Its status is then "hold", but so is that of a model that declined to forecast.
    """
    has_stopped = is_paused_turn(answer.detail) or answer.detail.get("tool_calls")
    return answer.status == "hold" and bool(has_stopped)


def _usage(tools: Sequence[Tool]) -> str:
    """Returns a reminder of the tools, for a model whose tool call could not be read."""
    if len(tools) == 1:
        return f'The only tool is "{tools[0].name}", and it takes {{"query": "some words"}}.'
    each = ", ".join(f'"{tool.name}" with {{"{tool.argument}": "..."}}' for tool in tools)
    return f"The tools are: {each}."


def _shown(found: Json, most_bytes: int | None) -> str:
    """Returns a search's results as JSON, so that a page's text cannot pass for ours.

    They are cut to `most_bytes`, starting from the last result.
    """
    if error := found.get("error"):
        what = found.get("tool", "the search")
        return json.dumps({"query": found["query"], "error": f"{what} failed: {error}"})
    results = list(found["results"])
    while True:
        text = json.dumps({"query": found["query"], "results": results}, ensure_ascii=False)
        if most_bytes is None or len(text.encode(errors="replace")) <= most_bytes or not results:
            return text
        last = results.pop()
        if len(last.get("text", "")) > 100:
            results.append(last | {"text": last["text"][: len(last["text"]) // 2]})
