"""Compares two models, called A and B, on the questions that both were asked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from sqlmodel import Session, col, select

from modelrank.config.errors import ModelRankError, NotFound
from modelrank.config.settings import Settings
from modelrank.leaderboard import slices
from modelrank.leaderboard.answers import NO_PANELS, Answers, PanelRecord
from modelrank.leaderboard.board import span_of
from modelrank.leaderboard.event_answers import EventAnswers, event_lead
from modelrank.leaderboard.facts import from_micros, micros
from modelrank.leaderboard.forecasters import paired_lead
from modelrank.leaderboard.hindsight import why_withheld
from modelrank.ledger import meta, pool
from modelrank.ledger.outcomes import DECIDED
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer, PanelRow
from modelrank.stats.margins import Lead, Tally, lead_between

HISTORY_POINTS = 40
DISAGREEMENTS = 10


@dataclass(frozen=True)
class Gap:
    """Model A's figure less model B's, with its margin of error.

    Both fields are None where there is nothing to compare.
    """

    difference: float | None
    margin: float | None


@dataclass(frozen=True)
class Difference(Gap):
    """A gap between two models, in which `better` names one only if the gap is clear."""

    better: str | None


@dataclass(frozen=True)
class Part:
    """The differences between two models on some of the markets that both answered.

    Each difference is a mean per market.
    """

    markets: int
    groups: int
    skill: Gap
    paper_profit: Gap


@dataclass(frozen=True)
class NamedPart(Part):
    name: str


@dataclass(frozen=True)
class PartUntil(Part):
    time: datetime


@dataclass(frozen=True)
class EventGap(Gap):
    """How much lower model A's Brier score is than B's, on average, on events that both answered.

    An event is one question made of several markets. In the count `events`, the same event on two
    exchanges counts once.
    """

    events: int


@dataclass(frozen=True)
class Said:
    probability: float | None
    reason: str


@dataclass(frozen=True)
class Disagreement:
    """A market on which two models' forecasts differ. `outcome` is None until it is decided."""

    market: str
    question: str
    price: float
    outcome: str | None
    a: Said
    b: Said


@dataclass(frozen=True)
class Versus:
    """The whole comparison of two models.

    `markets` is the number of scored markets that both answered, and `groups` the number of groups
    of related markets among them. `waiting` counts the markets that both answered and that are not
    scored yet. `caught_up` is how many of the `markets` have an answer that was given later, to the
    stored question.
    """

    a: str
    b: str
    markets: int
    groups: int
    waiting: int
    caught_up: int
    # Set for a replay whose models may remember the outcomes. It tells the reader why neither `a`
    # nor `b` is named the better model, and what to do.
    withheld: str | None
    min_groups: int
    skill: Difference
    paper_profit: Difference
    paper_per_usd: Difference
    choices: EventGap
    ladders: EventGap
    by_subject: list[NamedPart]
    by_horizon: list[NamedPart]
    history: list[PartUntil]
    disagreements: list[Disagreement]


def model_named(members: Mapping[int, pool.Member], name: str) -> int:
    """Returns the id of the model with this label, ignoring case unless that is ambiguous."""
    exact = [i for i, member in members.items() if member.label == name]
    alike = [i for i, member in members.items() if member.label.casefold() == name.casefold()]
    if len(exact or alike) != 1:
        known = ", ".join(sorted(member.label for member in members.values())) or "none yet"
        raise NotFound(f'There is no model "{name}". This ledger has: {known}.')
    return (exact or alike)[0]


