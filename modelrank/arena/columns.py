"""The columns of the arena's board."""

from modelrank.display.columns import Column, written_as
from modelrank.display.formats import dollars

SCORE = Column("avg_score", "Score", "95% interval", written_as(".1f"))
CORRECT = Column("correct", "Correct", "of resolved")
MISSED = Column("missed", "Missed", "not asked", order="ascending")
FAILED = Column("failed", "Failed", "scored 0", order="ascending")
SHARED = Column("shared_score", "Shared", "events that all had", written_as(".1f"))
SECONDS = Column("avg_seconds", "Secs", "an answer", order="ascending")
TOKENS = Column("avg_tokens", "Tokens", "an answer", order="ascending")
COST = Column("cost_usd", "Cost", "with searches", dollars, "ascending")
