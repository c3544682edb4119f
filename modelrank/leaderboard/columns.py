"""Describes the leaderboard's columns, for both the terminal and the site."""

from dataclasses import replace
from datetime import timedelta

from modelrank.display.columns import Column, higher_is_better, lower_is_better, written_as
from modelrank.display.formats import (
    chance,
    compact,
    dollars,
    duration,
    fine_skill,
    percent,
    score,
    skill,
)

RESOLVED_PER_USD = higher_is_better(
    "resolved_per_usd",
    "Resolved/$",
    "decided bets",
    compact,
    about="Mana won on decided bets, for each dollar spent. It sets the rank.",
)
UNWIND_PER_USD = higher_is_better(
    "unwind_per_usd",
    "Unwind/$",
    "open bets sold",
    compact,
    about="Mana for each dollar, had every open bet been sold into its pool today.",
)
TOTAL_PER_USD = higher_is_better(
    "total_per_usd",
    "Total/$",
    "open bets at price",
    compact,
    about="Mana for each dollar, with open bets at today's price, which a sale would not fetch.",
)
RESOLVED = higher_is_better(
    "resolved", "Resolved", "mana", compact, about="Profit on decided bets."
)
TOTAL = higher_is_better(
    "total", "Total", "mana", compact, about="Profit, with open bets at today's price."
)
OPEN = Column(
    "open_exposure", "Open", "mana at risk", about="The most that undecided bets can lose."
)
SPEND = Column(
    "spend_usd",
    "Spend",
    "dollars",
    dollars,
    about="What its wakeups cost, failures too. An unknown cost counts at the model's mean.",
)
WIN_RATE = Column(
    "win_rate",
    "Win rate",
    "decided holdings",
    percent,
    about="How often a net holding won. Backing favourites wins often and earns nothing.",
)
BETS = Column("bets", "Bets", "placed", about="Fills, sales among them.")
DECIDED = Column("resolved_bets", "Decided", "bets", about="Bets whose market has an outcome.")
WAKEUPS = Column("wakeups", "Wakeups", "turns", about="Turns, whatever came of them.")
ANSWERED = Column("calls", "Answered", "calls", about="Calls that got a reply, valid or not.")
SKILL = higher_is_better(
    "skill",
    "Brier gain",
    "over the price",
    skill,
    about="The price's Brier score less the model's, in the turns that the die gave it.",
)
BRIER = lower_is_better(
    "brier",
    "Brier score",
    "as said",
    score,
    about="The squared gap between forecast and outcome. 0 is perfect, and a coin flip gets 0.25.",
)
CALIBRATED = lower_is_better(
    "calibrated_brier",
    "Calibrated",
    "Brier score",
    score,
    about="The same, after the forecast was adjusted for the model's past errors.",
)
MARKET = Column(
    "market_brier",
    "Market",
    "Brier score",
    score,
    "ascending",
    about="The price's own score on the same questions. It is lower where they were easier.",
)
LOG_LOSS = lower_is_better(
    "log_loss",
    "Log loss",
    "as said",
    score,
    about="Like the Brier score, but harder on confident mistakes. A coin flip gets 0.693.",
)
FORECASTS = Column(
    "forecasts", "Forecasts", "scored", about="Those made before an outcome of YES or NO."
)
WEIGHT = Column(
    "weight",
    "Weight",
    "in the means",
    score,
    about="The share of its strategy's time on that market for which a forecast stood.",
)
TOTALS = {
    "wakeups": (),
    "forecasts": (
        replace(FORECASTS, heading="Scored", hint="forecasts"),
        SKILL,
        BRIER,
        CALIBRATED,
        MARKET,
        LOG_LOSS,
    ),
    "bets": (DECIDED, RESOLVED, TOTAL, OPEN, WIN_RATE),
    "calls": (ANSWERED, SPEND),
}
"""These totals are shown above each list of records."""

CHOICE_BRIER = lower_is_better(
    "choice_brier",
    "Choices",
    "Brier score",
    score,
    about="The squared gaps, summed over an event's outcomes. 0 is perfect, and 2 the worst.",
)
CHOICE_LOG_LOSS = lower_is_better(
    "choice_log_loss",
    "Log loss",
    "of choices",
    score,
    about="Minus the log of the chance that was given to what happened.",
)
LADDER_BRIER = lower_is_better(
    "ladder_brier",
    "Ladders",
    "Brier score",
    score,
    about="The mean Brier score of a ladder's thresholds.",
)
CHOICES = CHOICE_BRIER, MARKET.of("market_choice_brier"), CHOICE_LOG_LOSS
LADDERS = LADDER_BRIER, MARKET.of("market_ladder_brier")
EVENT_TABLES = (
    (Column("choices", "Answers", "scored"), CHOICES),
    (Column("ladders", "Answers", "scored"), LADDERS),
)
"""The tables of scores on multi-market questions: choices among outcomes, and sets of thresholds.

Each is a column that counts the scored answers, followed by the columns of their scores.
"""
MENDED = Column(
    "mended_answers",
    "Mended",
    about="Answers that could not all hold, such as a choice summing to 120%, and were adjusted.",
)
MENDED_BY = Column(
    "mended_by",
    "Mended by",
    "the largest change, on average",
    percent,
    about="The largest change to one outcome, as a mean over the mended answers.",
)
EVENT_GAPS = (
    Column("choices", "Choices", "lead in Brier score", fine_skill),
    Column("ladders", "Ladders", "lead in Brier score", fine_skill),
)

PANEL_SKILL = higher_is_better(
    "skill",
    "Skill",
    "against the price",
    fine_skill,
    about="The price's Brier score less the model's, on the questions that every model is asked. "
    "Above zero, the model beat the market.",
)
PAPER_PROFIT = higher_is_better(
    "paper_profit",
    "Paper profit",
    "mana",
    compact,
    about="What its answers would have won, had each been bet alone on a fresh pool.",
)
QUESTION_COST = lower_is_better(
    "usd_per_market",
    "Cost",
    "a question",
    dollars,
    about="Its spend on these panels, for each market.",
)
CHANCE = Column(
    "chance",
    "Pick is better",
    "how likely",
    chance,
    about="How likely the pick is a better choice than this model, for skill and cost together.",
)
MARKETS = Column("markets", "Markets", "that count", about="Those closed, and decided YES or NO.")
SKILL_GAP = Column("skill", "Skill", "a market", fine_skill)
PAPER_GAP = Column("paper_profit", "Paper profit", "mana a market", written_as("+,.1f"))
DIFFERENCES = SKILL_GAP, PAPER_GAP, Column("paper_per_usd", "Paper value", "mana a dollar", compact)
ABOUT_STATED = (
    "‡ A service, or a bot with a key: its cost cannot be checked, so it has no rank in value."
)
ABOUT_SLICES = "Slices describe, and name no leader: among many, one will stand out by chance."

PRICE = Column("price", "Price", "", percent)
CONSENSUS = Column("consensus", "Consensus", "", percent)
DISAGREEMENT = Column("disagreement", "Gap", "to the price", written_as("+.1%"))
MEDIAN = Column("median", "Median", "of entrants", percent)
SPREAD = Column("spread", "Spread", "among entrants", percent)
ENTRANTS = Column("entrants", "Entrants")
AGE = Column(
    "age_hours", "Age", "newest forecast", lambda x: duration(timedelta(hours=x)), "ascending"
)
OUTLOOK = PRICE, CONSENSUS, DISAGREEMENT, MEDIAN, SPREAD, ENTRANTS, AGE
