"""Reads from the ledger what the pages and the API show, and parses the parameters that choose it.

A query should have a bound that an index serves, so that pages stay quick as the ledger grows. What
must read more is kept by `Context.cached`.

- `paging` cuts a table into pages.
- `records` filters and reads wakeups, forecasts, bets and calls, with each row's profit, score or
  cost.
- `markets`, `events` and `panels` read the questions and every entrant's answers to them.
- `boards` and `consensus` give the leaderboard and the combined forecasts, and `notices` the
  corrections to show beside them.

Start with `paging.SortOrder`, then `records.ListKind`.
"""
