"""Judges whether the fleet does the work that is due and, if not, why and what would mend it.

A *concern* is one trouble with its remedy, and a *finding* is a function that looks for concerns of
one kind. `concern` defines both. Start at `assess`, which runs the findings in `progress`,
`models`, `markets` and `upkeep`. `/fleet`, `status`, `/healthz`, the metrics and the webhook all
use its result.
"""
