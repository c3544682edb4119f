"""The fleet's tables. Those of other parts are imported from their own modules."""

from modelrank.ledger.tables.exchange import Bet, Market, Payout, Position, Quote, Resolution
from modelrank.ledger.tables.roster import Health, MandateVersion, Meta, Model, Strategy, Window
from modelrank.ledger.tables.spend import Call, DailySpend, Reservation
from modelrank.ledger.tables.wakeups import UNFINISHED, Assignment, Forecast, Wakeup

__all__ = [
    "UNFINISHED",
    "Assignment",
    "Bet",
    "Call",
    "DailySpend",
    "Forecast",
    "Health",
    "MandateVersion",
    "Market",
    "Meta",
    "Model",
    "Payout",
    "Position",
    "Quote",
    "Reservation",
    "Resolution",
    "Strategy",
    "Wakeup",
    "Window",
]
