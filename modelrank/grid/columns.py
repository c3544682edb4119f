"""The columns of the grid's board."""

from modelrank.display.columns import Column, written_as
from modelrank.display.formats import dollars, score

ACCURACY = Column("accuracy", "Accuracy", "right signs", written_as(".1%"))
PROFIT = Column("profit", "Profit", "after fees", written_as("+,.2f"))
BANK = Column("bank", "Bank", "all time", written_as(",.2f"))
SPEND = Column("spend_usd", "Spend", "dollars", dollars, "ascending")
HITS_PER_USD = Column("hits_per_usd", "Hits/$", "right calls for $1")
GAP = Column("calibration_gap", "Calibration gap", "points", written_as("+.1f"))
BRIER = Column("brier", "Brier", "lower is better", score, "ascending")
AT_TARGET = Column("took_profit", "At target")
AT_STOP = Column("stopped", "At stop")
BOTH_TOUCHED = Column("both_touched", "Stop won tie", "touched both")
AT_EXPIRY = Column("expired", "At expiry")
NOT_TRADED = [Column(name, name.title()) for name in ("sideways", "invalid", "absent")]
WAITING = Column("waiting", "Waiting")
