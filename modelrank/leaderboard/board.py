"""Builds the leaderboard.

A *scope* is what a board covers: a span of time, some models and strategies, and the ledger's rows
that these leave. A *board* is every figure and verdict that follows from a scope:

    board = build_board(scope_of(session, settings, now))

The terminal, the site, snapshots and the Python API all get theirs in this way.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from sqlmodel import Session

from modelrank.config.clock import iso
from modelrank.config.settings import Settings
from modelrank.leaderboard.answers import Answers
from modelrank.leaderboard.bill import BillFigures, BillLine, bill_lines, bill_of
from modelrank.leaderboard.event_answers import Conflict, EventAnswers, conflicts_in, event_figures
from modelrank.leaderboard.excluded import Excluded, excluded_in
from modelrank.leaderboard.facts import NO_MODEL, Flags, Record, micros
from modelrank.leaderboard.forecasters import Forecasters, rank_forecasters
from modelrank.leaderboard.hindsight import why_withheld
from modelrank.leaderboard.loading import Facts, load
from modelrank.leaderboard.pick import Pick, PickCandidate, candidates_in, pick_among
from modelrank.leaderboard.races import Race
from modelrank.leaderboard.slices import Slices, slices_of
from modelrank.leaderboard.standings import Reference, Standing, rank_models, references
from modelrank.ledger import meta, pool, windows
from modelrank.ledger.windows import Span


@dataclass(frozen=True)
class LeftOut:
    """The names of the retired models and disabled strategies that a board omits.

    Only those that ran in the board's period are listed.
    """

    models: list[str]
    strategies: list[str]


@dataclass(frozen=True)
class Board(BillFigures):
    """Every figure and verdict of one leaderboard, as method.md defines them.

    A new field needs a value in `snapshots._ADDED_SINCE`, so that older snapshots can be read.
    """

    pick: Pick | None
    generated_at: datetime
    window: int | None
    window_start: datetime | None
    window_end: datetime | None
    window_reason: str | None
    all_time: bool
    replay: bool
    active_strategies: int
    decisions: int
    trades: int
    spend_usd: float | None
    min_groups: int
    leader: str | None  # only where one model is clearly above all the others
    models: list[Standing]
    references: list[Reference]
    race: Race | None
    forecasters: Forecasters
    left_out: LeftOut
    conflicts: list[Conflict]
    candidates: list[PickCandidate]
    # The gain in skill that is worth twice the cost. It is None on a board that was stored by a
    # release without `pick`.
    skill_per_doubling: float | None
    withheld: str | None  # why no winner is named; see `Scope.withheld`
    excluded: list[Excluded]
    # When the forecasters' scores begin, if they carry over from before `window_start`.
    panels_from: datetime | None

    def value_rank(self, row: Standing) -> tuple[int, int] | None:
        """Returns the row's best and worst possible rank in profit per dollar.

        Returns None unless this model and at least one other have a measured profit per dollar.
        """
        has_rival = any(other.is_ranked for other in self.models if other is not row)
        return row.rank_range if row.is_ranked and has_rival else None

    def as_json(self) -> dict[str, Any]:
        """Returns the board as plain values, which is what `board --json` prints."""
        return dict(json.loads(json.dumps(asdict(self), default=iso)))


@dataclass(frozen=True)
class Coverage:
    """The time and the models that a board counts. `all_time` keeps disabled strategies."""

    span: Span
    models: tuple[int, ...]
    all_time: bool


@dataclass(frozen=True)
class Scope:
    """The period, models and settings of one board, with the ledger's rows that they cover."""

    facts: Facts  # every row of the ledger, also those outside this scope
    settings: Settings
    now: datetime
    span: Span
    time: int  # in microseconds: `now`, or in a replay the time that it has reached
    all_time: bool
    replay: bool
    members: dict[int, pool.Member]
    record: Record  # without the rows of algorithmic strategies
    answers: Answers
    events: EventAnswers
    bill: list[BillLine]
    left_out: LeftOut
    excluded: list[Excluded]
    # Set for a replay whose models may remember the outcomes. It tells the reader why no model is
    # named as the best or recommended, and what to do.
    withheld: str | None = None

    @property
    def live_answers(self) -> Answers:
        """Returns the answers that were given at the time, and not later to a stored question.

        The ranking by skill, and its leader, rest on these alone.
        """
        return self.answers.where(~self.answers.caught_up)


def span_of(
    session: Session, now: datetime, window: int | None = None, *, all_time: bool = False
) -> Span:
    """Returns the period that a board covers: the numbered window, all time, or the current one."""
    if window is not None:
        return windows.span_numbered(session, window)
    return Span() if all_time else windows.span_at(session, meta.replay_time(session) or now)


def coverage_of(
    session: Session,
    members: Mapping[int, pool.Member],
    now: datetime,
    window: int | None = None,
    *,
    all_time: bool = False,
) -> Coverage:
    kept = tuple(model_id for model_id, member in members.items() if member.in_pool or all_time)
    return Coverage(span_of(session, now, window, all_time=all_time), kept, all_time)


