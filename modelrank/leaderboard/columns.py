"""The leaderboard's columns."""

from datetime import timedelta

from modelrank.display.columns import Column, written_as
from modelrank.display.formats import compact, dollars, duration, fine_skill, percent, score, skill

RESOLVED_PER_USD = Column("resolved_per_usd", "Resolved/$", "decided bets", compact)
UNWIND_PER_USD = Column("unwind_per_usd", "Unwind/$", "open bets sold", compact)
TOTAL_PER_USD = Column("total_per_usd", "Total/$", "open bets at price", compact)
RESOLVED = Column("resolved", "Resolved", "mana", compact)
OPEN = Column("open_exposure", "Open", "at risk")
SPEND = Column("spend_usd", "Spend", "dollars", dollars)
WIN_RATE = Column("win_rate", "Win rate", "decided holdings", percent)
BETS = Column("bets", "Bets", "placed")
SKILL = Column("skill", "Skill", "higher is better", skill)
BRIER = Column("brier", "Brier score", "lower is better", score, "ascending")
CALIBRATED = Column("calibrated_brier", "Calibrated", "Brier score", score, "ascending")
MARKET = Column("market_brier", "Market", "Brier score", score, "ascending")
LOG_LOSS = Column("log_loss", "Log loss", "lower is better", score, "ascending")
FORECASTS = Column("forecasts", "Forecasts", "scored")

CHOICE_BRIER = Column("choice_brier", "Choices", "Brier score", score, "ascending")
CHOICE_LOG_LOSS = Column("choice_log_loss", "Log loss", "of choices", score, "ascending")
LADDER_BRIER = Column("ladder_brier", "Ladders", "Brier score", score, "ascending")
CHOICES = CHOICE_BRIER, MARKET.of("market_choice_brier"), CHOICE_LOG_LOSS
LADDERS = LADDER_BRIER, MARKET.of("market_ladder_brier")
EVENT_GAPS = (
    Column("choices", "Choices", "lead in Brier score", fine_skill),
    Column("ladders", "Ladders", "lead in Brier score", fine_skill),
)

PANEL_SKILL = Column("skill", "Skill", "higher is better", fine_skill)
PAPER_PROFIT = Column("paper_profit", "Paper profit", "mana", compact)
QUESTION_COST = Column("usd_per_market", "Cost", "a question", dollars, "ascending")
MARKETS = Column("markets", "Markets", "that count")
SKILL_GAP = Column("skill", "Skill", "a market", fine_skill)
PAPER_GAP = Column("paper_profit", "Paper profit", "mana a market", written_as("+,.1f"))
DIFFERENCES = SKILL_GAP, PAPER_GAP, Column("paper_per_usd", "Paper value", "mana a dollar", compact)
ABOUT_STATED = "‡ A service: its cost is its own word, so it has no rank in value."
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
