"""Reads outside services and users' files, and returns their content as typed records.

Nothing here touches the ledger. A service's failure is raised as an `http.SourceError`, and a fault
in a file as an `InputError` that gives its line. A *tape* is a recording of markets, their prices
and their outcomes, which a replay runs through the fleet.

- HTTP: `http.Client` is the shared client. It is built on `network`, `bodies` and `waiting`.
  `guard` and `urllib_transport` are special transports for it.
- Markets: `records` and `legs` define what every source returns. `mirrors` reads live exchanges.
  `tape` (with `tape_calls` and `tape_events`) and `forecastbench` read recorded ones.
- Public data: `fred`, `sec`, `crypto`, `openfda`, `clinicaltrials` and `federal_register` share the
  base classes in `public`. `spend_logs` reads what a LiteLLM proxy charged.
- News: `news` and `pages` return articles.
- Users' files: `table`, `columns` and `own_files` read them, and `exporting` writes CSV. `parsing`,
  `zones` and `amounts` read numbers and times as people type them.

Start with `records`, and then `http` for services or `table` for files.
"""
