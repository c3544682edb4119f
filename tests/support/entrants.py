"""Members of an ensemble, and a model that researches, on a loopback server."""

import json

from tests.support.models import completion, forecasting

VIEWS = {"a": 60, "b": 70, "c": 90}
CALL_USD = 0.0014


def own_view(body):
    return forecasting(VIEWS[body["model"]])(body)


def members(model, **more):
    model.behaviour = own_view
    return [model.entry(name, **{"compete": False, "attempts": 1} | more) for name in VIEWS]


def trio(**more):
    return {"name": "trio", "models": list(VIEWS), **more}


def scout(**more):
    return {"name": "scout", "models": ["a"], "research": True, **more}


def using(tool, **arguments):
    """A reply that stops to use a tool."""
    reply = completion(None)
    function = {"name": tool, "arguments": json.dumps(arguments)}
    choice = reply.body["choices"][0]
    choice["message"]["tool_calls"] = [{"id": "use", "type": "function", "function": function}]
    choice["finish_reason"] = "tool_calls"
    return reply


def found_in(body):
    """What the tools have given so far."""
    return [x["content"] for x in body["messages"] if x["role"] == "tool"]


def researching(*steps):
    """A behaviour that takes these steps, one a turn, and then answers 80%."""

    def answer(body):
        done = len(found_in(body))
        return steps[done] if "tools" in body and done < len(steps) else forecasting(80)(body)

    return answer