def scope_of(
    session: Session,
    settings: Settings,
    now: datetime,
    *,
    window: int | None = None,
    all_time: bool = False,
    facts: Facts | None = None,
) -> Scope:
    """Returns the period, models and rows of one board, for the entrants in today's settings.

    `window` numbers a period under one set of rules, and is by default the current one. `all_time`
    keeps retired models and disabled strategies, in all windows or the named one. Pass the `facts`
    of another scope of this session to save reading the ledger again.
    """
    facts = facts or load(session, settings.pool)
    known = pool.members(session, settings.pool)
    coverage = coverage_of(session, known, now, window, all_time=all_time)
    span = coverage.span
    kept = list(coverage.models)
    strategies = facts.strategies.in_view(all_time=all_time)
    record = facts.record.within(span, strategies & ~facts.strategies.algorithmic, kept)
    answers = facts.panels.answers_in(span, kept, all_time=all_time)
    # A model that is not competing is listed only if it has rows here. The ledger also knows models
    # that only ever served another benchmark, and those must not appear as retired.
    members = {i: known[i] for i in kept if known[i].in_pool or record.has(i) or i in answers.model}
    replay_time = meta.replay_time(session)
    return Scope(
        facts=facts,
        settings=settings,
        now=now,
        span=span,
        time=micros(replay_time or now),
        all_time=all_time,
        replay=bool(replay_time),
        members=members,
        record=record,
        answers=answers,
        events=facts.panels.events.within(span, strategies, kept),
        bill=bill_lines(session, span),
        left_out=_left_out(facts, coverage, known, strategies),
        excluded=excluded_in(session, span),
        withheld=why_withheld(session, settings, members, [record.wakeups, answers]),
    )


def _left_out(
    facts: Facts, coverage: Coverage, known: Mapping[int, pool.Member], strategies: Flags
) -> LeftOut:
    wakeups = facts.record.wakeups
    ran = wakeups.where(wakeups.during(coverage.span) & (wakeups.model != NO_MODEL))
    retired = np.setdiff1d(ran.model, coverage.models).tolist()
    disabled = np.unique(ran.strategy[~strategies[ran.strategy]]).tolist()
    return LeftOut(
        sorted(known[model_id].label for model_id in retired),
        [facts.strategies.id[index] for index in disabled],
    )


def build_board(scope: Scope) -> Board:
    facts, settings = scope.facts, scope.settings
    min_groups = settings.leaderboard.min_groups
    skill_per_doubling = settings.leaderboard.skill_per_doubling
    ranked = rank_models(scope.record, facts.markets, scope.members, scope.time, min_groups)
    standings = [_completed(row, scope) for row in ranked.models]
    market, *others = references(scope.record, facts.markets)
    priced = event_figures(scope.events)
    market = replace(
        market, choice_brier=priced.market_choice_brier, ladder_brier=priced.market_ladder_brier
    )
    spends = [s.spend_usd for s in standings if s.spend_usd is not None]
    forecasters = rank_forecasters(
        scope.live_answers,
        scope.members,
        scope.time,
        min_groups,
        show_price=settings.wakeup.show_price,
    )
    pick, candidates = None, candidates_in(scope.answers, scope.members, scope.time)
    if not scope.withheld:
        scored = scope.answers.counted(scope.time)
        pick, candidates = pick_among(candidates, scored, scope.members, skill_per_doubling)
    return Board(
        **vars(bill_of(scope.bill)),
        pick=pick,
        generated_at=scope.now,
        window=scope.span.number,
        window_start=scope.span.start,
        window_end=scope.span.end,
        window_reason=scope.span.reason,
        all_time=scope.all_time,
        replay=scope.replay,
        active_strategies=int((facts.strategies.enabled & ~facts.strategies.algorithmic).sum()),
        decisions=sum(s.calls - s.invalid_calls for s in standings),
        trades=sum(s.bets for s in standings),
        spend_usd=sum(spends) if spends else None,
        min_groups=min_groups,
        leader=None if scope.withheld else ranked.leader,
        models=standings,
        references=[market, *others],
        race=_race_in(scope, ranked.race),
        forecasters=replace(
            forecasters,
            leader=None if scope.withheld else forecasters.leader,
            race=_race_in(scope, forecasters.race),
        ),
        left_out=scope.left_out,
        conflicts=conflicts_in(scope.events),
        candidates=candidates,
        skill_per_doubling=skill_per_doubling,
        withheld=scope.withheld,
        excluded=scope.excluded,
        panels_from=scope.span.panels_from,
    )


def _race_in(scope: Scope, race: Race | None) -> Race | None:
    """Returns the comparison of the front model with its rival, as the board should show it.

    A replay gets no new results, so there the estimated wait for a verdict is dropped.
    """
    return race.without_wait() if race and scope.replay else race


def _completed(row: Standing, scope: Scope) -> Standing:
    """Returns a model's row with its scores on multi-market questions and its whole bill added."""
    events = event_figures(scope.events.of_model(row.model_id))
    bill = bill_of(line for line in scope.bill if line.entrant == row.model_id)
    return replace(row, **vars(events), **vars(bill))


def slices_in(scope: Scope) -> Slices:
    counted = scope.live_answers.counted(scope.time)
    return slices_of(counted, scope.facts.panels.subjects, scope.members)
