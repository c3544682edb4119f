"""Keeps the ledger's copies of markets from outside exchanges up to date.

A *mirror* is such a copy, which follows the outside price and outcome. A *service* is one outside
exchange, read by a class in `feeds/mirrors`. A *sighting* is what a service said about one market
at one moment. A *sync* reads every service once.

- `sync` runs a sync, with one thread for each service.
- `candidates` chooses which new markets to open, and `updates` writes sightings to the ledger.
- `in_play` excludes answers that were given after a game had begun.
- `thinning` deletes old price history that is no longer needed.

Start with `sync.sync_mirrors`.
"""
