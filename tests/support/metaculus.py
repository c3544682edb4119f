"""Metaculus on loopback, as strict as its source."""

import copy
import json
import re
from datetime import timedelta
from itertools import pairwise

import numpy as np

from modelrank.config.clock import iso
from tests.support.server import Response
from tests.support.venues import STALE_SECONDS, Loopback, Refusal

TOKEN = "metaculus-token-0123456789"
ME = 7
FIELDS = {"binary": "probability_yes", "multiple_choice": "probability_yes_per_category"}
ANSWERS = {"probability_yes", "probability_yes_per_category", "continuous_cdf"}


def fault_of(question, forecast):
    """Why the venue would refuse this forecast, if it would."""
    field = FIELDS.get(question["type"], "continuous_cdf")
    if {name for name in ANSWERS if forecast.get(name) is not None} != {field}:
        return f"Only {field} should be set"
    if unknown := forecast.keys() - ANSWERS - {"question", "end_time"}:
        return f"Unknown fields: {unknown}"
    value = forecast[field]
    if field == "continuous_cdf":
        return _cdf_fault(question, value)
    chances = [value] if question["type"] == "binary" else list(value.values())
    if not all(0.001 <= chance <= 0.999 for chance in chances):
        return "Probabilities should be between 0.001 and 0.999"
    if question["type"] == "multiple_choice":
        if set(value) != set(question["options"]):
            return "Forecast must reflect current options"
        if not np.isclose(sum(chances), 1):
            return "Forecast values must sum to 1.0"
    return None


def _cdf_fault(question, values):
    n = question.get("inbound_outcome_count") or 200
    cdf = np.round(values, 10).tolist()
    steps = [round(after - before, 9) for before, after in pairwise(cdf)]
    rules = {
        f"must have {n + 1} values": len(cdf) == n + 1,
        "must be increasing by the least step": all(x >= round(0.01 / n, 9) for x in steps),
        "must increase by no more than the greatest step": all(x <= 0.2 * 200 / n for x in steps),
        "at lower bound": cdf[0] >= 0.001 if question["open_lower_bound"] else cdf[0] == 0,
        "at upper bound": cdf[-1] <= 0.999 if question["open_upper_bound"] else cdf[-1] == 1,
    }
    broken = [rule for rule, holds in rules.items() if not holds]
    return "CDF Invalid:\n" + "\n".join(broken) if broken else None


def ranged(low, high, zero=None, *, below=False, above=False, steps=None):
    return {
        "scaling": {"range_min": low, "range_max": high, "zero_point": zero},
        "open_lower_bound": below,
        "open_upper_bound": above,
        "inbound_outcome_count": steps,
    }


def questions_in(post):
    if group := post.get("group_of_questions"):
        return group["questions"]
    if both := post.get("conditional"):
        return [both["question_yes"], both["question_no"]]
    return [post["question"]] if "question" in post else []


def answering(body):
    """A model's behaviour: it fills in whatever schema it is given."""

    def filled(name, schema):
        if schema["type"] == "object":
            return {key: filled(key, inner) for key, inner in schema["properties"].items()}
        if re.fullmatch(r"p\d+", name):
            level = int(name[1:])
            return f"2026-{2 + level // 10:02}-01" if schema["type"] == "string" else level
        return {"reason": "Bees say so.", "o1": 0, "o2": 30}.get(name, 70)

    return json.dumps(filled("", body["response_format"]["json_schema"]["schema"]))


