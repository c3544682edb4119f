"""The leaderboard's columns."""

from modelrank.display.columns import Column
from modelrank.display.formats import compact, dollars, percent, score, skill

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
