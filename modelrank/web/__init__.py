"""The read-only site: HTML pages, a JSON API and CSV downloads, served by FastAPI.

A request is *public* if it may come from someone other than the operator, and then private text is
withheld from it. A *view* of the leaderboard covers all time, or one *window*, which is a period
under one set of rules. A *reading* is the leaderboard as computed at one moment, and a *snapshot*
is a reading stored in the ledger.

- Serving: `server` listens, `app` builds the application, and `headers` completes each reply.
- Answering: `routes` has the routes, and `grid` and `arena` those of the other two benchmarks. Each
  route gets a `context`, and reads through `queries`.
- Replying: `pages` fills in the templates, `api` and `schemas` shape JSON, and `downloads` streams
  CSV. `links` writes addresses, and `assets` finds the static files.
- Drawing: `charts` and `scatter` are the building blocks of `board_charts` and `market_chart`.
- Publishing: `publish` writes the public pages as static files, with the parts in `publishing`.

These parts import each other in one direction only, which a contract in pyproject.toml checks.
Start with `context.Context`, then read a short route such as `routes.versus`.
"""
