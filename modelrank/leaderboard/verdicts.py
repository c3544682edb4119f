"""Puts a board's results into sentences, for both the terminal and the site.

`the_pick` says which entrant to use. `best_value`, `best_forecaster` and `of_pair` say who leads,
by how much, or when the record will tell.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from modelrank.display.formats import chance, compact, count, dollars, figure, fine_skill, listed
from modelrank.leaderboard.answers import NO_PANELS
from modelrank.leaderboard.board import Board
from modelrank.leaderboard.pick import Pick, PickCandidate
from modelrank.leaderboard.races import Race
from modelrank.leaderboard.versus import Versus
from modelrank.stats.choice import SHARED_GROUPS

LONGEST_WAIT_DAYS = 5 * 365
# The pick is called a close choice if its chance of beating the runner-up is under this.
CLOSE_UNDER = 0.7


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


_PICK = "The pick"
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


def the_pick(board: Board) -> Verdict:
    """Says which entrant to use, at what cost and how sure that is, or why there is no pick."""
    if board.withheld:
        return Verdict(_PICK, "No pick and no leader", board.withheld)
    if board.pick is None:
        return Verdict(_PICK, "No pick yet", _why_none(board))
    pick, rival = board.pick, _named(board, board.pick.runner_up)
    headline = f"Use {pick.model}, at {_price(pick.usd_per_market)} a question"
    reason = (
        f"It is {chance(pick.chance)} likely to be a better choice than {rival.model}, "
        f"at {_price(rival.usd_per_market)}."
    )
    if pick.chance < CLOSE_UNDER:
        return Verdict(_PICK, headline, f"{reason} That is a close choice.")
    return Verdict(_PICK, headline, reason, sure=True)


def caveats(board: Board) -> list[str]:
    """Returns what a reader must know before using the recommended entrant, in a sentence each."""
    if board.pick is None:
        return []
    pick = board.pick
    found = [_against_the_market(_named(board, pick.model), board.min_groups)]
    # The runner-up is the rival that is hardest to rule out. It may be a poor but erratic one.
    rivals = [row for row in board.candidates if row.worth is not None]
    next_best = min(rivals, key=lambda row: row.worth or 0.0)
    if (next_best.lead or 0.0) < (_named(board, pick.runner_up).lead or 0.0):
        found.append(f"The next best choice, though easier to rule out, is {next_best.model}.")
    if pick.not_compared:
        found.append(f"Not yet compared: {listed(pick.not_compared)}.")
    compared = [row for row in board.candidates if row.model not in pick.not_compared]
    if stated := [row.model for row in compared if row.cost_is_stated]:
        found.append(f"The cost of {listed(stated)} is only stated, not measured.")
    if pick.caught_up_rows:
        late = listed([row.model for row in compared if row.caught_up_rows])
        found.append(f"It counts {count(pick.caught_up_rows, 'caught-up answer')}, by {late}.")
    return found


def what_to_deploy(board: Board) -> list[str]:
    """Returns sentences that compare each rival's cost and skill with the recommended entrant's."""
    if board.pick is None:
        return []
    pick = board.pick
    outdone, others = [], []
    for row in board.candidates:
        if row.lead is None or row.usd_per_market is None:
            continue
        if row.lead > 0 and row.usd_per_market > pick.usd_per_market:
            outdone.append(row.model)
        else:
            others.append(_trade_off(pick, row, row.lead))
    found = [f"{pick.model} is the best choice so far, for its skill and its cost together."]
    if outdone:
        found.append(f"Both worse so far and more expensive: {listed(outdone)}.")
    return found + others


def _trade_off(pick: Pick, rival: PickCandidate, lead: float) -> str:
    costs = (
        f"{rival.model} costs {_price(rival.usd_per_market)} a question against "
        f"{_price(pick.usd_per_market)} for {pick.model}"
    )
    if lead < 0:
        return f"{costs}, and is only {_SKILL.amount(-lead)} ahead in skill so far."
    margin = rival.lead_margin or 0
    least = f", and at least {_SKILL.amount(lead - margin)}" if 0 < margin < lead else ""
    return f"{costs}, and is at most {_SKILL.amount(lead + margin)} worse in skill{least}."


def _why_none(board: Board) -> str:
    if board.skill_per_doubling is None:
        return "This snapshot was taken before the board made picks."
    if not board.candidates:
        return no_panels(board)
    needs = f"A pick needs two models of known cost that share {SHARED_GROUPS} scored groups"
    if unpriced := [row.model for row in board.candidates if row.markets and row.cost_usd is None]:
        return f"{needs} of related markets. No cost is known for {listed(unpriced)}."
    if len(board.candidates) == 1:
        return f"{needs} of related markets. Only {board.candidates[0].model} has been on a panel."
    second_most = sorted(row.groups for row in board.candidates)[-2]
    if second_most >= SHARED_GROUPS:
        return f"{needs} of related markets. These models mostly answered different ones."
    if not second_most:
        return f"{needs} of related markets. So far no two share any."
    return f"{needs} of related markets. So far no two share more than {second_most}."


def _against_the_market(row: PickCandidate, min_groups: int) -> str:
    skill, margin = row.skill or 0.0, row.margin or 0.0
    if row.groups < min_groups or not 0 < margin < abs(skill):
        return "It is not shown to beat the market's price."
    return f"It is shown to {'beat' if skill > 0 else 'do worse than'} the market's price."


def _named(board: Board, model: str) -> PickCandidate:
    return next(row for row in board.candidates if row.model == model)


def _price(usd: float | None) -> str:
    """Writes a cost in dollars, to two significant digits if it is under a dollar."""
    return dollars(float(f"{usd:.2g}") if usd and usd < 1 else usd)


def both(board: Board) -> list[Verdict]:
    """Returns the verdicts on best value and on best forecaster.

    The list is empty for a replay whose models may remember the outcomes. `the_pick` then tells the
    reader why.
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
    reason = f"{found.reason} Left out, as caught-up answers do not count here: {listed(late)}."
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
