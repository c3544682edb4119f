"""Builds the arena's board, with each model's scores and costs and two further analyses.

*Confidence* asks whether a model scores higher where it says that it is surer. *Herding* finds the
fields (the things to predict, such as revenue) that all the models missed in the same direction.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from modelrank.arena.catalysts import Value
from modelrank.arena.record import FAILED, ArenaQuestion, EventResult, ModelEntry
from modelrank.arena.standings import (
    ArenaStanding,
    Pair,
    pairs,
    ratio_interval,
    scored_events,
    shared_events,
    standings,
)
from modelrank.router import spend

HERD_FROM = 3
BAND = 20
Part = tuple[EventResult, ModelEntry]


@dataclass(frozen=True)
class ArenaRow(ArenaStanding):
    """One model's line on the board: its standing, with its failures, speed and cost.

    `failed` counts the resolved events on which it scored 0 for lack of a valid answer. Time,
    tokens and searches are means over the answered events that were not cancelled. `cost_usd`
    covers every event that the model was asked about.
    """

    model_id: int
    failed: int
    answered_score: float | None
    pending: int
    avg_seconds: float | None
    avg_tokens: float | None
    avg_searches: float | None
    cost_usd: float | None
    usd_per_event: float | None


@dataclass(frozen=True)
class Band:
    """The mean confidence and score of the predicted values in one range of confidence.

    `fields` counts those values.
    """

    confidence: float
    score: float
    fields: int


@dataclass(frozen=True)
class Confidence:
    """How one model's scores on single predicted values relate to the confidence that it stated.

    `slope` is the points of score that go with one more point of confidence.
    """

    model: str
    model_id: int
    fields: int
    confidence: float
    score: float
    slope: float | None
    interval: tuple[float, float] | None
    bands: list[Band]

    @property
    def verdict(self) -> str:
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return "not shown"
        return "yes" if self.interval[0] > 0 else "backwards"


@dataclass(frozen=True)
class Herd:
    """A value, such as a company's revenue, that every model missed in the same way.

    `side` says how: all too high, all too low, or all with the same wrong choice.
    """

    event: str
    title: str
    field: str
    unit: str | None
    models: int
    side: str
    median: Value
    actual: Value


@dataclass(frozen=True)
class Herding:
    """The values that every model mispredicted in the same way (`herds`), with counts to compare.

    `by_chance` is how many numeric fields would be missed so if each model were high or low at
    random.
    """

    fields: int
    numeric_fields: int
    numeric_herds: int
    by_chance: float
    herds: list[Herd]


@dataclass(frozen=True)
class ArenaBoard:
    events: int
    resolved: int
    shared_events: int
    models: list[ArenaRow]
    pairs: list[Pair]
    confidence: list[Confidence]
    herding: Herding


def of_type(results: Iterable[EventResult], wanted: str | None) -> list[EventResult]:
    """Returns the results of the wanted event type, or all. "macro" includes "macro/fomc"."""
    name = (wanted or "").strip().lower()
    return [r for r in results if not name or name in (r.type, *r.type.split("/"))]


def board(results: Sequence[EventResult]) -> ArenaBoard:
    parts: dict[str, list[Part]] = defaultdict(list)
    for result in results:
        for entry in result.predictions:
            parts[entry.model].append((result, entry))
    scores = {
        model: {result.id: entry.score for result, entry in own if entry.score is not None}
        for model, own in parts.items()
    }
    rows = [_row(standing, parts[standing.model]) for standing in standings(scores)]
    return ArenaBoard(
        events=sum(result.status != "cancelled" for result in results),
        resolved=len(scored_events(scores)),
        shared_events=len(shared_events(scores)),
        models=rows,
        pairs=pairs(scores, [row.model for row in rows]),
        confidence=[found for row in rows if (found := _confidence(parts[row.model]))],
        herding=herding(results),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _row(standing: ArenaStanding, parts: list[Part]) -> ArenaRow:
    entries = [entry for _, entry in parts]
    answered = [e for r, e in parts if e.status == "ok" and r.status != "cancelled"]
    cost = spend.total(entry.cost_usd for entry in entries)
    billed = sum(bool(entry.cost_usd or entry.seconds) for entry in entries)
    return ArenaRow(
        **vars(standing),
        model_id=entries[0].model_id,
        failed=sum(entry.status in FAILED and entry.score is not None for entry in entries),
        answered_score=_mean(entry.score for entry in answered),
        pending=sum(r.status in ("upcoming", "awaiting") and e.status == "ok" for r, e in parts),
        avg_seconds=_mean(entry.seconds for entry in answered),
        avg_tokens=_mean(entry.tokens for entry in answered),
        avg_searches=_mean(entry.searches for entry in answered),
        cost_usd=cost,
        usd_per_event=cost / billed if cost is not None and billed else None,
    )


def _confidence(parts: list[Part]) -> Confidence | None:
    """Fits a line through one model's scores and confidences. Returns None without a score."""
    cases = [
        (number, answer.confidence, answer.score)
        for number, (_, entry) in enumerate(parts)
        for answer in entry.answers
        if answer.confidence is not None and answer.score is not None
    ]
    if not cases:
        return None
    event, said, score = np.array(cases).T
    spread = said - said.mean()
    above = spread * (score - score.mean())
    below = spread**2
    varies = said.min() < said.max()
    band = np.minimum(said // BAND, 100 // BAND - 1)
    within = [band == each for each in np.unique(band)]
    interval = None
    if varies:
        # This is the steepest slope possible: every answer given with more than the mean confidence
        # scores 100, and every other scores 0.
        steepest = float(100 * spread[spread > 0].sum() / below.sum())
        interval = ratio_interval(above, below, event, steepest)
    return Confidence(
        model=parts[0][1].model,
        model_id=parts[0][1].model_id,
        fields=len(cases),
        confidence=float(said.mean()),
        score=float(score.mean()),
        slope=float(above.sum() / below.sum()) if varies else None,
        interval=interval,
        bands=[Band(float(said[i].mean()), float(score[i].mean()), int(i.sum())) for i in within],
    )


def herding(results: Sequence[EventResult]) -> Herding:
    """Finds the fields that every model missed in the same way, newest event first.

    Only scored fields that at least three models answered are considered.
    """
    herds = []
    fields = 0
    numeric_fields = 0
    chance = 0.0
    for result in reversed(results):
        for place, question in enumerate(result.fields):
            answers = [entry.answers[place] for entry in result.predictions]
            said = [a.predicted for a in answers if a.predicted is not None and a.score is not None]
            if len(said) < HERD_FROM or question.actual is None:
                continue
            fields += 1
            if question.scale is not None:
                numeric_fields += 1
                chance += 2 * 0.5 ** len(said)
            if found := _common_miss(question, question.actual, said):
                named = result.id, result.title, question.name, question.unit
                herds.append(Herd(*named, len(said), *found, question.actual))
    numeric_herds = sum(herd.unit is not None for herd in herds)
    return Herding(fields, numeric_fields, numeric_herds, chance, herds)


def _common_miss(
    question: ArenaQuestion, actual: Value, said: list[Value]
) -> tuple[str, Value] | None:
    """Returns the way in which all the predictions missed, with their median or shared choice.

    The way is "high", "low" or "same choice". The result is None if they did not all miss alike.
    """
    if question.scale is None:
        all_agree = len(set(said)) == 1
        return ("same choice", said[0]) if all_agree and said[0] != actual else None
    numbers = [float(value) for value in said]
    if min(numbers) <= float(actual) <= max(numbers):
        return None
    return "high" if numbers[0] > float(actual) else "low", median(numbers)