def build_versus(
    session: Session,
    panels: PanelRecord,
    settings: Settings,
    now: datetime,
    names: tuple[str, str],
    *,
    window: int | None = None,
    all_time: bool = False,
) -> Versus:
    """Compares the two named models on the questions that both answered.

    `window` and `all_time` choose the period and the strategies, as for a board. Either model may
    be one that no longer competes.
    """
    members = pool.members(session, settings.pool)
    ids = [model_named(members, name) for name in names] if members else []
    if not panels.answers:
        raise NotFound(NO_PANELS)
    if ids[0] == ids[1]:
        raise ModelRankError(f'Name two different models, not "{names[0]}" twice.')
    span = span_of(session, now, window, all_time=all_time).of_panels
    covered = panels.strategies.in_view(all_time=all_time)
    rows = panels.answers.within(span, covered, ids)
    labels = members[ids[0]].label, members[ids[1]].label
    min_groups = settings.leaderboard.min_groups

    withheld = why_withheld(session, settings, {i: members[i] for i in ids}, [rows])

    def sides(rows: Answers) -> tuple[Answers, Answers]:
        return rows.of_model(ids[0]), rows.of_model(ids[1])

    def difference(lead: Lead | None) -> Difference:
        sign = lead.sign(min_groups=min_groups) if lead and not withheld else 0
        return Difference(**vars(gap_of(lead)), better={1: labels[0], -1: labels[1]}.get(sign))

    def named_parts(parts: Iterable[tuple[str, Answers]]) -> list[NamedPart]:
        return [_slice(name, *sides(rows)) for name, rows in parts]

    time = micros(meta.replay_time(session) or now)
    events = panels.events.within(span, covered, ids)
    both = rows.where(np.bincount(rows.market)[rows.market] == 2)
    shared = both.counted(time)
    a, b = sides(shared)
    values = _paper_values(*sides(rows), time)
    in_value = difference(lead_between(*values))
    if not any(value and value.value > 0 for value in values):
        # If neither made a profit, neither is better: a loss per dollar looks smaller the more was
        # spent.
        in_value = replace(in_value, better=None)
    return Versus(
        *labels,
        markets=len(a),
        groups=len(np.unique(a.group)),
        waiting=len(both) // 2 - len(a),
        caught_up=len(np.unique(shared.market[shared.caught_up])),
        withheld=withheld,
        min_groups=min_groups,
        skill=difference(paired_lead(a, b)),
        paper_profit=difference(paired_lead(a, b, "paper_profit")),
        paper_per_usd=in_value,
        choices=_event_gap(events.where(events.is_choice), ids, time),
        ladders=_event_gap(events.where(~events.is_choice), ids, time),
        by_subject=named_parts(slices.by_subject(shared, panels.subjects)),
        by_horizon=named_parts(slices.by_horizon(shared)),
        history=[
            PartUntil(**vars(_part(*sides(shared.where(shared.due <= due)))), time=from_micros(due))
            for due in _spread_out(shared.due.tolist())
        ],
        disagreements=_disagreements(session, *sides(both)),
    )


def paper_value(a: Answers, b: Answers, now: int) -> Lead | None:
    """Returns A's lead over B in what its answers would have won as bets, per dollar of their cost.

    Each model is judged on its own answers, from the time at which both had begun to answer.
    """
    return lead_between(*_paper_values(a, b, now))


def _paper_values(a: Answers, b: Answers, now: int) -> list[Tally | None]:
    if not a or not b:
        return [None, None]
    since = max(a.time.min(), b.time.min())
    return [
        rows.tally("paper_profit", rows.counts(now) & (rows.time >= since), per_usd=True)
        for rows in (a, b)
    ]


def gap_of(lead: Lead | None) -> Gap:
    return Gap(lead.difference, lead.margin()) if lead else Gap(None, None)


def _event_gap(rows: EventAnswers, ids: Sequence[int], now: int) -> EventGap:
    lead = event_lead(rows, ids[0], ids[1], now)
    # One event shows no spread, and a margin of zero would claim certainty.
    margin = lead.margin() if lead and lead.groups > 1 else None
    return EventGap(lead.difference, margin, lead.groups) if lead else EventGap(None, None, 0)


def _part(a: Answers, b: Answers) -> Part:
    gaps = gap_of(paired_lead(a, b)), gap_of(paired_lead(a, b, "paper_profit"))
    return Part(len(a), len(np.unique(a.group)), *gaps)


def _slice(name: str, a: Answers, b: Answers) -> NamedPart:
    part = _part(a, b)
    if part.groups < slices.MARGIN_GROUPS:
        skill, profit = (Gap(gap.difference, None) for gap in (part.skill, part.paper_profit))
        part = replace(part, skill=skill, paper_profit=profit)
    return NamedPart(**vars(part), name=name)


def _spread_out(times: Sequence[int]) -> list[int]:
    """Returns up to `HISTORY_POINTS` of the times, as even quantiles that end with the latest."""
    if not times:
        return []
    shares = np.arange(1, HISTORY_POINTS + 1) / HISTORY_POINTS
    return sorted(set(np.quantile(times, shares, method="inverted_cdf").tolist()))


def _stored(session: Session, rows: Answers, place: int) -> PanelRow:
    table: type[PanelRow] = CaughtUpAnswer if rows.caught_up[place] else PanelAnswer
    return session.get_one(table, int(rows.id[place]))


def _disagreements(session: Session, a: Answers, b: Answers) -> list[Disagreement]:
    """Returns the markets on which two models differ most. Both must hold the same markets."""
    of_a, of_b = np.argsort(a.market), np.argsort(b.market)
    apart = np.nan_to_num(np.abs(a.probability[of_a] - b.probability[of_b]))
    widest = np.argsort(-apart, kind="stable")[:DISAGREEMENTS]
    found = []
    for place in widest[apart[widest] > 0]:
        first, second = _stored(session, a, of_a[place]), _stored(session, b, of_b[place])
        query = select(Market.question, Market.outcome, DECIDED)
        question, outcome, decided = session.exec(query.where(col(Market.id) == first.market)).one()
        said = (Said(row.probability, row.reason) for row in (first, second))
        outcome = outcome if decided else None
        found.append(Disagreement(first.market, question, first.price, outcome, *said))
    return found
