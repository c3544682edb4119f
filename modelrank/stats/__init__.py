"""The statistics behind every board. These are pure functions that read no database.

A *proper score* is a measure of error that a forecaster minimises by stating its true belief. An
*entrant* is a model, recipe or bot that competes. A *group* is a set of related markets, which
count together as one piece of evidence. *Skill* is the market price's Brier score less the
entrant's, so above zero beats the market.

- `scores` and `event_scores` score forecasts against outcomes.
- `events` describes questions that span several markets, and `coherence` corrects probabilities for
  them that contradict each other.
- `distributions` makes a distribution from percentiles, and `consensus` blends the entrants'
  forecasts with the price.
- `intervals` gives ordinary 95% intervals. `margins` gives wider ones that stay valid when a board
  is read repeatedly, and `ranks` uses those to say who is clearly ahead.
- `choice` picks the best entrant for the money, and `planning` estimates how long a verdict takes.
- `rounding` rounds a figure as its publisher does.

Start with `scores`, then `margins` and `ranks`. leaderboard/method.md states the rules.
"""
