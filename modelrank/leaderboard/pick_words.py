"""Writes the advice on which entrant to use (the *pick*), for both the terminal and the site."""

from modelrank.display.formats import chance, count, dollars, fine_skill, listed
from modelrank.leaderboard.board import Board
from modelrank.leaderboard.pick import Pick, PickCandidate
from modelrank.leaderboard.verdicts import Verdict, no_panels
from modelrank.stats.choice import SHARED_GROUPS

QUESTION = "The pick"
CLOSE_UNDER = 0.7


def the_pick(board: Board) -> Verdict:
    """Says which entrant to use, at what cost and how sure that is, or why there is no pick."""
    if board.withheld:
        return Verdict(QUESTION, "No pick and no leader", board.withheld)
    if board.pick is None:
        return Verdict(QUESTION, "No pick yet", _why_none(board))
    pick, rival = board.pick, _named(board, board.pick.runner_up)
    headline = f"Use {pick.model}, at {_price(pick.usd_per_market)} a question"
    reason = (
        f"It is {chance(pick.chance)} likely to be a better choice than {rival.model}, "
        f"at {_price(rival.usd_per_market)}."
    )
    if pick.chance < CLOSE_UNDER:
        return Verdict(QUESTION, headline, f"{reason} That is a close choice.")
    return Verdict(QUESTION, headline, reason, sure=True)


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
        return f"{costs}, and is only {_skill(-lead)} ahead in skill so far."
    margin = rival.lead_margin or 0
    least = f", and at least {_skill(lead - margin)}" if 0 < margin < lead else ""
    return f"{costs}, and is at most {_skill(lead + margin)} worse in skill{least}."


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


def _skill(gap: float) -> str:
    return fine_skill(gap).lstrip("+")
