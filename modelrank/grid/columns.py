"""Describes the grid's figures: how each is written, what it means and which way is better."""

from dataclasses import replace

from modelrank.display.columns import Column, higher_is_better, lower_is_better, written_as
from modelrank.display.formats import dollars, figure, score

ACCURACY = higher_is_better(
    "accuracy",
    "Accuracy",
    "right signs",
    written_as(".1%"),
    about="The share of settled long and short calls that had the right sign.",
)
PROFIT = higher_is_better(
    "profit",
    "Profit",
    "after fees",
    written_as("+,.2f"),
    about="Play money, from a trade of equal size on each long and short call.",
)
BANK = higher_is_better(
    "bank",
    "Bank",
    "all coins and days",
    written_as(",.2f"),
    about="The starting bank plus all profit, or that of the chosen epoch.",
)
SPEND = lower_is_better(
    "spend_usd",
    "Spend",
    "dollars",
    dollars,
    about="The cost of these calls, with sideways, invalid and late answers.",
)
HITS_PER_USD = higher_is_better(
    "hits_per_usd",
    "Hits/$",
    "right calls for $1",
    about="It favours cheap models, so read it beside accuracy.",
)
GAP = Column(
    "calibration_gap",
    "Calibration gap",
    "points; 0 is best",
    written_as("+.1f"),
    about="Accuracy less mean confidence. Below 0 is overconfident, and nearer 0 is better.",
)
BRIER = lower_is_better(
    "brier",
    "Brier",
    "squared error",
    score,
    about="The mean squared error of confidence. Always saying 50% scores 0.25.",
)
REFERENCES = (
    Column("always_long", "Always long", about="The accuracy of calling long on every question."),
    Column("coin_flip", "Coin flip", about="What a fair coin would score on those questions."),
)

AT_TARGET = Column("took_profit", "At target", about="Trades that reached their target first.")
AT_STOP = Column("stopped", "At stop", about="Trades that closed at their stop.")
BOTH_TOUCHED = Column(
    "both_touched",
    "Stop won tie",
    "touched both",
    about="One candle touched both levels, so the stop counted. Part of “At stop”.",
)
AT_EXPIRY = Column("expired", "At expiry", about="Trades that touched neither level.")
NOT_TRADED = [
    Column("sideways", "Sideways", about="Calls that are neither a hit, a miss nor a trade."),
    Column("invalid", "Invalid", about="Answers that could not be used."),
    Column("absent", "Absent", about="Questions that got no answer in time."),
]
WAITING = Column("waiting", "Waiting", about="Calls that are due, but lack a candle.")

PRICES = [
    Column(f"{name}_price", name.title(), write=written_as(",.8g"))
    for name in ("target", "stop", "exit")
]

CALIBRATION = (
    replace(GAP, field="gap", heading="Gap"),
    higher_is_better(
        "discrimination",
        "Discrimination",
        "points",
        about="Accuracy in a model's most confident third of calls, less that in its least.",
    ),
    replace(BRIER, heading="Brier score"),
    lower_is_better(
        "reliability",
        "= Reliability",
        "miscalibration",
        about="How far accuracy lies from confidence in each band of confidence.",
    ),
    higher_is_better(
        "resolution",
        "− Resolution",
        "telling calls apart",
        about="How much accuracy differs between those bands.",
    ),
    Column(
        "uncertainty",
        "+ Uncertainty",
        "at most 0.25",
        about="The score of always stating the overall accuracy. Neither way is better.",
    ),
    Column(
        "remainder",
        "+ Remainder",
        "from banding",
        about="What the bands leave over, so that the parts add up. Neither way is better.",
    ),
)


def _move(percent: float | None) -> str:
    return figure(None if percent is None else percent / 100, ",.2%")


INDICES = (
    Column(
        "sentiment", "Sentiment", about="−100 if every vote is short, and +100 if all are long."
    ),
    Column("consensus", "Consensus", about="The largest side's share of the votes, out of 100."),
    Column("expected_move", "Expected move", write=_move, about="The median distance to a target."),
    Column("conviction", "Conviction", about="Above 50, the models are more confident than usual."),
    Column(
        "disagreement", "Disagreement", about="0 if all agree; 100 if the three sides are level."
    ),
    Column(
        "smart_consensus",
        "Smart Consensus",
        write=str,
        about="The side that wins when votes are weighted by recent accuracy.",
    ),
)

COUNCIL = (
    higher_is_better(
        "smart",
        "Smart Consensus",
        "accuracy",
        about="Of the vote weighted by recent accuracy.",
    ),
    higher_is_better(
        "majority",
        "Simple majority",
        "accuracy",
        about="Of one vote for each model.",
    ),
    Column("best_model", "Best model", about="The most accurate in this cell, in hindsight."),
    Column("best", "Its accuracy", about="That model's, in this cell.", better="higher"),
    Column("spread", "Spread", "points", about="Above 0, Smart Consensus beat that model."),
    Column("settled_days", "Settled days", about="Days on which a call of the council settled."),
)
