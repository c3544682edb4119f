"""Defines the tools that a model can be offered, and one of them: a web search through Exa."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from modelrank.entrants.entrant import Attempt
from modelrank.evidence.cache import DATE_UNKNOWN, Item
from modelrank.evidence.sources import ask_exa_in_turn
from modelrank.feeds.http import SourceError
from modelrank.feeds.news import Article
from modelrank.forms.form import Json
from modelrank.ledger.tables import Call

MAX_QUERY_CHARS = 300
MAX_RESULTS = 10
TEXT_CHARS = 700
_SEARCH = "Search the web. Gives pages with their date and the start of their text."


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


def usage(tools: Sequence[Tool]) -> str:
    """Returns a reminder of the tools, for a model whose tool call could not be read."""
    if len(tools) == 1:
        return f'The only tool is "{tools[0].name}", and it takes {{"query": "some words"}}.'
    each = ", ".join(f'"{tool.name}" with {{"{tool.argument}": "..."}}' for tool in tools)
    return f"The tools are: {each}."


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


def shown(found: Json, most_bytes: int | None) -> str:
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
