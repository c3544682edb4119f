"""A provider's own web search: how each is asked for it, and how each reports it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# Used where LiteLLM's price list has no figure.
USD_PER_SEARCH = {"anthropic": 0.01, "openai": 0.01, "gemini": 0.014, "xai": 0.005}
CAPPED = ("anthropic", "openai")
# What a search finds is billed as input, beside its fee.
TOKENS_PER_SEARCH = 5000
Json = dict[str, Any]
# The keys under which providers give a reply's citations, or the searches that they bill.
_SIGNS = {
    *("annotations", "citations", "search_results", "groundingChunks", "webSearchQueries"),
    *("web_search_requests", "web_search_calls", "num_search_queries", "num_sources_used"),
}


@dataclass(frozen=True)
class WebSearch:
    """A request for a provider's own search. Only the providers in CAPPED heed `limit`."""

    provider: str
    limit: int
    usd_each: float

    @property
    def uses_responses_api(self) -> bool:
        """Returns whether to use the Responses API, since a chat call would lose the searches."""
        return self.provider in ("openai", "xai")


def chat_arguments(search: WebSearch) -> Json:
    if search.provider == "anthropic":
        # `web_search_options` knows three sizes, not a number.
        tool = {"type": "web_search_20250305", "name": "web_search", "max_uses": search.limit}
        return {"tools": [tool]}
    return {"web_search_options": {}}


def responses_arguments(search: WebSearch, chat: Mapping[str, Any]) -> Json:
    """Returns the arguments of a chat call, renamed for `litellm.responses`."""
    arguments = {**chat, "tools": [{"type": "web_search"}]}
    arguments["max_output_tokens"] = arguments.pop("max_tokens")
    if effort := arguments.pop("reasoning_effort", None):
        arguments["reasoning"] = {"effort": effort}
    if form := arguments.pop("response_format", None):
        arguments["text"] = {"format": {"type": form["type"], **form.get("json_schema", {})}}
    if search.provider == "openai":
        arguments |= {"max_tool_calls": search.limit, "include": ["web_search_call.action.sources"]}
    return arguments


def report(calls: Iterable[Json], cited: Iterable[Json], usage: Mapping[str, Any]) -> Json:
    """Returns what a provider's search did: its queries, sources, citations and billed count."""
    actions = [call.get("action") or {} for call in calls]
    searches = [
        {
            "query": action.get("query") or "; ".join(action.get("queries") or ()),
            "results": _links(action.get("sources") or ()),
        }
        for action in actions
        if action.get("type", "search") == "search"
    ]
    stated = (
        (usage.get("server_tool_use") or {}).get("web_search_requests")
        or (usage.get("prompt_tokens_details") or {}).get("web_search_requests")
        or (usage.get("server_side_tool_usage_details") or {}).get("web_search_calls")
    )
    return {"searches": searches, "cited": _links(cited), "search_count": stated or len(searches)}


def chat_report(response: Any) -> Json:
    own = getattr(response.choices[0].message, "provider_specific_fields", None) or {}
    calls = [c if isinstance(c, dict) else c.model_dump() for c in own.get("web_search_calls", ())]
    grounds = getattr(response, "vertex_ai_grounding_metadata", None) or ()
    cited = [chunk.get("web", {}) for each in grounds for chunk in each.get("groundingChunks", ())]
    return report(calls, cited, response.usage.model_dump())


def shows_in(body: Any) -> bool:
    """Returns whether a provider's reply has citations or a search fee, asked for or not."""
    waiting = [body]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            if any(value.get(sign) for sign in _SIGNS):
                return True
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
    return False


def _links(sources: Iterable[Json]) -> list[Json]:
    titles = {each.get("url") or each.get("uri"): each.get("title") for each in sources}
    return [{"url": url, "title": title or ""} for url, title in titles.items() if url]
