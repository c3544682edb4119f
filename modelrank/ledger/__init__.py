"""The ledger: the one database, SQLite or PostgreSQL, that holds everything ModelRank records.

A *live* ledger records real time, and a *replay* ledger records a run over past markets. The two
never mix. Rows of a *sealed* table are hashed into a chain, so that a later change to one can be
detected. The chain's newest hash is its *head*.

- Format: `tables` declares the tables, and `schema` applies the `migrations`.
- Access: `database` opens a ledger and runs transactions. `file` looks after a SQLite
  file, `transfer` copies a whole ledger, and `text_filter` hides secrets from readers.
- Tamper evidence: `seal` extends the chain, and `seal_audit` checks it.
- Shared queries: `pool` and `clean_dates` are about entrants. `outcomes`, `market_events` and
  `own_orders` are about markets. `windows` and `exclusions` decide what a board counts. `meta`,
  `health`, `backoffs` and `disk` hold the state of the running system.
- `changes` tells a reader which markets have new rows since it last looked.

Start with `database.Ledger`, and then read `tables`.
"""
