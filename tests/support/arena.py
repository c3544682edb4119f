"""Loopback models that take part in the arena."""

import json
import re

from tests.support.models import completion

EARNINGS = {
    "revenue": 55.0,
    "eps_gaap": 1.2,
    "eps_adjusted": 1.25,
    "gross_margin": 73.0,
    "revenue_guidance": 60.0,
    "stock_reaction": 2.0,
}
FOMC = {"decision": "CUT", "rate_change": -25, "tone": "NEUTRAL"}


def answer(values=FOMC, confidence=70, rationale="Because.", **changes):
    fields = {k: {"value": v, "confidence": confidence} for k, v in (values | changes).items()}
    return json.dumps({**fields, "rationale": rationale})


def fields_asked(body):
    schema = json.loads(re.search(r"^Schema: (.*)$", body["messages"][1]["content"], re.M)[1])
    return [name for name in schema["properties"] if name != "rationale"]


def searching(*queries):
    """A reply that calls the search tool."""
    reply = completion(None)
    choice = reply.body["choices"][0]
    choice["finish_reason"] = "tool_calls"
    choice["message"]["reasoning_content"] = "I should look."
    choice["message"]["tool_calls"] = [
        {
            "id": f"call-{query}",
            "type": "function",
            "function": {"name": "search", "arguments": json.dumps({"query": query})},
        }
        for query in queries
    ]
    return reply


def add_meeting(user, title="FOMC", at="2026-01-01T19:00Z", *more):
    return user.run("arena", "add", "fomc", title, "--at", at, *more)


def entries(user, event="fomc"):
    shown = user.run("arena", "show", event, "--json").json
    return {entry["model"]: entry for entry in shown["predictions"]}


def board(user):
    return {row["model"]: row for row in user.run("arena", "board", "--json").json["models"]}
