"""Tries everything that a fleet depends on, before or while it runs.

A *check* is one thing to try, and is defined in `check`. Start at `examine`, which gathers the
checks from `models`, `sources` and `workload`, and runs them. `sharing` makes the results safe for
a bug report.
"""
