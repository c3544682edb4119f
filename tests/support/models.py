"""An OpenAI-compatible model on loopback."""

import json
import re

from tests.support.server import Response, Server


def completion(text, *, tokens=(1000, 100), usage=None, headers=None):
    counts = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    message = {"role": "assistant", "content": text}
    body = {
        "id": "reply",
        "object": "chat.completion",
        "created": 0,
        "model": "loopback",
        "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        "usage": {**counts, "total_tokens": sum(tokens), **(usage or {})},
    }
    return Response(body, headers=headers or {})


def failure(status, message="failed", headers=None):
    return Response({"error": {"message": message}}, status, headers or {})


def markets_in(body):
    """What a wakeup's prompt shows of each market, by its key in the answer."""
    lines = re.findall(r"^(m\d+): (\{.*\})$", body["messages"][1]["content"], re.MULTILINE)
    return {key: json.loads(shown) for key, shown in lines}


def events_in(body):
    lines = re.findall(r"^(e\d+): (\{.*\})$", body["messages"][1]["content"], re.MULTILINE)
    return {key: json.loads(shown) for key, shown in lines}


def price_of(market):
    return float(market["price"].rstrip("%"))


def forecasting(percent, notes="Carry on."):
    """A behaviour that answers every market with `percent`, or with `percent(market, model)`."""

    def answer(body):
        def view(market):
            return percent(market, body["model"]) if callable(percent) else percent

        views = {
            key: {"reason": "Because.", "probability_percent": view(market)}
            for key, market in markets_in(body).items()
        }
        for key, event in events_in(body).items():
            legs = {name: view(event | leg) for name, leg in event["outcomes"].items()}
            views[key] = {"reason": "Because.", "percent_by_outcome": legs}
        return json.dumps({**views, "hold": False, "notes": notes})

    return answer


class ModelServer(Server):
    """`behaviour` takes a request's JSON and returns the reply's text, or a whole Response."""

    def __init__(self, behaviour=None):
        super().__init__(self._answer)
        self.behaviour = behaviour or forecasting(70)

    def _answer(self, request):
        if request.method == "GET":  # `doctor` and a proxy ask for the list of models
            return {"data": []}
        reply = self.behaviour(request.json)
        return reply if isinstance(reply, Response) else completion(reply)

    @property
    def bodies(self):
        return [request.json for request in self.requests if request.body]

    def entry(self, name="small", **more):
        """This server as a [[models]] table. A call costs $0.0014 unless changed.

        A reply may have 4,096 tokens, so that a call reserves little. None gives the default.
        """
        entry = {
            "name": name,
            "model": f"openai/{name}",
            "api_base": f"{self.url}/v1",
            "input_usd_per_million": 1.0,
            "output_usd_per_million": 4.0,
        }
        if "cutoff" not in more:
            entry["released"] = "2000-01-01"  # so that a replay gives its verdicts
        if not more.keys() & {"context_tokens", "tokens_per_second", "local"}:
            entry["max_output_tokens"] = 4096
        return {key: value for key, value in (entry | more).items() if value is not None}
