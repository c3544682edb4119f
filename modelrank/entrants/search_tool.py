"""Exa as a tool that a model calls."""

import json
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from modelrank.entrants.entrant import Attempt
from modelrank.entrants.research_setup import exa_access
from modelrank.evidence.paid import ask_exa
from modelrank.feeds import exa, waiting
from modelrank.feeds.http import SourceError
from modelrank.forms.form import Json

MAX_QUERY_CHARS = 300
TEXT_CHARS = 700
TOOL = {
    "type": "function",
    "function": {
        "name": "search",
        "description": "Search the web. Gives pages with their date and the start of their text.",
        "parameters": {
            "type": "object",
            "properties": {"query": {"type": "string"}},
            "required": ["query"],
        },
    },
}


def query_of(tool_call: Mapping[str, Any]) -> str | None:
    """None if the call is not a well-formed search."""
    try:
        query = json.loads(tool_call["function"]["arguments"])["query"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if tool_call["function"].get("name") != "search" or not isinstance(query, str):
        return None
    return " ".join(query.split())[:MAX_QUERY_CHARS].encode(errors="replace").decode() or None


def search(attempt: Attempt, key: str, query: str) -> Json:
    """A failure is part of the record, and the model is told of it. Raises OverBudget."""
    router = attempt.router
    rules, access = router.settings.evidence.exa, exa_access(router.settings)
    if rules.url is None:
        time.sleep(waiting.book_turn(exa.URL, rules.per_second) or 0)
    try:
        if access is None:
            raise SourceError("Exa is off", reason="no key")
        buy = partial(ask_exa, router, *access, query, None)
        page = router.purchase(key, attempt.purpose, rules.usd_per_search, buy)
    except SourceError as fault:
        page = fault
    if isinstance(page, SourceError):
        return {"query": query, "results": [], "error": page.reason}
    results = [
        {
            "title": article.title,
            "url": article.url,
            "published": article.published and article.published.date().isoformat(),
            "text": article.text[:TEXT_CHARS],
        }
        for article in page.articles[:10]
    ]
    return {"query": query, "results": results}


def shown(found: Json, most_bytes: int | None) -> str:
    """As JSON, so that a page's text cannot pass for ours. Cut to fit, from the last result."""
    if error := found.get("error"):
        return json.dumps({"query": found["query"], "error": f"the search failed: {error}"})
    results = list(found["results"])
    while True:
        text = json.dumps({"query": found["query"], "results": results}, ensure_ascii=False)
        if most_bytes is None or len(text.encode(errors="replace")) <= most_bytes or not results:
            return text
        last = results.pop()
        if len(last.get("text", "")) > 100:
            results.append(last | {"text": last["text"][: len(last["text"]) // 2]})
