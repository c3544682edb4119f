"""Reads back from stored calls how an answer was made: each model's part, searches and pages."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from modelrank.display.formats import percent
from modelrank.forms.form import Json
from modelrank.ledger.tables import Call
from modelrank.router import spend

_TOOLS = {"search": "Search", "read_page": "Page", "data_series": "Series"}


@dataclass(frozen=True)
class MemberAnswer:
    """One member's answer within an ensemble's attempt.

    `forecasts` are in the shape that a service sends. The cost includes the member's searches.
    """

    number: int
    model: str
    status: str
    error: str | None
    forecasts: list[Json]
    cost_usd: float | None


@dataclass(frozen=True)
class Lookup:
    """One use of a tool. Each of the `results` has a title, a url and text."""

    member: int | None
    kind: str
    query: str
    results: list[Json]
    error: str | None
    cost_usd: float | None


@dataclass(frozen=True)
class Parts:
    """The parts of one answer: what each of its models said, and each use of a tool.

    `numbers` holds, by the key of each call, the number of the member that made it.
    """

    members: list[MemberAnswer]
    lookups: list[Lookup]
    numbers: dict[str, int]


@dataclass(frozen=True)
class PanelParts:
    """The cost and parts of an ensemble's or a researcher's answer, given only for comparison."""

    model_id: int
    cost_usd: float | None
    parts: Parts


def parts_of(calls: Sequence[Call], costs: spend.Costs) -> Parts:
    """Returns the members and lookups in an attempt's calls. A plain model has neither."""
    endings = [call for call in calls if "members" in call.detail]
    kept = endings[-1].detail["members"] if endings else []
    members = []
    numbers: dict[str, int] = {}
    for number, member in enumerate(kept, 1):
        own = under(member["key"], calls)
        numbers |= {call.key: number for call in own}
        said = member["status"], member["error"], member.get("forecasts", [])
        members.append(MemberAnswer(number, member["model"], *said, costs.of(own)))
    lookups = [_lookup(call, numbers.get(call.key), costs) for call in calls if tool_of(call)]
    return Parts(members, lookups, numbers)


def on_panel(calls: Sequence[Call], costs: spend.Costs) -> list[PanelParts]:
    """Returns the parts of each ensemble's or researcher's answer that was given for comparison.

    `calls` are all the calls of one turn of a strategy. The answer that was traded on is left out.
    """
    endings = [call for call in calls if call.purpose == "panel" and "members" in call.detail]
    attempts = {call.model_id or 0: under(call.key, calls) for call in endings}
    return [
        PanelParts(key, costs.of(own), parts_of(own, costs))
        for key, own in sorted(attempts.items())
    ]


def under(key: str, calls: Sequence[Call]) -> list[Call]:
    """Returns those of the calls that were made under this key."""
    return [call for call in calls if f"{call.key}/".startswith(f"{key}/")]


def tool_of(call: Call) -> str | None:
    return _TOOLS.get(call.detail.get("tool", ""))


def is_talk(call: Call) -> bool:
    """Returns whether the row is a request to a model or a service.

    The other rows are uses of tools, and free rows that only hold an entrant's final answer.
    """
    return call.cost_source != spend.FREE and not tool_of(call)


def written(forecast: Json) -> str:
    """Returns a forecast's probability or percentiles as text, with the original if corrected."""
    if "said" in forecast and percent(forecast["said"]) != percent(forecast["probability"]):
        return f"{percent(forecast['probability'])}, mended from {percent(forecast['said'])}"
    if "probability" in forecast:
        return percent(forecast["probability"])
    return ", ".join(f"{name} {value}" for name, value in forecast["percentiles"].items())


def _lookup(call: Call, member: int | None, costs: spend.Costs) -> Lookup:
    found = json.loads(call.reply or "")
    kind = _TOOLS[found["tool"]]
    return Lookup(member, kind, found["query"], found["results"], call.error, costs[call.id])