class MetaculusVenue(Loopback):
    def __init__(self, clock):
        super().__init__(clock)
        self.posts = {}
        self.forecasts = []
        self.comments = []
        self.scores = {}
        self._questions = 1000

    def table(self, **more):
        given = {"url": f"{self.url}/api", "entrant": "a", "tournaments": ["cup"], "submit": True}
        return given | {"requests_per_second": 1e6} | more

    def question(self, kind="binary", hours=1, **more):
        self._questions += 1
        closes = iso(self.clock.now() + timedelta(hours=hours))
        return {
            "id": self._questions,
            "type": kind,
            "title": "",
            "status": "open",
            "scheduled_close_time": closes,
            "actual_close_time": closes,
            "scheduled_resolve_time": "2027-01-01T00:00:00Z",
            "resolution_criteria": "By the hive's count.",
            "fine_print": None,
            "resolution": None,
        } | more

    def post(self, title="Will the quokka swim?", **content):
        number = len(self.posts) + 1
        self.posts[number] = {"id": number, "title": title} | (
            content or {"question": self.question()}
        )
        return self.posts[number]

    def route(self, request):
        if request.headers.get("authorization") != f"Token {TOKEN}":
            raise Refusal(403, {"detail": "Invalid token."})
        query = request.query
        match request.method, request.path.split("/")[2:]:
            case "GET", ["users", "me", ""]:
                return {"id": ME, "username": "our-bot", "is_bot": True}
            case "GET", ["posts", ""]:
                return self._page(self._posts(query), query)
            case "GET", ["posts", number, ""] if int(number) in self.posts:
                return self._shown(self.posts[int(number)], query)
            case "GET", ["comments", ""]:
                asked = query["author"] == [str(ME)] and query.get("is_private") == ["true"]
                seen = [
                    x for x in self._seen(self.comments) if [str(x["on_post"])] == query["post"]
                ]
                return self._page(seen if asked else [], query)
            case "POST", ["questions", "forecast", ""]:
                return self._forecast(request.json)
            case "POST", ["comments", "create", ""]:
                return self._comment(request.json)
        raise Refusal(404, {"detail": "Not found."})

    def _seen(self, rows):
        seen_at = iso(self.clock.now() - timedelta(seconds=STALE_SECONDS))
        return [row for row in rows if row["time"] <= seen_at]

    def _page(self, rows, query):
        limit = min(int(query.get("limit", [20])[0]), 100)
        offset = int(query.get("offset", [0])[0])
        return {"next": f"{self.url}/more", "previous": None, "results": rows[offset:][:limit]}

    def _status(self, question):
        over = question.get("scheduled_close_time", "9") <= iso(self.clock.now())
        return "closed" if over and question["status"] == "open" else question["status"]

    def _posts(self, query):
        if query.get("tournaments", ["cup"]) != ["cup"]:
            raise Refusal(400, {"tournaments": ["Tournament with id or slug does not exist"]})
        posts = [x for x in self.posts.values() if str(x["id"]) in query.get("ids", [str(x["id"])])]
        if wanted := set(query.get("statuses", ())):
            posts = [x for x in posts if wanted & set(map(self._status, questions_in(x)) or ())]
        if query["order_by"] == ["-open_time"]:
            posts.reverse()
        return [self._shown(post, query) for post in posts]

    def _shown(self, post, query):
        post = copy.deepcopy(post)
        for question in questions_in(post):
            question["status"] = self._status(question)
            question.pop("my_forecasts", None)
            if query.get("with_cp") == ["true"]:
                mine = [x for x in self._seen(self.forecasts) if x["question"] == question["id"]]
                scores = self.scores.get(question["id"], {})
                question["my_forecasts"] = {"latest": (mine or [None])[-1], "score_data": scores}
        return post

    def _forecast(self, forecasts):
        if not isinstance(forecasts, list):
            raise Refusal(400, {"non_field_errors": ["Expected a list of items."]})
        known = {x["id"]: x for post in self.posts.values() for x in questions_in(post)}
        for forecast in forecasts:
            question = known[forecast["question"]]
            fault = fault_of(question, forecast)
            if forecast.get("end_time", "9") <= iso(self.clock.now()):
                fault = "End time must be in the future"
            if fault:
                raise Refusal(400, {"non_field_errors": [{"non_field_errors": [fault]}]})
            if self._status(question) != "open":
                closed = f"Question {question['id']} is already closed to forecasting !"
                raise Refusal(405, {"error": closed})
        self.forecasts += [x | {"time": iso(self.clock.now())} for x in forecasts]
        return Response({}, 201)

    def _comment(self, body):
        known = {"on_post", "text", "is_private", "included_forecast"}
        if body.keys() - known or body.get("on_post") not in self.posts or not body.get("text"):
            raise Refusal(400, {"on_post": ["Invalid comment."]})
        if body.get("is_private") is not True:
            raise Refusal(403, {"detail": "Bots cannot post public comments."})
        self.comments.append(body | {"id": len(self.comments), "time": iso(self.clock.now())})
        return Response(self.comments[-1], 201)
