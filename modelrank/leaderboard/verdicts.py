"""Puts the verdicts into sentences: who leads, by how much, or when the record will tell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from modelrank.display.formats import compact, count, figure, fine_skill, listed

if TYPE_CHECKING:
    from modelrank.leaderboard.board import Board
    from modelrank.leaderboard.races import Race
    from modelrank.leaderboard.versus import Versus

LONGEST_WAIT_DAYS = 5 * 365
NO_PANELS = "No panel is on record, in which every model answers the same question."


@dataclass(frozen=True)
class Verdict:
    """The board's answer to one question, such as "Best value", in words.

    It is `sure` only if it names a model that is proven to lead, or recommends one and the choice
    is not close.
    """

    question: str
    headline: str
    reason: str
    sure: bool = False


@dataclass(frozen=True)
class _Measure:
    question: str
    unit: str
    write: Callable[[float], str]

    def amount(self, value: float | None) -> str:
        return self.write(abs(value or 0.0)).lstrip("+")

    def gap(self, model: str, rival: str, difference: float | None, margin: float | None) -> str:
        size = f"{self.amount(difference)} ± {self.amount(margin)} {self.unit}"
        if not difference:
            return f"{model} is level with {rival}, at a gap of {size}"
        side = "behind" if difference < 0 else "ahead of"
        return f"{model} is {side} {rival} by {size}"


_VALUE = _Measure("Best value", "mana per dollar", compact)
_SKILL = _Measure("Best forecaster", "in skill", fine_skill)


def no_panels(board: Board) -> str:
    """Says that the board has no answers to questions that every model was asked.

    A new window of the board opens when the rules change. After the first, the sentence speaks only
    of this window, since an earlier one may have such answers.
    """
    if (board.window or 0) > 1:
        return "No panel, in which every model answers the same question, has sat in this window."
    return NO_PANELS


def both(board: Board) -> list[Verdict]:
    """Returns the verdicts on best value and on best forecaster.

    The list is empty for a replay whose models may remember the outcomes. `pick_words.the_pick`
    then tells the reader why.
    """
    return [] if board.withheld else [best_value(board), best_forecaster(board)]


def best_value(board: Board) -> Verdict:
    found = _among_rated(board)
    unrated = [
        f"{row.model} ({compact(row.resolved)} mana, "
        f"at {'an unknown' if row.spend_usd is None else 'no'} cost)"
        for row in board.models
        if row.resolved_per_usd is None and row.resolved_bets
    ]
    if not unrated:
        return found
    return replace(found, reason=f"{found.reason} Not compared: {listed(unrated)}.")


def _among_rated(board: Board) -> Verdict:
    rows = board.models
    rated = [row for row in rows if row.is_ranked]
    if race := board.race:
        front = next(row for row in rated if row.model == race.model)
        if front.resolved <= 0 and any(row.resolved < 0 for row in rated):
            return _without_profit(board)
        return _of_race(_VALUE, board, race, board.leader)
    if all(row.too_early for row in rows):
        return Verdict(_VALUE.question, "Too early to say", f"{_needs(board)}.")
    if not rated:
        known = "measured" if any(row.cost_is_stated for row in rows) else "known"
        reason = f"No model has a {known} cost above zero to divide profit by."
        return Verdict(_VALUE.question, "No ranking", reason)
    top = rated[0].model
    reason = f"{top} stands at {compact(rated[0].resolved_per_usd)} mana per dollar"
    if len(rated) == 1:
        return Verdict(_VALUE.question, f"{top} has no rival", f"{reason}, and alone has a ratio.")
    if board.leader:
        return Verdict(_VALUE.question, f"{top} leads", f"{reason}.", sure=True)
    return Verdict(_VALUE.question, "No clear leader", f"{reason}, but its lead is not certain.")


def _without_profit(board: Board) -> Verdict:
    reason = "Only a profit can lead in value, since a loss looks smaller the more was spent."
    if any(row.resolved > 0 for row in board.models):
        reason = f"None of the models that are compared has made a profit. {reason}"
        return Verdict(_VALUE.question, "No clear leader", reason)
    return Verdict(_VALUE.question, "No model has made a profit", reason)


def best_forecaster(board: Board) -> Verdict:
    """Returns the verdict on who forecasts best, which uses only answers given at the time.

    It also names each entrant that is left out because it gave all its answers later, to stored
    questions.
    """
    found = _among_live(board)
    live = {row.model_id for row in board.forecasters.models}
    late = [row.model for row in board.candidates if row.model_id not in live]
    if not late:
        return found
    reason = f"{found.reason} Not compared, as only live answers count here: {listed(late)}."
    return replace(found, reason=reason)


def _among_live(board: Board) -> Verdict:
    found = board.forecasters
    if not found.models:
        return Verdict(_SKILL.question, "No panels yet", no_panels(board))
    if found.race:
        return _of_race(_SKILL, board, found.race, found.leader)
    only = found.models[0].model
    return Verdict(_SKILL.question, f"{only} has no rival", "No other model has been on a panel.")


def of_pair(found: Versus) -> Verdict:
    """Says which of two models is the better forecaster, on the questions that both answered."""
    question, skill = "The result", found.skill
    if skill.difference is None:
        return Verdict(question, "Too early to say", "No market that both answered counts yet.")
    ahead, behind = (found.a, found.b) if skill.difference >= 0 else (found.b, found.a)
    gap = _SKILL.gap(ahead, behind, abs(skill.difference), skill.margin)
    gap += f", on {count(found.markets, 'market')} in {count(found.groups, 'group')}"
    gap += " that both answered"
    if found.caught_up:
        gap += f", {found.caught_up:,} of them caught up"
    if found.withheld:
        return Verdict(question, "No verdict", f"{gap}. {found.withheld}")
    if skill.better:
        return Verdict(question, f"{skill.better} is the better forecaster", f"{gap}.", sure=True)
    headline = "Too early to say" if found.groups < found.min_groups else "No clear difference"
    return Verdict(question, headline, f"{gap}. That could be chance.")


def standing_of_pair(found: Versus) -> str:
    """Says what the margins mean, and how many more results a verdict needs or may get."""
    said = "Each ± is a margin that holds however often it is read."
    if found.groups < found.min_groups:
        said += f" A verdict needs {count(found.min_groups, 'group')} of related markets."
    if found.waiting:
        said += f" {count(found.waiting, 'more market')} may count once closed and decided."
    return said


def _of_race(measure: _Measure, board: Board, race: Race, leader: str | None) -> Verdict:
    newcomers = f" Not yet compared: {listed(race.not_compared)}." if race.not_compared else ""
    gap = measure.gap(race.model, race.rival, race.difference, race.margin)
    if leader:
        reason = f"{gap}, and clear of every rival.{newcomers}"
        return Verdict(measure.question, f"{leader} leads", reason, sure=True)
    # A board whose period has ended gets no new questions, so no wait for a verdict is given.
    has_wait = not board.window_end and (race.edge is not None or race.days is not None)
    when = f"; {_when(race)}" if has_wait else ""
    if race.groups < board.min_groups:
        so_far = f"{race.model} against {race.rival} has {race.groups:,}"
        headline, reason = "Too early to say", f"{_needs(board)}, and {so_far}{when}."
    else:
        headline, reason = "No clear leader", f"{gap}, which could be chance{when}."
    if race.clear_of_others:
        headline = f"{race.model} is clear of all but {race.rival}"
    return Verdict(measure.question, headline, reason + newcomers)


def _needs(board: Board) -> str:
    return f"A verdict needs {count(board.min_groups, 'resolved group')} of related markets"


def _when(race: Race) -> str:
    days = race.days
    if days is None or days > LONGEST_WAIT_DAYS:
        return "at this pace the record will not tell for years"
    wait = f"in about {_stretch(days)}"
    if race.edge is None:
        return f"at this pace there will be enough {wait}"
    if race.edge == race.difference:
        return f"if the gap is real, the record should tell {wait} at this pace"
    return f"at this pace a typical gap of {figure(race.edge, 'g')} should show {wait}"


def _stretch(days: int) -> str:
    if days < 60:
        return count(days, "day")
    return count(round(days / 30.4), "month") if days < 730 else count(round(days / 365), "year")
